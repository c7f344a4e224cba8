#include "report/stack.h"

#include <inttypes.h>

#include "base/text.h"

#define MOST_FRAMES_SHOWN 12
#define WIDEST_FRAME 40

static size_t list_frames(const struct report *report, struct stack_frame leaf,
			  const struct context_node *node, struct stack_frame *frames)
{
	frames[0] = leaf;
	return 1 + (node ? context_callers(report->profile, node, frames + 1) : 0);
}

static void append_frame(GString *text, const struct report *report,
			 const struct terminal *terminal, struct stack_frame frame)
{
	const struct symbol *symbol = profile_symbol_at(report->profile, frame.at);
	g_autofree char *name = profile_name_at(report->profile, frame.at);
	g_autofree char *printable = text_printable(name);
	g_autofree char *fitted = text_fit(printable, terminal->width ? WIDEST_FRAME : UINT_MAX);

	g_string_append(text, fitted);
	if (symbol && !frame.is_whole_function)
		g_string_append_printf(text, "+0x%" PRIx64,
				       location_address(frame.at) - symbol->address);
}

void grid_add_stack(struct grid *grid, const struct report *report, const struct terminal *terminal,
		    struct stack_frame leaf, const struct context_node *node)
{
	struct stack_frame frames[MAX_STACK_FRAMES];
	size_t count = list_frames(report, leaf, node, frames), next = 0;
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned shown = 0; next < count && shown < MOST_FRAMES_SHOWN; shown++) {
		size_t first = next;

		while (next < count && frames[next].at == frames[first].at)
			next++;
		g_string_append(text, shown ? " < " : "");
		append_frame(text, report, terminal, frames[first]);
		if (next - first > 1 && frames[first].at != LOCATION_UNKNOWN)
			g_string_append_printf(text, " (%zu times)", next - first);
	}
	if (next < count)
		g_string_append_printf(text, " < %zu more", count - next);
	grid_add(grid, STYLE_PLAIN, text->str);
}

void print_hidden_stacks(const struct report *report, const struct terminal *terminal, size_t count)
{
	if (count > stack_rows(report, count))
		terminal_text(terminal, STYLE_DIM,
			      "and %s more; export --format pprof has them all",
			      format_count(count - stack_rows(report, count)).text);
}

void print_partial_coverage(const struct profile *profile, const struct terminal *terminal,
			    enum total part)
{
	g_autofree char *coverage = profile_describe_coverage(profile, part);

	if (coverage)
		terminal_text(terminal, STYLE_WARM, "The %s.", coverage);
}

json_t *stack_json(const struct report *report, struct stack_frame leaf,
		   const struct context_node *node)
{
	struct stack_frame frames[MAX_STACK_FRAMES];
	size_t count = list_frames(report, leaf, node, frames);
	json_t *list = json_array();

	for (const struct stack_frame *frame = frames; frame < frames + count; frame++) {
		bool has_address = !frame->is_whole_function && location_address(frame->at);

		json_array_append_new(
			list, json_pack("{s:o, s:o?}", "function",
					node_json(call_graph_node_at(report->graph, frame->at)),
					"address", has_address ? address_json(frame->at) : NULL));
	}
	return list;
}
