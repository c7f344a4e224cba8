/*
 * probe_plan FILE entries|calls|edges|heap: prints where that kind of capture would put its probes,
 * as hex addresses, one to a line. The file may be for any machine, and nothing is probed.
 */
#include <err.h>
#include <stdio.h>

#include "collect/heap/sites.h"
#include "collect/plan/plan.h"

static void print_plan(struct binary *binary, enum plan_depth depth)
{
	owned(plan) plan = plan_new(binary, depth);

	array_for_each(const struct function, function, binary_functions(binary)) {
		if (!function->is_cold_part && !function->is_plt_stub)
			plan_add(plan, function);
	}
	if (depth != PLAN_ENTRIES)
		plan_complete(plan);
	array_for_each(const struct probe_site, site, plan_sites(plan))
		printf("%llx\n", site->address);
}

static void print_allocator_sites(struct binary *binary)
{
	g_autoptr(GArray) sites = allocator_sites(binary);

	array_for_each(const struct allocator_site, site, sites)
		printf("%llx\n", site->address);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	owned(binary) binary = argc == 3 ? binary_open(argv[1], &error) : NULL;

	if (!binary)
		errx(1, "%s", error ? error->message : "usage: probe_plan FILE KIND");
	if (strcmp(argv[2], "heap") == 0)
		print_allocator_sites(binary);
	else if (strcmp(argv[2], "entries") == 0)
		print_plan(binary, PLAN_ENTRIES);
	else
		print_plan(binary, strcmp(argv[2], "edges") == 0 ? PLAN_EDGES : PLAN_CALLS);
	return 0;
}
