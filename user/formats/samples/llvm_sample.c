/* LLVM's sample profile in its text form, for -fprofile-sample-use. */
#include <inttypes.h>

#include "base/text.h"
#include "flow/infer.h"
#include "formats/format.h"
#include "formats/samples/build.h"

/* Twice the share of all counts that LLVM takes for cold, and the highest line that it reads. */
#define BALLAST_SHARE 2e-6
#define LAST_LINE 0xffff

/* The format has no escapes, and reads spaces, and some first characters, as its own syntax. */
static void write_name(GString *out, const char *name)
{
	g_autofree char *printable = text_printable(name);

	if (g_ascii_isdigit(*name) || strchr("[!#:", *name))
		g_string_append_c(out, '_');
	g_string_append(out, g_strdelimit(printable, " :", '_'));
}

static void write_place(GString *out, int depth, struct sample_place place)
{
	g_string_append_printf(out, "%*s%u", depth, "", place.offset);
	if (place.discriminator)
		g_string_append_printf(out, ".%u", place.discriminator);
	g_string_append(out, ": ");
}

static void write_line(GString *out, int depth, const struct sample_line *line)
{
	g_autoptr(GList) targets = sample_line_ranking(line);

	write_place(out, depth, line->place);
	g_string_append_printf(out, "%" PRIu64, line->count);
	for (GList *item = targets; item; item = item->next) {
		const struct sample_target *target = item->data;

		g_string_append_c(out, ' ');
		write_name(out, target->name);
		g_string_append_printf(out, ":%" PRIu64, target->count);
	}
	g_string_append_c(out, '\n');
}

static void write_body(GString *out, int depth, const struct sample_function *function)
{
	sample_for_each(struct sample_line, line, function->lines)
		write_line(out, depth, line);
	sample_for_each(struct sample_function, inlined, function->inlined) {
		write_place(out, depth, inlined->call);
		write_name(out, inlined->name);
		g_string_append_printf(out, ":%" PRIu64 "\n", inlined->total);
		write_body(out, depth + 1, inlined);
	}
}

/*
 * To LLVM the lowest counts of a profile are cold, however high they are. So a function that no
 * program has takes that place, below the floor that unseen code was given.
 */
static void write_ballast(GString *out, uint64_t count, double total)
{
	unsigned lines = MIN(BALLAST_SHARE * total / count + 1, LAST_LINE);

	g_string_append_printf(out, "bpfprof.ballast:%" PRIu64 ":0\n", count);
	for (unsigned line = 1; line <= lines; line++)
		g_string_append_printf(out, " %u: %" PRIu64 "\n", line, count);
}

static bool write_llvm_sample(const struct export_job *job, GString *out, GError **error)
{
	owned(sample_tree) tree = sample_tree_build(job->flow, SAMPLES_FOR_LLVM, error);

	if (!tree)
		return false;

	g_autoptr(GList) functions = sample_tree_ranking(tree);
	double total = 0;

	for (GList *item = functions; item; item = item->next) {
		const struct sample_function *function = item->data;

		write_name(out, function->name);
		g_string_append_printf(out, ":%" PRIu64 ":%" PRIu64 "\n", function->total,
				       function->entries);
		write_body(out, 1, function);
		total += function->total;
	}
	if (flow_floor(job->flow))
		write_ballast(out, flow_floor(job->flow) / 2, total);
	return true;
}

const struct format llvm_sample_format = {
	.name = "llvm-sample",
	.summary = "Counts by source line, for clang's -fprofile-sample-use and for rustc",
	.needs_binary = true,
	.write = write_llvm_sample,
};
