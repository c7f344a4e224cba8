#include <stdio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/command.h"
#include "collect/checkup.h"
#include "collect/surroundings.h"
#include "formats/bolt/tool.h"
#include "service/config.h"

static void print_finding(const struct finding *finding)
{
	static const char *const verdicts[] = {
		[FINDING_GOOD] = "ok", [FINDING_LIMITED] = "limited", [FINDING_BAD] = "no"};
	g_autofree char *text = text_printable(finding->text);

	printf("%-9s%-16s%s\n", verdicts[finding->verdict], finding->subject, text);
}

/* Takes over the findings. Returns whether none is bad. */
static bool print_findings(GArray *findings)
{
	bool is_fine = true;

	array_for_each(const struct finding, finding, findings) {
		print_finding(finding);
		is_fine &= finding->verdict != FINDING_BAD;
	}
	g_array_unref(findings);
	return is_fine;
}

static void check_bolt(void)
{
	g_autoptr(GError) error = NULL;
	owned(bolt_tool) tool = bolt_tool_new(NULL, &error);

	print_finding(&(struct finding){tool ? FINDING_GOOD : FINDING_LIMITED, "llvm-bolt",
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
		print_findings(surroundings_check(config ? config->store : DEFAULT_STORE_PATH));
	/* What would only fail for the same cause is not tried. */
	can_capture = can_capture && print_findings(checkup_run());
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
