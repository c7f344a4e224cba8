/* The data of the diff's page. page/diff/types.d.ts describes it. */
#pragma once

#include "report/diff/diff.h"

void page_add_diff(GString *page, const struct diff *diff);
