#include "formats/bolt/branch_list.h"

/* Reads up to a space or the end of the line. A backslash protects the next character. */
static const char *take_word(const char **rest, GString *word)
{
	g_string_truncate(word, 0);
	for (; **rest && **rest != ' ' && **rest != '\n'; ++*rest) {
		*rest += (*rest)[0] == '\\' && (*rest)[1];
		g_string_append_c(word, **rest);
	}
	*rest += **rest == ' ';
	return word->str;
}

static const struct function *take_place(const char **rest, GString *word, GHashTable *names,
					 uint64_t *address)
{
	bool is_symbol = strcmp(take_word(rest, word), "0") != 0;
	const struct function *function = g_hash_table_lookup(names, take_word(rest, word));
	uint64_t offset = g_ascii_strtoull(take_word(rest, word), NULL, 16);

	if (!is_symbol || !function || offset >= function->size)
		return NULL;
	*address = function->address + offset;
	return function;
}

GArray *bolt_read_fdata(const GString *fdata, GHashTable *names)
{
	GArray *branches = array_new(struct bolt_branch);
	g_autoptr(GString) word = g_string_new(NULL);

	for (const char *rest = fdata->str; *rest; rest += *rest == '\n') {
		struct bolt_branch branch = {0};

		branch.from_function = take_place(&rest, word, names, &branch.from);
		branch.to_function = take_place(&rest, word, names, &branch.to);
		branch.mispredicted = g_ascii_strtoull(take_word(&rest, word), NULL, 10);
		branch.count = bolt_count(g_ascii_strtoull(take_word(&rest, word), NULL, 10));
		if (branch.count && (branch.from_function || branch.to_function))
			g_array_append_val(branches, branch);
		rest = strchrnul(rest, '\n');
	}
	return branches;
}
