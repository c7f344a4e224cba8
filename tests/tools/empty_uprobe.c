/* Prints the nanoseconds that one hit of an emulated uprobe takes, with a program that is empty. */
#include <err.h>
#include <stdio.h>

#include "base/units.h"
#include "collect/kernel/kernel.h"
#include "collect/probes/costs.h"

int main(void)
{
	g_autoptr(GError) error = NULL;

	if (!kernel_prepare(&error))
		errx(1, "%s", error->message);

	owned(probe_link) link =
		probe_dummy_functions(kernel_load_empty_program(ATTACH_UPROBE_MULTI));
	if (!link)
		errx(1, "cannot place a probe");

	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int hit = 0; hit < 1000000; hit++)
		dummy_emulated();
	printf("%f\n", (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / 1e6);
	return 0;
}
