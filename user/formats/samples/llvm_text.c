#include "formats/samples/llvm_text.h"

#include <inttypes.h>

#include "base/text.h"

/* LLVM takes the lowest millionth of all counts for cold. The ballast has twice that share. */
#define BALLAST_SHARE 2e-6

/* LLVM refuses a profile with a higher line offset. */
#define LAST_LINE 0xffff

/*
 * The attributes of a nested profile with pseudo probes. Without the first, clang would leave many
 * calls to its later inliner, which knows no contexts. The second says that the counts are in the
 * callee's own profile too.
 */
#define SHOULD_BE_INLINED 2
#define DUPLICATED_INTO_BASE 4

/*
 * The format has no escapes. Spaces, colons and some first characters are its own syntax, so they
 * are replaced or prefixed.
 */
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

static void write_checksum(GString *out, int depth, uint64_t checksum)
{
	g_string_append_printf(out, "%*s!CFGChecksum: %" PRIu64 "\n", depth, "", checksum);
}

static void write_body(GString *out, const struct sample_tree *tree, int depth,
		       const struct sample_function *function)
{
	sample_for_each(struct sample_line, line, function->lines)
		write_line(out, depth, line);
	sample_for_each(struct sample_function, inlined, function->inlined) {
		write_place(out, depth, inlined->call);
		write_name(out, inlined->name);
		g_string_append_printf(out, ":%" PRIu64 "\n", inlined->total);
		write_body(out, tree, depth + 1, inlined);
	}
	if (!tree->has_pseudo_probes)
		return;
	write_checksum(out, depth, function->checksum);
	if (depth > 1)
		g_string_append_printf(out, "%*s!Attributes: %d\n", depth, "",
				       SHOULD_BE_INLINED | DUPLICATED_INTO_BASE);
}

/*
 * LLVM takes the lowest counts of a profile for cold, however high they are. The ballast is a
 * made-up function whose counts are the lowest, so that unseen code at the floor is not cold.
 */
static void write_ballast(GString *out, uint64_t count, double total)
{
	unsigned lines = MIN(BALLAST_SHARE * total / count + 1, LAST_LINE);

	g_string_append_printf(out, "bpfprof.ballast:%" PRIu64 ":0\n", count);
	for (unsigned line = 1; line <= lines; line++)
		g_string_append_printf(out, " %u: %" PRIu64 "\n", line, count);
}

void llvm_text_write(const struct sample_tree *tree, uint64_t floor, GString *out)
{
	g_autoptr(GList) functions = sample_tree_ranking(tree);
	double total = 0;

	for (GList *item = functions; item; item = item->next) {
		const struct sample_function *function = item->data;

		write_name(out, function->name);
		g_string_append_printf(out, ":%" PRIu64 ":%" PRIu64 "\n", function->total,
				       function->entries);
		write_body(out, tree, 1, function);
		total += function->total;
	}
	if (!floor)
		return;
	write_ballast(out, floor / 2, total);
	/* Either all functions of a profile have a checksum, or none does. */
	if (tree->has_pseudo_probes)
		write_checksum(out, 1, 1);
}
