/* Pairs the functions of two builds in several passes, from the strictest to the loosest. */
#include "match/functions.h"

#include "base/text.h"
#include "binary/instruction.h"

/* Shorter functions often have the same code by chance, so that alone does not pair them. */
#define FEWEST_TELLING_INSTRUCTIONS 12

enum trait {
	SYMBOL = 1 << 0,
	/*
	 * The demangled name without a clone's suffix or Rust's hash, which change with any edit.
	 */
	SOURCE_NAME = 1 << 1,
	BARE_NAME = 1 << 2, /* Also without the types of its parameters. */
	BODY = 1 << 3,
};

static const struct {
	unsigned traits;
	enum ties ties;
} passes[] = {
	{SYMBOL, TIES_STAY_SINGLE},	   {SYMBOL | BODY, TIES_PAIR_IN_ORDER},
	{SYMBOL, TIES_PAIR_IN_ORDER},	   {SOURCE_NAME | BODY, TIES_PAIR_IN_ORDER},
	{SOURCE_NAME, TIES_PAIR_IN_ORDER}, {BARE_NAME | BODY, TIES_STAY_SINGLE},
	{BARE_NAME, TIES_STAY_SINGLE},	   {BODY, TIES_PAIR_IN_ORDER},
};

/* Hashes that are slow to compute. Each is 0 until it is needed. */
struct traits {
	uint64_t source_name, bare_name, body;
	unsigned instructions;
};

static void hash_names(const struct function *function, struct traits *traits)
{
	/* Rust's older names have dots of their own, in pairs and before the final E. */
	const char *rust_end =
		g_str_has_prefix(function->name, "_ZN") && strstr(function->name, "..")
			? strrchr(function->name, 'E')
			: NULL;
	const char *end = strchrnul(rust_end ?: function->name, '.');
	g_autofree char *symbol = g_strndup(function->name, end - function->name);
	g_autofree char *full = text_demangle(symbol), *bare = text_bare_name(symbol);

	traits->source_name = hash_text(full, strlen(full));
	traits->bare_name = hash_text(bare, strlen(bare));
}

static void hash_body(struct binary *binary, const struct function *function, struct traits *traits)
{
	g_autoptr(GArray) instructions = array_new(struct instruction);

	instructions_decode(binary, function, instructions);
	traits->body = 1;
	array_for_each(const struct instruction, instruction, instructions) {
		uint64_t exact = instruction_shape(binary, instruction->address).exact;

		if (exact) {
			traits->body = hash_mix(traits->body, exact);
			traits->instructions++;
		}
	}
}

static uint64_t key_of(struct binary *binary, const struct function *function, unsigned wanted,
		       struct traits *traits)
{
	uint64_t key = function->is_cold_part;

	if ((function->is_unnamed && wanted != BODY) || (function->is_plt_stub && wanted != SYMBOL))
		return 0;
	if (wanted & (SOURCE_NAME | BARE_NAME) && !traits->source_name)
		hash_names(function, traits);
	if (wanted & BODY && !traits->body)
		hash_body(binary, function, traits);
	if (wanted == BODY && traits->instructions < FEWEST_TELLING_INSTRUCTIONS)
		return 0;
	if (wanted & SYMBOL)
		key = hash_mix(key, hash_text(function->name, strlen(function->name)));
	key = hash_mix(key, wanted & SOURCE_NAME ? traits->source_name : 0);
	key = hash_mix(key, wanted & BARE_NAME ? traits->bare_name : 0);
	return hash_mix(key, wanted & BODY ? traits->body : 0);
}

static GArray *key_singles(const struct function_match *match, enum age age, unsigned wanted,
			   struct traits *traits)
{
	struct binary *binary = match->binaries[age];
	GArray *singles = array_new(struct keyed);

	array_for_each(const struct function, function, binary_functions(binary)) {
		uint32_t index = function_index(binary, function);

		if (match->partners[age][index] != NO_PARTNER)
			continue;

		struct keyed single = {key_of(binary, function, wanted, &traits[index]), index};
		g_array_append_val(singles, single);
	}
	return singles;
}

static void pair(uint32_t old, uint32_t new, void *data)
{
	struct function_match *match = data;

	match->partners[OLD][old] = new;
	match->partners[NEW][new] = old;
}

struct function_match *function_match_new(struct binary *old, struct binary *new)
{
	struct function_match *match = g_new(struct function_match, 1);
	unsigned old_count = binary_functions(old)->len, new_count = binary_functions(new)->len;
	g_autofree struct traits *old_traits = g_new0(struct traits, old_count + 1);
	g_autofree struct traits *new_traits = g_new0(struct traits, new_count + 1);

	*match = (struct function_match){{old, new},
					 {partners_new(old_count), partners_new(new_count)}};
	for (size_t i = 0; i < G_N_ELEMENTS(passes); i++) {
		g_autoptr(GArray) olds = key_singles(match, OLD, passes[i].traits, old_traits);
		g_autoptr(GArray) news = key_singles(match, NEW, passes[i].traits, new_traits);

		pair_by_key((GArray *[]){olds, news}, passes[i].ties, pair, match);
	}
	return match;
}

void function_match_free(struct function_match *match)
{
	g_free(match->partners[OLD]);
	g_free(match->partners[NEW]);
	g_free(match);
}

const struct function *function_partner(const struct function_match *match, enum age age,
					const struct function *function)
{
	uint32_t partner =
		function ? match->partners[age][function_index(match->binaries[age], function)]
			 : NO_PARTNER;

	return partner == NO_PARTNER ? NULL
				     : &g_array_index(binary_functions(match->binaries[!age]),
						      struct function, partner);
}

void function_match_add(struct function_match *match, const struct function *old,
			const struct function *new)
{
	pair(function_index(match->binaries[OLD], old), function_index(match->binaries[NEW], new),
	     match);
}
