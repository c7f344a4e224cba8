/* Telling calls from the other branches of a profile. */
#pragma once

#include "report/call_graph.h"

/* Of struct call, by caller, callee and site. The graph needs only its nodes. */
GArray *calls_collect(const struct call_graph *graph);
