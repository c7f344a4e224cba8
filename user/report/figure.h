/* The estimator's figures as text and as JSON. Every count that people read is one of these. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "estimate/estimator.h"

#define JSON_SCHEMA_VERSION 1
/* Escaping all but ASCII keeps a target's text from steering the terminal. */
#define JSON_STYLE (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6))

/* With fewer branch records, it is not worth telling which way a branch or a call goes. */
#define FEWEST_FIRM_RECORDS 30

/* Returns the figure with `share` filled in, given the total of all such events. */
struct figure figure_among(struct figure figure, double whole);

/* The number to show, which for a lower bound is that bound and not the best guess. */
static inline uint64_t figure_number(const struct figure *figure)
{
	return figure->quality == QUALITY_AT_LEAST ? figure->low : figure->count;
}

static inline bool figure_is_unseen(const struct figure *figure)
{
	return figure->quality == QUALITY_SHARE && figure->count == 0;
}

/* Whether it rests on enough records or probe hits to draw a conclusion from. */
static inline bool figure_is_firm(const struct figure *figure)
{
	return (figure->records ?: figure->low) >= FEWEST_FIRM_RECORDS;
}

/* Orders the larger first, and what was not counted last. */
int figure_compare(const struct figure *a, const struct figure *b);

/* "1,234" if exact, else ">=1,234", "~1.23k", "4.5%", "unseen" or "-". */
struct short_text figure_text(const struct figure *figure);
/* "980-1.6k" for an estimate, and else "". */
struct short_text range_text(const struct figure *figure);
/* Formats a rate that comes from the figure, with the figure's "~" or ">=". */
struct short_text rate_text(const struct figure *figure, double rate);
struct short_text share_text(double share);

const char *quality_name(enum quality quality);
json_t *figure_json(const struct figure *figure);
json_t *range_json(struct range range);

/* JSON readers take 63 bits at most, so the count saturates there. */
json_t *count_json(uint64_t count);

/* Bytes that are not UTF-8 become U+FFFD. */
json_t *text_json(const char *text);
json_t *address_json(uint64_t address);
