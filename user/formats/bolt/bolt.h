/* What BOLT's three formats share, and what `optimize` uses of them. */
#pragma once

#include "formats/format.h"

#define BOLT_NO_INFER_OPTION                                                                       \
	{                                                                                          \
		"no-infer", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &bolt_infers,             \
			"Leave at zero the code that no sample reached", NULL                      \
	}

extern gboolean bolt_infers;
extern const GOptionEntry bolt_options[];

/* Refuses, naming the cure, a flow from which no profile keyed by names can be made. */
bool bolt_require_names(const struct flow *flow, GError **error);

/* The same, for a flow that came to nothing: BOLT dies on an empty file. */
bool bolt_require_content(const struct flow *flow, const GString *out, GError **error);

/* The counts that BOLT is to see: measured and, unless --no-infer was given, completed. */
struct function_flow *bolt_counts(struct flow *flow, const struct function *function);

/* Appends BOLT's name for the function, with a backslash before each of `escaped`. */
void bolt_append_name(GString *out, const struct function *function, const char *escaped);

/* Whether BOLT knows the function by a name that its text formats can hold. */
bool bolt_can_name(const struct function *function);

/* BOLT reads signed numbers and adds them up. */
static inline uint64_t bolt_count(uint64_t count)
{
	return MIN(count, UINT64_C(1) << 52);
}

/* What one pass over a flow tells its visitor. A function is NULL outside the binary. */
struct bolt_branch {
	const struct function *from_function, *to_function;
	uint64_t from, to;
	uint64_t count, mispredicted;
	bool is_taken;
};

struct bolt_visitor {
	void (*branch)(const struct bolt_branch *branch, GString *out);
	void (*function)(const struct function_flow *counts, GString *out); /* May be NULL. */
};

/* Visits each edge and call, then the entries that no call explains. */
void bolt_visit(struct flow *flow, const struct bolt_visitor *visitor, GString *out);

/* One line of fdata. */
void bolt_append_fdata(const struct bolt_branch *branch, GString *out);

/* These two check nothing. */
void bolt_write_fdata(struct flow *flow, GString *out);
void bolt_write_pre_aggregated(struct flow *flow, GString *out);
