/* A report or a diff as one page that needs no other file. page/ has its style and script. */
#pragma once

#include "report/diff/diff.h"

/* The page holds the code of the `most_functions` hottest, or for 0 of as many as keep it small. */
GString *report_html(const struct report *report, size_t most_functions);

GString *diff_html(const struct diff *diff);
