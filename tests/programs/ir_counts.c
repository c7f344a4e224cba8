/*
 * Does what the instrumentation in an IR map asks for, and at exit writes the true counters of each
 * context to the file that $IR_COUNTS names. A line is: caller's line, site, GUID, counters.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct context {
	struct context *first_child, *next_sibling;
	uint64_t guid;
	int site, size;
	uint64_t counters[];
};

static struct context outermost, *caller;
static const void *expected_callee;
static int expected_site;

/* A function that came by way of code without counters has no caller. */
struct context *ir_enter(const void *function, uint64_t guid, int size)
{
	struct context *parent = function == expected_callee ? caller : &outermost, *context;
	int site = parent == &outermost ? 0 : expected_site;

	expected_callee = NULL;
	for (context = parent->first_child; context; context = context->next_sibling) {
		if (context->guid == guid && context->site == site)
			return context;
	}
	context = calloc(1, sizeof(*context) + size * sizeof(uint64_t));
	*context = (struct context){NULL, parent->first_child, guid, site, size};
	return parent->first_child = context;
}

void ir_increment(struct context *context, int counter, uint64_t step)
{
	context->counters[counter] += step;
}

void ir_callsite(struct context *context, int site, const void *callee)
{
	caller = context;
	expected_site = site;
	expected_callee = callee;
}

static void write_children(FILE *file, const struct context *parent, long parent_line)
{
	static long lines;

	for (const struct context *child = parent->first_child; child;
	     child = child->next_sibling) {
		fprintf(file, "%ld %d %" PRIu64, parent_line, child->site, child->guid);
		for (int i = 0; i < child->size; i++)
			fprintf(file, " %" PRIu64, child->counters[i]);
		fputc('\n', file);
		write_children(file, child, ++lines);
	}
}

__attribute__((destructor)) static void write_counts(void)
{
	FILE *file = fopen(getenv("IR_COUNTS"), "w");

	write_children(file, &outermost, 0);
	fclose(file);
}
