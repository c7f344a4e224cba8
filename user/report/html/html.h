/* The report as one page that needs no other file. page/ holds its markup, style and script. */
#pragma once

#include "report/report.h"

/* It holds the code of the first `most_functions` that ran; for 0, of as many as keep it small. */
GString *report_html(const struct report *report, size_t most_functions);
