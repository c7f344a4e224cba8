/* What BOLT's three formats share, and what `optimize` uses of them. */
#pragma once

#include "formats/format.h"

/* Only the YAML format has flags for the members after the first. */
struct bolt_settings {
	gboolean skips_inference;
	gboolean wants_hashes, wants_pseudo_probes;
	char *tool_path;
	int version;
};

#define BOLT_NO_INFER_FLAG                                                                         \
	{                                                                                          \
		"no-infer", FLAG_SWITCH, offsetof(struct bolt_settings, skips_inference),          \
			"Leave at zero the code that no sample reached", NULL                      \
	}

extern const struct format_flag bolt_format_flags[];

/* Refuses, naming the cure, a flow from which no profile keyed by names can be made. */
bool bolt_require_names(const struct flow *flow, GError **error);

/* Refuses an export that came out empty, since BOLT dies on an empty file. */
bool bolt_require_content(const struct flow *flow, const GString *out, GError **error);

/* The counts that BOLT is to see: measured and, if `infers` is set, completed. */
struct function_flow *bolt_counts(struct flow *flow, const struct function *function, bool infers);

/* Appends BOLT's name for the function, with a backslash before each of `escaped`. */
void bolt_append_name(GString *out, const struct function *function, const char *escaped);

/* Whether BOLT knows the function by a name that its text formats can hold. */
bool bolt_can_name(const struct function *function);

/* Limits a count, as BOLT reads signed numbers and adds them up. */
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
void bolt_visit(struct flow *flow, bool infers, const struct bolt_visitor *visitor, GString *out);

/* One line of fdata. */
void bolt_append_fdata(const struct bolt_branch *branch, GString *out);

/* These two write without checking first that the flow is fit for BOLT. */
void bolt_write_fdata(struct flow *flow, bool infers, GString *out);
void bolt_write_pre_aggregated(struct flow *flow, bool infers, GString *out);
