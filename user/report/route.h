/* The best way to a faster program that the profiled binary allows; see docs/routes.md. */
#pragma once

#include "report/report.h"

struct route {
	const char *name; /* As JSON gives it, or NULL if there is no route. */
	char *text;	  /* Names the route and says why. It is not printable yet. */
	char *command;	  /* What to run next, or NULL: one printable line, quoted for a shell. */
};

/* NULL if the options do not say where the profile is, or if no code to optimize ran. */
struct route *route_choose(const struct report *report);
void route_free(struct route *route);
DEFINE_OWNED(route, route_free)
