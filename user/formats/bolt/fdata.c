/* BOLT's own text format: a line for each branch, keyed by names and offsets. */
#include <inttypes.h>

#include "formats/bolt/bolt.h"

static void append_place(GString *out, const struct function *function, uint64_t address)
{
	if (!bolt_can_name(function)) {
		g_string_append(out, "0 [unknown] 0 ");
		return;
	}
	g_string_append(out, "1 ");
	bolt_append_name(out, function, " \\");
	g_string_append_printf(out, " %" PRIx64 " ", address - function->address);
}

void bolt_append_fdata(const struct bolt_branch *branch, GString *out)
{
	if (!bolt_can_name(branch->from_function) && !bolt_can_name(branch->to_function))
		return;
	append_place(out, branch->from_function, branch->from);
	append_place(out, branch->to_function, branch->to);
	g_string_append_printf(out, "%" PRIu64 " %" PRIu64 "\n", branch->mispredicted,
			       branch->count);
}

void bolt_write_fdata(struct flow *flow, bool infers, GString *out)
{
	bolt_visit(flow, infers, &(struct bolt_visitor){.branch = bolt_append_fdata}, out);
}

static bool write_fdata(const struct export_job *job, GString *out, GError **error)
{
	const struct bolt_settings *settings = job->settings;

	if (!bolt_require_names(job->flow, error) || !flow_require_blocks(job->flow, error))
		return false;
	bolt_write_fdata(job->flow, !settings->skips_inference, out);
	return bolt_require_content(job->flow, out, error);
}

const struct format bolt_format = {
	.name = "bolt",
	.summary = "fdata, for llvm-bolt -data",
	.flags = bolt_format_flags,
	.settings_size = sizeof(struct bolt_settings),
	.needs_binary = true,
	.write = write_fdata,
};
