/* What top shows of a running capture, and what its keys do to that. */
#pragma once

#include "report/report.h"

struct view {
	struct report_options options;
	unsigned page;
	bool is_paused;
	pid_t pid;
	unsigned probes; /* How many are in place now. */
};

/* Returns whether the key changed anything. */
bool view_press(struct view *view, char key);

/* Both return text to be freed. The terminal gives the width and colours; its file is not used. */
char *view_text(const struct view *view, const struct profile *profile, struct terminal terminal);
char *view_keys(const struct view *view, const struct terminal *terminal);

/* A document of `report --json` on one line, or "" until a module matches the options. */
char *view_json(const struct view *view, const struct profile *profile);
