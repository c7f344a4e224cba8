/* A profile, and what the reader asked to see of it. */
#pragma once

#include "report/call_graph.h"
#include "report/terminal.h"

enum sort_key {
	SORT_TIME, /* By user and kernel time together, and then by entries. */
	SORT_ENTRIES,
	SORT_EXTERNAL,
	SORT_NAME,
	SORT_USER,
	SORT_KERNEL,
	SORT_KEY_COUNT
};

struct report_options {
	GStrv modules;	 /* Globs, or NULL for all. */
	GStrv functions; /* Names or globs, or NULL for all. */
	GStrv binaries;	 /* Where profiled files are now, or NULL. */
	GStrv inputs;	 /* The words that name the profile on a command line, or NULL. */
	enum sort_key sort;
	size_t limit; /* Of the rows in each list; SIZE_MAX for all. */
};

struct report {
	const struct profile *profile;
	struct report_options options;
	struct call_graph *graph;
	struct annotator *annotator; /* Opens binaries and sources, to show code. */
	GPtrArray *functions; /* Of struct node: those that the options choose, in their order. */
	bool *is_chosen;      /* By module number; read it with report_includes(). */
};

/* Fails if the options choose nothing. Borrows the profile, which must be sorted. */
struct report *report_new(const struct profile *profile, const struct report_options *options,
			  GError **error);
void report_free(struct report *report);
DEFINE_OWNED(report, report_free)

bool report_includes(const struct report *report, const struct node *node);
bool report_includes_module(const struct report *report, const struct module *module);

/* Whether the user would optimize this module: a main one, unless --module chooses others. */
bool report_optimizes_module(const struct report *report, const struct module *module);

/* How many rows of `count` the limit lets through. */
static inline size_t report_rows(const struct report *report, size_t count)
{
	return MIN(count, report->options.limit);
}

#define NO_LIMIT_GIVEN G_MININT
#define SORT_HELP "Order functions by time (the default), user, kernel, entries, external or name"
#define LIMIT_HELP "Show N rows of each list, or all for 0 (default: 15; all in JSON)"

/* These two read --limit and --sort. Failure is a usage error. */
bool choose_limit(int given, bool is_for_programs, size_t *limit, GError **error);
bool parse_sort_key(const char *text, enum sort_key *key, GError **error);

/* Orders an array of pointers to nodes. */
void sort_nodes(GPtrArray *nodes, enum sort_key key);
