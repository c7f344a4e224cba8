/* A profile's message, which is then reported, compared, merged, and must survive being written
 * again. */
#include "fuzz.h"
#include "profile/file.h"
#include "profile/merge.h"
#include "report/diff/diff.h"
#include "report/print.h"

static void print(const struct profile *profile, GStrv functions)
{
	const struct report_options options = {.limit = 5, .functions = functions};
	owned(report) report = report_new(profile, &options, NULL);
	FILE *nowhere = fopen("/dev/null", "w");
	struct terminal terminal = terminal_open(nowhere);

	if (report) {
		owned(diff) diff = diff_new(report, report, MEASURE_BEST, NULL);

		if (diff) {
			diff_print(diff, &terminal);
			diff_print_json(diff, nowhere);
		}
		report_print(report, &terminal);
		report_print_json(report, nowhere);
	}
	fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(profile) profile = profile_decode(data, size, NULL);
	owned(profile) sum = profile_new();

	if (!profile)
		return 0;
	print(profile, NULL);
	print(profile, (char *[]){"*a*", NULL});
	for (int copy = 0; copy < 2; copy++) {
		if (!profile_merge(sum, profile, NULL))
			return 0;
	}
	profile_canonicalize(sum);

	g_autoptr(GBytes) message = profile_encode(sum);
	owned(profile) again =
		profile_decode(g_bytes_get_data(message, NULL), g_bytes_get_size(message), NULL);
	g_assert(again);
	return 0;
}
