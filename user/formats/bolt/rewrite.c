#include "formats/bolt/rewrite.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/bolt/bolt.h"
#include "formats/bolt/carry.h"
#include "formats/bolt/debug_info.h"
#include "formats/bolt/findings.h"
#include "formats/bolt/input.h"
#include "formats/bolt/strippable.h"
#include "formats/bolt/switches.h"

#define FIRST_WITH_CDSORT 18
#define MOST_SKIPPED 8

/* With the last three, BOLT says why it passes over a function; its threads would garble that. */
static const char *const common_flags[] = {"-enable-bat",   "-dyno-stats", "-v=1",
					   "-report-stale", "-no-threads", NULL};
/*
 * These are for profiles with block counts. Without those, they would move running code away as
 * cold.
 */
static const char *const block_flags[] = {"-reorder-blocks=ext-tsp", "-split-functions",
					  "-split-all-cold", "-split-eh", NULL};
static const char *const debug_flags[] = {"-update-debug-sections", NULL};

struct binary *bolt_open_original(struct binary *rewritten, const char *path, GError **error)
{
	const char *name = binary_path(rewritten);

	if (!bolt_require_translatable(rewritten, error))
		return NULL;

	g_autofree char *noted = path ? NULL : bolt_noted_input(rewritten);
	if (!path && !noted)
		return fail_null(
			error, "BOLT made %s from a file that has moved; name that with --original",
			name);

	owned(binary) original = binary_open(path ?: noted, error);
	if (!original)
		return NULL;
	if (bolt_has_rewritten(original) ||
	    !bolt_ids_are_related(binary_id(original), binary_id(rewritten)))
		return fail_null(error, "%s was not made from %s; name its source with --original",
				 name, binary_path(original));
	return g_steal_pointer(&original);
}

bool bolt_check_job(const struct rewrite_job *job, GError **error)
{
	if (job->input != job->original) {
		if (binary_machine(job->input) != binary_machine(job->original))
			return fail(error,
				    "%s is built for %s, but the profile is of an %s build; give "
				    "--for a build for that machine",
				    binary_path(job->input), binary_machine(job->input)->name,
				    binary_machine(job->original)->name);
		if (!bolt_require_symbols(job->original, binary_debug_elf(job->original), error))
			return false;
		if (bolt_has_rewritten(job->input))
			return fail(error,
				    "BOLT has rewritten %s already; give --for the linker's output",
				    binary_path(job->input));
	}
	return bolt_require_rewritable(job->input,
				       job->input == job->original ? "--binary" : "--for", error) &&
	       (flow_functions(job->flow)->len || flow_require_blocks(job->flow, error));
}

/*
 * For a profile of a file that BOLT made. BOLT translates its addresses back to the original's,
 * through the table that it left in the file.
 */
static GString *translate(struct bolt_tool *tool, struct flow *flow, GError **error)
{
	g_autoptr(GString) branches = g_string_new(NULL);
	const char *fdata = bolt_tool_file(tool, "translated.fdata");

	bolt_write_pre_aggregated(flow, true, branches);
	if (!flow_require_fit(flow, error) || !bolt_require_content(flow, branches, error))
		return NULL;

	const char *input = bolt_tool_store(tool, "profile.pa", branches, error);
	const char *flags[] = {"-aggregate-only", "-pa", "-p", input, "-o", fdata, NULL};
	g_autofree char *text =
		input ? bolt_tool_convert(tool, binary_path(flow_binary(flow)), flags, fdata, error)
		      : NULL;
	return text ? g_string_new(text) : NULL;
}

static GString *make_fdata(struct bolt_tool *tool, struct flow *flow, GError **error)
{
	flow_warn_if_too_short(flow);
	if (bolt_has_rewritten(flow_binary(flow)))
		return translate(tool, flow, error);

	g_autoptr(GString) fdata = g_string_new(NULL);
	bolt_write_fdata(flow, true, fdata);
	return flow_require_fit(flow, error) && bolt_require_content(flow, fdata, error)
		       ? g_steal_pointer(&fdata)
		       : NULL;
}

static bool is_overridden(const char *flag, char *const *own_flags)
{
	const char *name = flag + strspn(flag, "-");
	size_t length = strcspn(name, "=");

	for (; *own_flags; own_flags++) {
		const char *own = *own_flags + strspn(*own_flags, "-");

		if (strcspn(own, "=") == length && strncmp(own, name, length) == 0)
			return true;
	}
	return false;
}

static void add_flags(GStrvBuilder *builder, const char *const *flags, char *const *own_flags)
{
	for (; *flags; flags++) {
		if (!is_overridden(*flags, own_flags))
			g_strv_builder_add(builder, *flags);
	}
}

static GStrv choose_flags(struct bolt_tool *tool, const struct rewrite_job *job, const char *data,
			  const char *written)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	const char *order = bolt_tool_version(tool) < FIRST_WITH_CDSORT
				    ? "-reorder-functions=hfsort+"
				    : "-reorder-functions=cdsort";

	g_strv_builder_add_many(builder, "-data", data, "-o", written, NULL);
	add_flags(builder, (const char *[]){order, NULL}, job->own_flags);
	add_flags(builder, common_flags, job->own_flags);
	if (flow_require_blocks(job->flow, NULL))
		add_flags(builder, block_flags, job->own_flags);
	else
		log_warning("the profile has only entry counts, so only functions are reordered; a "
			    "capture with the default options gains more");
	if (bolt_has_debug_info(job->input))
		add_flags(builder, debug_flags, job->own_flags);
	else if (binary_debug_file(job->input))
		log_warning(
			"the debug file of %s will not fit the output; optimize first, and split "
			"the debug info off afterwards",
			binary_path(job->input));
	for (char *const *own = job->own_flags; *own; own++) {
		if (is_overridden("-use-gnu-stack", (char *[]){*own, NULL}))
			log_info("leaving out %s, which can make the stack executable; the output "
				 "can be stripped without it",
				 *own);
		else
			g_strv_builder_add(builder, *own);
	}
	return g_strv_builder_end(builder);
}

static GString *carry(const struct rewrite_job *job, const GString *fdata, GString *summary,
		      GError **error)
{
	struct carried_shares shares;
	GString *carried = bolt_carry(fdata, flow_require_blocks(job->flow, NULL), job->original,
				      job->input, &shares, error);
	g_autofree char *name = text_printable(binary_path(job->input));

	if (carried)
		g_string_append_printf(
			summary,
			"%.1f%% of the profile still matches %s, by instructions executed:\n"
			"  in unchanged functions    %.1f%%\n"
			"  in changed functions      %.1f%%\n",
			100 * (shares.unchanged + shares.changed), name, 100 * shares.unchanged,
			100 * shares.changed);
	return carried;
}

/* Returns the input's path, or that of a repaired copy if BOLT would misread the input. */
static const char *prepare_input(struct bolt_tool *tool, struct binary *input, GError **error)
{
	g_autoptr(GArray) repairs = bolt_find_switch_repairs(input);

	if (!repairs->len && !bolt_has_compressed_sections(input))
		return binary_path(input);

	owned(file_image) copy = bolt_decompress_sections(input, error);
	if (!copy)
		return NULL;
	log_debug("repairing %u entries of jump tables", repairs->len);
	bolt_repair_switches(copy, repairs);
	return bolt_tool_store(tool, "input", file_image_finish(copy), error);
}

static void finish_output(struct bolt_tool *tool, const struct rewrite_job *job,
			  struct file_image *output)
{
	g_autofree char *input = g_canonicalize_filename(binary_path(job->input), NULL);

	if (!bolt_make_strippable(output))
		log_warning(
			"%s has no room for BOLT's program headers, so GNU strip would break the "
			"output; link it with -Wl,-z,separate-code",
			binary_path(job->input));
	bolt_renew_build_id(output);
	bolt_drop_stale_debug_info(output);
	/*
	 * A later `optimize` finds the original by this note. A temporary path in it would also
	 * make the output differ from run to run.
	 */
	bolt_amend_note(output, bolt_tool_file(tool, "input"), input);
	bolt_amend_note(output, bolt_tool_folder(tool), ".");
}

/* BOLT 19 dies of a computed goto in position-independent code, and names the function. */
static char *run_skipping_obstacles(struct bolt_tool *tool, const char *input, char **flags,
				    GError **error)
{
	g_autoptr(GRegex) advice = g_regex_new(
		"in function (\\S+?)(?:\\(\\*\\d+\\))?\\. Consider adding .* --skip-funcs",
		G_REGEX_RAW, 0, NULL);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GString) printed = g_string_new(NULL);
	g_auto(GStrv) all = g_strdupv(flags);

	for (int skipped = 0;; skipped++) {
		g_autoptr(GError) cause = NULL;
		g_autoptr(GMatchInfo) match = NULL;
		g_autofree char *last =
			bolt_tool_run(tool, input, (const char *const *)all, &cause);

		if (last)
			return g_strconcat(printed->str, last, NULL);
		if (skipped == MOST_SKIPPED || !g_regex_match(advice, cause->message, 0, &match)) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return NULL;
		}

		g_autofree char *name = g_match_info_fetch(match, 1);
		g_autofree char *escaped = g_regex_escape_string(name, -1);
		g_autofree char *flag = g_strconcat("-skip-funcs=", escaped, NULL);
		log_info("BOLT cannot move %s; running it again without that", name);
		g_string_append_printf(printed, "%s\n", cause->message);
		g_strv_builder_addv(builder, (const char **)all);
		g_strv_builder_add(builder, flag);
		g_strfreev(all);
		all = g_strv_builder_end(builder);
	}
}

static bool run_bolt(struct bolt_tool *tool, const struct rewrite_job *job, const GString *fdata,
		     struct rewriting *rewriting, GError **error)
{
	const char *data = bolt_tool_store(tool, "profile.fdata", fdata, error);
	const char *input = data ? prepare_input(tool, job->input, error) : NULL;
	const char *written = bolt_tool_file(tool, "binary");

	if (!input)
		return false;
	unlink(written);

	g_auto(GStrv) flags = choose_flags(tool, job, data, written);
	g_autofree char *printed = run_skipping_obstacles(tool, input, flags, error);
	if (!printed)
		return false;

	owned(binary) output = binary_open(written, NULL);
	rewriting->image = output ? file_image_read(output, NULL) : NULL;
	if (!rewriting->image)
		return fail(error, "llvm-bolt wrote no whole binary; check the flags after --");
	finish_output(tool, job, rewriting->image);
	bolt_append_estimate(rewriting->summary, printed);
	bolt_append_omissions(rewriting->summary, printed, fdata, job->input, output);
	return true;
}

static bool check_debug_info(const struct rewrite_job *job, GError **error)
{
	const struct split_places places = {is_overridden("-comp-dir-override", job->own_flags) ||
						    is_overridden("-dwp", job->own_flags),
					    is_overridden("-dwarf-output-path", job->own_flags)};

	for (char *const *own = job->own_flags; *own; own++) {
		if (g_regex_match_simple("^--?update-debug-sections=(0|false)$", *own,
					 G_REGEX_CASELESS | G_REGEX_RAW, 0))
			return true;
	}
	return bolt_require_updatable(job->input, places, error);
}

struct rewriting *bolt_rewrite(struct bolt_tool *tool, const struct rewrite_job *job,
			       GError **error)
{
	if (!check_debug_info(job, error))
		return NULL;

	owned(rewriting) rewriting = g_new(struct rewriting, 1);

	*rewriting = (struct rewriting){.summary = g_string_new(NULL)};

	g_autoptr(GString) fdata = make_fdata(tool, job->flow, error);
	g_autoptr(GString) carried = NULL;
	if (!fdata || (job->input != job->original &&
		       !(carried = carry(job, fdata, rewriting->summary, error))))
		return NULL;
	return run_bolt(tool, job, carried ?: fdata, rewriting, error) ? g_steal_pointer(&rewriting)
								       : NULL;
}

void rewriting_free(struct rewriting *rewriting)
{
	file_image_cleanup(&rewriting->image);
	g_string_free(rewriting->summary, TRUE);
	g_free(rewriting);
}
