/*
 * One part of the report. To add one, write sections/NAME.c, list it in sections.def, and describe
 * it in docs/reports.md and docs/report.schema.json.
 */
#pragma once

#include "report/grid.h"
#include "report/report.h"

struct section {
	/* Prints a heading and what follows it, or nothing if the profile has nothing to say. */
	void (*print)(const struct report *report, const struct terminal *terminal);
	/* Adds keys to the top object of --json. May be NULL. */
	void (*add_json)(const struct report *report, json_t *root);
};

#define SECTION(name) extern const struct section name##_section;
#include "report/sections.def"
#undef SECTION

/* Its name, and its module unless that is the main one. */
char *node_label(struct node *node);

/* The heading for a column of user time, which depends on whether the kernel's time is known. */
const char *time_title(const struct report *report);

/* A figure fills two cells, so this follows each column of figures. */
#define RANGE_COLUMN                                                                               \
	{                                                                                          \
		"Range", COLUMN_EXTRA                                                              \
	}
void grid_add_figure(struct grid *grid, const struct figure *figure);
void grid_add_styled_figure(struct grid *grid, enum style style, const struct figure *figure);

/* These fill the next cell of a grid. */
/* Shows the time as a share of what cpu_whole_name() names, or nothing for 0. */
void grid_add_time(struct grid *grid, const struct report *report, uint64_t ns);
void grid_add_kernel_time(struct grid *grid, const struct report *report, uint64_t kernel_ns);
void grid_add_node(struct grid *grid, struct node *node);
/* "function+0x1c" */
void grid_add_site(struct grid *grid, struct node *node, uint64_t address);

/* Says how many of `count` rows the limit hid, if any. */
void print_hidden_rows(const struct report *report, const struct terminal *terminal, size_t count);

/* How JSON refers to a function: its name, symbol, module and address. */
json_t *node_json(struct node *node);

/* An object with a key for each name. */
json_t *counters_json(const char *const *names, const uint64_t *values, size_t count);

/* The share of the sampled user time, or null if nothing was sampled. */
json_t *time_share_json(const struct report *report, uint64_t ns);

/* Adds user_cpu_share and kernel_cpu_share to the object, and returns it. */
json_t *with_cpu_shares(json_t *object, const struct report *report, uint64_t ns,
			uint64_t kernel_ns);
