/* A count together with how far it can be trusted. Every count that people read is one of these. */
#pragma once

#include <jansson.h>

#include "base/units.h"
#include "profile/profile.h"

#define JSON_SCHEMA_VERSION 1
/* Escaping all but ASCII keeps a target's text from steering the terminal. */
#define JSON_STYLE (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6))

/* From least to most certain. */
enum quality {
	QUALITY_NOT_COUNTED,
	QUALITY_SHARE, /* Sampled, with no scale that would turn it into a count. */
	QUALITY_ESTIMATED,
	QUALITY_AT_LEAST, /* Counted, but for part of the time only. */
	QUALITY_EXACT,
};

/* An estimate from fewer branch records than this is marked as rough. */
#define FEWEST_FIRM_RECORDS 30

struct figure {
	enum quality quality;
	uint64_t count;	  /* With QUALITY_SHARE, a sampled weight: good for comparing only. */
	double share;	  /* With QUALITY_SHARE, of all sampled events of its kind. */
	uint64_t records; /* The branch records behind it; 0 if it comes from probes. */
};

/* What probes and samples each saw of one event. The two are never added together. */
struct tally {
	uint64_t counted;
	uint64_t weight, records;
};

/* What turns a tally into a figure. */
struct basis {
	const struct profile *profile;
	const struct module *module;	       /* May be NULL. */
	const struct counted_function *probed; /* NULL if there was no probe. */
	bool is_exact;
	uint64_t total_weight; /* Of all sampled events of this kind. */
};

void tally_add(struct tally *sum, const struct tally *part);

/* Takes the better source. */
struct figure figure_from_tally(const struct tally *tally, const struct basis *basis);

/* Takes the samples, even if there are none. */
struct figure figure_from_samples(const struct tally *tally, const struct basis *basis);

/* Whether an exact_*_captures field of struct counted_function covers all of a module's time. */
bool covers_all_captures(uint64_t exact_captures, const struct module *module);

/* For how much of a module's running time the function had a probe. */
double probed_share(const struct profile *profile, const struct module *module,
		    const struct counted_function *probed);

/* Whether it rests on enough records or probe hits to draw a conclusion from. */
static inline bool figure_is_firm(const struct figure *figure)
{
	return (figure->records ?: figure->count) >= FEWEST_FIRM_RECORDS;
}

/* Orders the larger first, and what was not counted last. */
int figure_compare(const struct figure *a, const struct figure *b);

/* "1,234" if exact, else ">=1,234", "~1.23k", "~1.23k?", "4.5%" or "-". */
struct short_text figure_text(const struct figure *figure);
/* A rate that was worked out from the figure, with the same marks. */
struct short_text rate_text(const struct figure *figure, double rate);
struct short_text share_text(double share);

const char *quality_name(enum quality quality);
json_t *figure_json(const struct figure *figure);

/* JSON readers take 63 bits at most, so the count saturates there. */
json_t *count_json(uint64_t count);

/* Bytes that are not UTF-8 become U+FFFD. */
json_t *text_json(const char *text);
json_t *address_json(uint64_t address);

static inline double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static inline uint64_t saturating_round(double count)
{
	return count < 0x1p64 ? (uint64_t)(count + 0.5) : UINT64_MAX;
}
