#include "report/route.h"

#include "base/text.h"
#include "binary/sections.h"
#include "estimate/sufficiency.h"
#include "report/annotator.h"

/* Debug info is sought for this many of the hottest functions, as some are written in assembly. */
#define FUNCTIONS_TRIED 10

struct subject {
	const struct report *report;
	const struct module *module;
	struct binary *binary;
	struct binary *debug_file; /* NULL unless symbols and debug info are kept apart. */
};

struct choice {
	const char *name, *title;
	const char *because; /* Follows the name of the file. */
	const char *format;  /* NULL for the command `optimize`. */
	const char *suffix;  /* Of the output's name. */
};

static const struct choice go_pgo = {"go-pgo", "Go's PGO", "is a Go program", "pprof", ".pgo"};
static const struct choice bolt = {"bolt", "BOLT", "has relocations", NULL, ".fast"};
static const struct choice bolt_again = {"bolt", "BOLT", "was made by it", NULL, ".faster"};
static const struct choice propeller = {"propeller", "Propeller", "has a map of its basic blocks",
					"propeller", ".propeller"};
static const struct choice csspgo = {"csspgo", "CSSPGO", "has pseudo probes", "csspgo", ".prof"};
static const struct choice flat_probes = {
	"sample-pgo", "sample PGO", "has pseudo probes; a capture with --contexts allows CSSPGO",
	"llvm-unsymbolized", ".raw"};
static const struct choice llvm_samples = {"sample-pgo", "sample PGO", "has LLVM's debug info",
					   "llvm-sample", ".prof"};
static const struct choice gcc_samples = {"sample-pgo", "sample PGO", "has GCC's debug info",
					  "gcc-afdo", ".afdo"};
static const struct choice link_order = {
	"link-order", "link order",
	"has symbols; linking it with -Wl,--emit-relocs allows BOLT, which gains more",
	"link-order", ".order"};
static const struct choice link_order_by_calls = {"link-order", "link order",
						  "has symbols, and the profile has no branches",
						  "link-order", ".order"};

/* Of struct node, the hottest first: those that ran in `module`, or in any file to optimize. */
static GPtrArray *hottest_functions(const struct report *report, const struct module *module)
{
	GPtrArray *nodes = g_ptr_array_new();
	bool is_wanted = false;

	array_for_each(struct node, node, report->graph->nodes.all) {
		if (!node->symbol)
			is_wanted = module ? node->module == module
					   : node->module && module_is_file(node->module) &&
						     report_optimizes_module(report, node->module);
		if (is_wanted && node_ran(node))
			g_ptr_array_add(nodes, node);
	}
	sort_nodes(nodes, SORT_USER);
	return nodes;
}

static bool has_section(const struct binary *binary, const char *name)
{
	return binary && section_named(binary_elf(binary), name, NULL);
}

static bool either_has_section(const struct subject *subject, const char *name)
{
	return has_section(subject->binary, name) || has_section(subject->debug_file, name);
}

/* A sample profile counts lines from where each function is declared, so bare lines will not do. */
static const struct choice *choose_by_debug_info(const struct subject *subject)
{
	struct debug_info *info =
		annotator_code(subject->report->annotator, subject->module)->debug_info;
	g_autoptr(GPtrArray) nodes = hottest_functions(subject->report, subject->module);

	for (unsigned i = 0; info && i < MIN(nodes->len, FUNCTIONS_TRIED); i++) {
		uint64_t address = location_address(node_location(nodes->pdata[i]));
		const struct source_frame *frames;

		if (debug_info_frames(info, address, &frames) && frames[0].function_line)
			return g_str_has_prefix(debug_info_producer(info, address), "GNU ")
				       ? &gcc_samples
				       : &llvm_samples;
	}
	return NULL;
}

static const struct choice *choose(const struct subject *subject)
{
	const struct profile *profile = subject->report->profile;
	bool has_contexts = profile->totals[TOTAL_SAMPLED_CONTEXT_CPU_NS] ||
			    profile->totals[TOTAL_EXACT_CONTEXT_CPU_NS];

	if (has_section(subject->binary, ".go.buildinfo"))
		return &go_pgo;
	if (has_section(subject->binary, ".symtab")) {
		if (has_section(subject->binary, ".note.bolt_bat"))
			return &bolt_again;
		if (has_section(subject->binary, ".rela.text"))
			return &bolt;
	}
	if (!either_has_section(subject, ".symtab"))
		return NULL;
	if (sufficiency_of_module(profile, subject->module).verdict == VERDICT_NO_BRANCHES)
		return &link_order_by_calls;
	if (either_has_section(subject, ".llvm_bb_addr_map"))
		return &propeller;
	if (either_has_section(subject, ".pseudo_probe") &&
	    either_has_section(subject, ".debug_info"))
		return has_contexts ? &csspgo : &flat_probes;
	return choose_by_debug_info(subject) ?: &link_order;
}

static void add_word(GString *command, const char *word)
{
	g_autofree char *quoted = text_shell_word(word);

	g_string_append_printf(command, " %s", quoted);
}

static void add_option(GString *command, const char *flag, const char *value)
{
	add_word(command, flag);
	add_word(command, value);
}

/* The value for --module, or NULL if the module would be chosen without that flag. */
static const char *module_glob(const struct profile *profile, const struct module *module)
{
	const char *name = module_name(module);
	bool is_default = module->is_main, is_name_enough = true;

	pointers_for_each(const struct module, other, profile->modules) {
		is_default &= other == module || !other->is_main;
		is_name_enough &= module_matches(name, other->id, other->path) == (other == module);
	}
	return is_default ? NULL : is_name_enough ? name : module->id;
}

static GString *begin_command(const char *start, const struct report *report)
{
	GString *command = g_string_new(start);

	for (char **word = report->options.inputs; *word; word++)
		add_word(command, *word);
	return command;
}

static char *make_command(const struct subject *subject, const struct choice *choice)
{
	const struct module *module = subject->module;
	const char *glob = module_glob(subject->report->profile, module);
	g_autofree char *output = g_strconcat(module_name(module), choice->suffix, NULL);
	GString *command = begin_command(choice->format ? "bpfprof export" : "bpfprof optimize",
					 subject->report);

	if (choice->format)
		add_option(command, "--format", choice->format);
	if (glob)
		add_option(command, "--module", glob);
	if (strcmp(binary_path(subject->binary), module->path) != 0)
		add_option(command, "--binary", binary_path(subject->binary));
	if (subject->debug_file) {
		g_autofree char *folder = g_path_get_dirname(binary_path(subject->debug_file));

		add_option(command, "--debug-dir", folder);
	}
	add_option(command, "-o", output);
	return g_string_free(command, FALSE);
}

static struct route *no_route(const struct module *module, const char *because)
{
	struct route *route = g_new0(struct route, 1);

	route->text = g_strdup_printf("not known, as %s %s", module_name(module), because);
	return route;
}

/* Some programs only start a library. The next step is then a report on the busiest one. */
static struct route *refer_to_library(const struct report *report)
{
	g_autofree double *shares = g_new0(double, report->profile->modules->len + 1);
	const struct module *busiest = NULL;

	array_for_each(const struct node, node, report->graph->nodes.all) {
		if (!node->module || node->module->is_main || !module_is_file(node->module))
			continue;
		shares[node->module->number] += node->user_share;
		if (shares[node->module->number] > (busiest ? shares[busiest->number] : 0))
			busiest = node->module;
	}
	if (!busiest)
		return NULL;

	struct route *route = no_route(busiest, "does the work, and --module has not chosen it");
	GString *command = begin_command("bpfprof report", report);

	add_option(command, "--module", module_glob(report->profile, busiest));
	route->command = g_string_free(command, FALSE);
	return route;
}

struct route *route_choose(const struct report *report)
{
	if (!report->options.inputs)
		return NULL;

	g_autoptr(GPtrArray) nodes = hottest_functions(report, NULL);
	if (nodes->len == 0)
		return report->options.modules ? NULL : refer_to_library(report);

	const struct module *module = ((struct node *)nodes->pdata[0])->module;
	owned(binary) binary = annotator_open_binary(report->annotator, module, NULL);
	if (!binary)
		return no_route(module, "is not at hand; name it with --binary");

	struct subject subject = {report, module, binary, binary_debug_file(binary)};
	/* A whole unstripped copy has all that the profiled file has, and maybe relocations too. */
	if (subject.debug_file && !binary_is_debug_only(subject.debug_file))
		subject.binary = g_steal_pointer(&subject.debug_file);

	if (has_section(subject.binary, ".note.bolt_info") &&
	    has_section(subject.binary, ".symtab") &&
	    !has_section(subject.binary, ".note.bolt_bat"))
		return no_route(module,
				"was made by BOLT without -enable-bat; profile the original");

	const struct choice *choice = choose(&subject);
	if (!choice)
		return no_route(module, "is stripped; name an unstripped copy with --binary");

	struct route *route = g_new(struct route, 1);
	*route = (struct route){
		.name = choice->name,
		.text = g_strdup_printf("%s, as %s %s", choice->title, module_name(module),
					choice->because),
		.command = make_command(&subject, choice),
	};
	return route;
}

void route_free(struct route *route)
{
	g_free(route->text);
	g_free(route->command);
	g_free(route);
}
