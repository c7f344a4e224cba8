#include "formats/bolt/findings.h"

#include "base/text.h"
#include "base/units.h"
#include "binary/jump_tables.h"
#include "formats/bolt/branch_list.h"
#include "formats/bolt/names.h"
#include "match/functions.h"

#define LEAST_SHARE 0.001
#define MOST_SHOWN 10

#define UNKNOWN_JUMP "BOLT cannot tell where an indirect jump leads, so its blocks keep their order"
#define ARM64_SWITCH                                                                               \
	"BOLT cannot follow an arm64 jump table; -fno-jump-tables lets it reorder the blocks"

/* Appends what the groups of `pattern` find in BOLT's output, arranged as `line` says. */
static void append_finding(GString *out, const char *printed, const char *pattern, const char *line)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(regex, printed, 0, &match))
		return;

	g_autofree char *text = g_match_info_expand_references(match, line, NULL);
	g_string_append_printf(out, "  %s\n", text);
}

void bolt_append_estimate(GString *out, const char *printed)
{
	g_string_append(out, "BOLT's estimate, for the work that was profiled:\n");
	append_finding(out, printed, "(\\d+) out of (\\d+) functions in the binary",
		       "functions with a profile  \\1 of \\2");
	append_finding(out, printed,
		       "(\\d+) \\([\\d.]+% of all profiled\\) functions? ha.* invalid",
		       "of them, unusable         \\1");
	append_finding(out, printed, "separates (\\d+) hot bytes from (\\d+) cold",
		       "bytes split off as cold   \\2");
	append_finding(out, printed, ": taken branches \\(([-+=\\d.%]+)\\)",
		       "taken branches            \\1");
	append_finding(out, printed, ": executed instructions \\(([-+=\\d.%]+)\\)",
		       "executed instructions     \\1");
}

/* Each pattern's group is a name, or an indented list of names. The first that fits counts. */
static const struct {
	const char *pattern, *reason;
} complaints[] = {
	{"unable to disassemble instruction.* in function (\\S+)",
	 "it holds data, or an instruction that BOLT does not know"},
	{"internal calls were detected:((?:\n +\\S+)+)", "it calls into its own body"},
	{"reference in the middle of instruction detected in function (\\S+)",
	 "a jump leads into the middle of an instruction"},
	{"symbol seen in the middle of the function (\\S+)\\. ", "another symbol lies inside it"},
	{"unable to fill CFI for function (\\S+)", "BOLT cannot read its unwind table"},
	{"corrupted control flow detected in function (\\S+?):?\\s",
	 "its code runs on into data or into another function"},
	{"failed to patch entries in (\\S+)\\. ", "it is too short for a jump to its new place"},
	{"could not disassemble function (\\S+)\\. ",
	 "it has an instruction that BOLT cannot move, such as loop or jrcxz"},
	{"failed to post-process indirect branches for (\\S+)", UNKNOWN_JUMP},
	{"Functions with stale profile:((?:\n +\\S+)+)",
	 "its counts do not fit the blocks that BOLT sees"},
	{"in function (\\S+)\\. Consider adding",
	 "this version of BOLT cannot move a computed goto"},
	{"skipping processing (\\S+) per user request", "a flag of BOLT's leaves it out"},
	{"WARNING: Ignoring (\\S+)", "it shares a jump table with a part that was split off"},
};

struct omission {
	const struct function *function;
	double share;
	const char *reason;
};

static void note_reason(GHashTable *reasons, GHashTable *names, const char *list,
			const char *reason)
{
	g_auto(GStrv) words = g_strsplit_set(list, " \n", -1);

	for (char **word = words; *word; word++) {
		/* BOLT adds how many names a function has, as in "f/1(*2)". */
		char *aliases = g_strrstr(*word, "(*");

		if (aliases)
			*aliases = '\0';

		void *function = g_hash_table_lookup(names, *word);
		if (function && !g_hash_table_contains(reasons, function))
			g_hash_table_insert(reasons, function, (void *)reason);
	}
}

static GHashTable *find_reasons(const char *printed, GHashTable *names)
{
	GHashTable *reasons = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(complaints); i++) {
		g_autoptr(GRegex) regex = g_regex_new(complaints[i].pattern, G_REGEX_RAW, 0, NULL);
		g_autoptr(GMatchInfo) match = NULL;

		for (g_regex_match(regex, printed, 0, &match); g_match_info_matches(match);
		     g_match_info_next(match, NULL)) {
			g_autofree char *list = g_match_info_fetch(match, 1);

			note_reason(reasons, names, list, complaints[i].reason);
		}
	}
	return reasons;
}

/* A branch counts for the function that it leads to, so that one without any counts too. */
static double *share_branches(const GString *fdata, GHashTable *names, struct binary *input)
{
	g_autoptr(GArray) branches = bolt_read_fdata(fdata, names);
	double *shares = g_new0(double, binary_functions(input)->len + 1), total = 0;

	array_for_each(const struct bolt_branch, branch, branches)
		total += branch->count;
	array_for_each(const struct bolt_branch, branch, branches)
		shares[function_index(input, branch->to_function ?: branch->from_function)] +=
			branch->count / total;
	return shares;
}

static bool has_stayed(const struct function *function, struct binary *output)
{
	const struct function *there = binary_function_at(output, function->address);

	return there && there->address == function->address &&
	       strcmp(there->name, function->name) == 0;
}

static bool has_switch_form(struct binary *binary, const struct function *function)
{
	g_autoptr(GArray) instructions = array_new(struct instruction);

	instructions_decode(binary, function, instructions);

	g_autoptr(GArray) forms = switch_forms_find(binary, function, instructions);
	array_for_each(const struct switch_form, form, forms) {
		if (form->entry_size < sizeof(uint64_t))
			return true;
	}
	return false;
}

static int compare_omissions(const void *a, const void *b)
{
	return compare_numbers(((const struct omission *)b)->share,
			       ((const struct omission *)a)->share);
}

static GArray *find_omissions(const char *printed, const GString *fdata, struct binary *input,
			      struct binary *output)
{
	g_autoptr(GHashTable) names = bolt_names_of(input), reasons = find_reasons(printed, names);
	g_autofree double *shares = share_branches(fdata, names, input);
	GArray *omissions = array_new(struct omission);

	array_for_each(const struct function, function, binary_functions(input)) {
		struct omission omission = {function, shares[function_index(input, function)],
					    g_hash_table_lookup(reasons, function)};

		if (omission.share < LEAST_SHARE || function->is_plt_stub)
			continue;
		if (!omission.reason && has_stayed(function, output))
			omission.reason = "BOLT left it in place, and gave no reason";
		if (g_strcmp0(omission.reason, UNKNOWN_JUMP) == 0 &&
		    has_switch_form(input, function))
			omission.reason = ARM64_SWITCH;
		if (omission.reason)
			g_array_append_val(omissions, omission);
	}
	g_array_sort(omissions, compare_omissions);
	return omissions;
}

void bolt_append_omissions(GString *out, const char *printed, const GString *fdata,
			   struct binary *input, struct binary *output)
{
	g_autoptr(GArray) omissions = find_omissions(printed, fdata, input, output);

	if (omissions->len)
		g_string_append(out, "Hot functions that BOLT could not optimize, by their share "
				     "of the branches:\n");
	for (unsigned i = 0; i < MIN(omissions->len, MOST_SHOWN); i++) {
		const struct omission *omission = &g_array_index(omissions, struct omission, i);
		g_autofree char *name = text_plain_name(omission->function->name);
		g_autofree char *printable = text_printable(name);

		g_string_append_printf(out, "  %5.1f%%  %s: %s\n", 100 * omission->share, printable,
				       omission->reason);
	}
	if (omissions->len > MOST_SHOWN)
		g_string_append_printf(out, "  and %s more\n",
				       format_count(omissions->len - MOST_SHOWN).text);
}
