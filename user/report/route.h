/* The best way to a faster program that the profiled binary allows; see docs/routes.md. */
#pragma once

#include "report/report.h"

struct route {
	/* As JSON gives it. This and the command are NULL if there is no route. */
	const char *name;
	char *text;    /* Names the route and says why. It is not printable yet. */
	char *command; /* What to run next: one printable line, quoted for a shell. */
};

/* NULL if the options do not say where the profile is, or if no code to optimize ran. */
struct route *route_choose(const struct report *report);
void route_free(struct route *route);
DEFINE_OWNED(route, route_free)
