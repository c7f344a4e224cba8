/* The sentences that reports of all kinds share. None is printable yet. */
#pragma once

#include <jansson.h>

#include "report/report.h"

/* "app, helper" */
char *summary_commands(const struct profile *profile);

/* "app: 9.8 s of CPU time in 10.0 s" */
char *summary_title(const struct profile *profile);

/* As a share of the target's CPU time. */
double summary_overhead(const struct profile *profile);

/* The text for the label "Scale" if no instruction rate was measured; else NULL. */
char *summary_missing_scale(const struct report *report);

/* A flat list: each label is followed by its text. */
GPtrArray *summary_facts(const struct report *report);

/* The best route that the binary allows, as docs/report.schema.json describes it; or null. */
json_t *summary_route_json(const struct report *report);

/* How to get the names that the first rows lack; NULL if they have them. */
char *functions_naming_hint(const struct report *report);

/* Whether the capture was long enough to optimize with, why, and how sure its counts are. */
char *trust_verdict(const struct report *report);

/* What the marks on figures mean, for those that occur. */
char *trust_legend(const struct report *report);

/* How many functions have a note of why they were not counted in full. */
size_t trust_uncounted_functions(const struct report *report);

/* A sentence that says that nothing was lost, or NULL if something was. */
const char *trust_reassurance(const struct report *report);

/* Prints nothing if nothing was lost. */
void trust_print_losses(const struct profile *profile, const struct terminal *terminal);
