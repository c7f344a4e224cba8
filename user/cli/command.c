#include "cli/command.h"

#include <string.h>

static bool is_switch(const GOptionEntry *options, char letter)
{
	for (; options->long_name; options++) {
		if (options->short_name == letter)
			return options->arg == G_OPTION_ARG_NONE;
	}
	return false;
}

static const char *skip_switches(const GOptionEntry *options, const char *letters)
{
	while (*letters && is_switch(options, *letters))
		letters++;
	return letters;
}

/*
 * If the word names an option that takes a value, returns what follows the name, which may be "".
 * Otherwise returns NULL.
 */
static const char *attached_value(const GOptionEntry *options, const char *word)
{
	if (word[0] != '-')
		return NULL;

	const char *letter = skip_switches(options, word + 1);
	for (const GOptionEntry *option = options; option->long_name; option++) {
		if (option->arg == G_OPTION_ARG_NONE)
			continue;
		if (word[1] == '-' && strcmp(word + 2, option->long_name) == 0)
			return "";
		/* GLib reads "-ok FILE" as "-o FILE -k". */
		if (*letter && *letter == option->short_name)
			return *skip_switches(options, letter + 1) ? letter + 1 : "";
	}
	return NULL;
}

/* GLib accepts "-n 5" but not "-n5", so such words are split in two. */
static GStrv detach_values(const GOptionEntry *options, char **words)
{
	g_autoptr(GStrvBuilder) result = g_strv_builder_new();

	for (; options && *words && strcmp(*words, "--") != 0; words++) {
		const char *value = attached_value(options, *words);
		g_autofree char *name = g_strndup(*words, strlen(*words) - strlen(value ?: ""));

		g_strv_builder_add(result, name);
		if (value && (*value || words[1]))
			g_strv_builder_add(result, *value ? value : *++words);
	}
	g_strv_builder_addv(result, (const char **)words);
	return g_strv_builder_end(result);
}

static bool names_option(const GOptionEntry *options, const char *word, const GOptionEntry *option)
{
	if (g_str_has_prefix(word, "--"))
		return strcspn(word + 2, "=") == strlen(option->long_name) &&
		       g_str_has_prefix(word + 2, option->long_name);
	return word[0] == '-' && option->short_name &&
	       *skip_switches(options, word + 1) == option->short_name;
}

static bool keeps_one_value(const GOptionEntry *option)
{
	return option->arg != G_OPTION_ARG_NONE && option->arg != G_OPTION_ARG_FILENAME_ARRAY &&
	       option->arg != G_OPTION_ARG_STRING_ARRAY && option->arg != G_OPTION_ARG_CALLBACK;
}

/*
 * Refuses two different values for one option, of which GLib would silently keep the last. `words`
 * must have been through detach_values().
 */
static bool refuse_repeats(const GOptionEntry *options, char **words, GError **error)
{
	g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);

	for (; options && *words && strcmp(*words, "--") != 0; words++) {
		const char *word = *words, *equals = strchr(word, '=');
		const char *value = attached_value(options, word) && words[1] ? *++words
				    : equals				      ? equals + 1
									      : NULL;

		for (const GOptionEntry *option = options; value && option->long_name; option++) {
			if (!keeps_one_value(option) || !names_option(options, word, option))
				continue;

			const char *earlier = g_hash_table_lookup(values, option);
			if (earlier && strcmp(earlier, value) != 0)
				return fail_usage(
					error,
					"--%s is given as both '%s' and '%s', but takes one "
					"value; leave one out",
					option->long_name, earlier, value);
			g_hash_table_insert(values, (void *)option, (void *)value);
		}
	}
	return true;
}

GStrv command_parse(const struct command *command, const GOptionEntry *options, char **argv,
		    int fewest, int most, GError **error)
{
	g_autofree char *program = g_strconcat("bpfprof ", command->name, NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) arguments = detach_values(options, argv);
	g_auto(GStrv) operands = NULL;
	g_autoptr(GError) cause = NULL;
	const GOptionEntry rest[] = {
		{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL,
		 command->arguments},
		G_OPTION_ENTRY_NULL,
	};

	g_set_prgname(program);
	g_option_context_set_summary(context, command->summary);
	g_option_context_set_description(context, command->examples);
	if (options)
		g_option_context_add_main_entries(context, options, NULL);
	g_option_context_add_main_entries(context, rest, NULL);
	if (!refuse_repeats(options, arguments, error))
		return NULL;
	if (!g_option_context_parse_strv(context, &arguments, &cause)) {
		fail_usage(error, "%s; see '%s --help'", cause->message, program);
		return NULL;
	}

	int count = operands ? (int)g_strv_length(operands) : 0;
	if (count < fewest || count > most) {
		fail_usage(error, "too %s arguments; usage: %s [OPTIONS] %s",
			   count < fewest ? "few" : "many", program, command->arguments);
		return NULL;
	}
	return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}
