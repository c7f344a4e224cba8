#include <stdio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/command.h"
#include "collect/environment_check.h"
#include "collect/feature_check.h"
#include "formats/bolt/tool.h"
#include "service/config.h"

static void print_result(const struct check_result *result)
{
	static const char *const verdicts[] = {
		[CHECK_GOOD] = "ok", [CHECK_LIMITED] = "limited", [CHECK_BAD] = "no"};
	g_autofree char *text = text_printable(result->text);

	printf("%-9s%-16s%s\n", verdicts[result->verdict], result->subject, text);
}

/* Takes over the results. Returns whether none is bad. */
static bool print_results(GArray *results)
{
	bool is_fine = true;

	array_for_each(const struct check_result, result, results) {
		print_result(result);
		is_fine &= result->verdict != CHECK_BAD;
	}
	g_array_unref(results);
	return is_fine;
}

static void check_bolt(void)
{
	g_autoptr(GError) error = NULL;
	owned(bolt_tool) tool = bolt_tool_new(NULL, &error);

	print_result(&(struct check_result){tool ? CHECK_GOOD : CHECK_LIMITED, "llvm-bolt",
					    tool ? (char *)bolt_tool_path(tool) : error->message});
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	g_auto(GStrv) operands = command_parse(command, NULL, argv, 0, 0, error);
	struct utsname system;

	if (!operands)
		return EXIT_USAGE;
	uname(&system);
	printf("%s %s on %s, as user %u\n\n", system.sysname, system.release, system.machine,
	       geteuid());

	owned(config) config = config_read_optional(NULL, NULL);
	bool can_capture =
		print_results(environment_check(config ? config->store : DEFAULT_STORE_PATH));
	/*
	 * If the environment is unfit, the features are not tried, as they would all fail for the
	 * same reason.
	 */
	can_capture = can_capture && print_results(feature_check());
	check_bolt();
	printf("\n%s\n", can_capture
				 ? "Ready to capture."
				 : "Not ready to capture. Reports and exports need no privileges.");
	return can_capture ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "",
	.summary = "Say what this kernel, CPU and user can do, and how to get the rest",
	.run = run,
};
