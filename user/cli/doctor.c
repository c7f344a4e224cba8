#include <stdio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/command.h"
#include "collect/checkup.h"
#include "formats/bolt/tool.h"

static void print_finding(const struct finding *finding)
{
	static const char *const verdicts[] = {
		[FINDING_GOOD] = "ok", [FINDING_LIMITED] = "limited", [FINDING_BAD] = "no"};
	g_autofree char *text = text_printable(finding->text);

	printf("%-9s%-16s%s\n", verdicts[finding->verdict], finding->subject, text);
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
	bool can_capture = true;

	if (!operands)
		return EXIT_USAGE;
	uname(&system);
	printf("%s %s on %s, as user %u\n\n", system.sysname, system.release, system.machine,
	       geteuid());

	g_autoptr(GArray) findings = checkup_run();
	array_for_each(const struct finding, finding, findings) {
		print_finding(finding);
		can_capture &= finding->verdict != FINDING_BAD;
	}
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
