#include "collect/heap/allocators.h"

#define NONE OPERAND_NO_REGISTER
#define FIRST_ARGUMENT 0
#define SECOND_ARGUMENT 1
#define THIRD_ARGUMENT 2

static const struct {
	const char *names;
	struct allocator_arguments arguments;
} kinds[] = {
	{"^(malloc|mallocx|valloc|pvalloc)$|^_Zn[wa]m", {NONE, FIRST_ARGUMENT, NONE, NONE}},
	{"^calloc$", {NONE, SECOND_ARGUMENT, FIRST_ARGUMENT, NONE}},
	{"^(realloc|rallocx)$", {FIRST_ARGUMENT, SECOND_ARGUMENT, NONE, NONE}},
	{"^reallocarray$", {FIRST_ARGUMENT, THIRD_ARGUMENT, SECOND_ARGUMENT, NONE}},
	{"^(memalign|aligned_alloc)$", {NONE, SECOND_ARGUMENT, NONE, NONE}},
	{"^posix_memalign$", {NONE, THIRD_ARGUMENT, NONE, FIRST_ARGUMENT}},
	{"^(c?free|free_sized|free_aligned_sized|s?dallocx)$|^_Zd[la]Pv",
	 {FIRST_ARGUMENT, NONE, NONE, NONE}},
};

/*
 * Strips the prefix of glibc's aliases, or of a jemalloc or tcmalloc that was built to coexist with
 * glibc's malloc.
 */
static const char *without_prefix(const char *symbol)
{
	static const char *const prefixes[] = {"__libc_", "je_", "_rjem_", "tc_"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(symbol, prefixes[i]))
			return symbol + strlen(prefixes[i]);
	}
	return symbol;
}

const struct allocator_arguments *allocator_named(const char *symbol)
{
	static GRegex *patterns[G_N_ELEMENTS(kinds)];

	/* Placement new and delete do nothing. */
	if (g_str_has_prefix(symbol, "_Z") &&
	    g_str_has_suffix(symbol, symbol[2] == 'n' ? "mPv" : "PvS_"))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		patterns[i] = patterns[i]
				      ?: g_regex_new(kinds[i].names, G_REGEX_RAW | G_REGEX_OPTIMIZE,
						     0, NULL);
		if (g_regex_match(patterns[i], without_prefix(symbol), 0, NULL))
			return &kinds[i].arguments;
	}
	return NULL;
}

static void look_for_malloc(const char *name, const struct function *function G_GNUC_UNUSED,
			    void *is_found)
{
	*(bool *)is_found |= strcmp(without_prefix(name), "malloc") == 0;
}

bool defines_malloc(struct binary *binary)
{
	bool is_found = false;

	binary_visit_names(binary, look_for_malloc, &is_found);
	return is_found;
}
