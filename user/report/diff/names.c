#include "report/diff/names.h"

#include "base/text.h"

/* What compilers, BOLT and symbol versions append. The numbers differ from build to build. */
#define SUFFIXES                                                                                   \
	"(\\.(cold|warm|localalias|(cold|part|isra|constprop|lto_priv|llvm|__uniq|specialized|"    \
	"org)\\.[0-9]+)|@@?(?!PLT$)[^@]+)+$"
/* As in libz.so.1.2, libpython3.11.so.1.0 and librustc_driver-8f6e1c2a.so. */
#define LIBRARY_VERSION "(-[0-9a-f]{8,}|[-.]?[0-9][0-9.]*)?\\.so(\\.[0-9][^/]*)?$"

static char *replace(GRegex **compiled, const char *pattern, const char *text, const char *by)
{
	if (!*compiled)
		*compiled = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	return g_regex_replace_literal(*compiled, text, -1, 0, by, 0, NULL) ?: g_strdup(text);
}

char *lasting_name(struct node *node)
{
	static GRegex *suffixes;

	if (!node->symbol)
		return g_strdup(node_name(node));
	/* A name that is made from an address says nothing about another build. */
	if (node_has_flag(node, SYMBOL_UNNAMED))
		return g_strdup_printf("%s of build %.12s", node->symbol->name, node->module->id);

	g_autofree char *symbol = replace(&suffixes, SUFFIXES, node->symbol->name, "");
	return text_demangle(symbol);
}

char *lasting_module(const struct node *node)
{
	static GRegex *version;

	if (node->module && node->module->is_main)
		return NULL;
	if (node->module && module_is_generated(node->module))
		return g_strdup("generated code");
	return replace(&version, LIBRARY_VERSION, node_module_name(node), ".so");
}

char *lasting_key(const char *name, const char *module)
{
	return g_strconcat(module ?: "", "/", name, NULL);
}
