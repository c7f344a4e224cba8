#include "service/s3/s3_xml.h"

#include <string.h>

#include "base/array.h"

#define LONGEST_ERROR_CODE 64

struct document {
	GString *text; /* Of the element being read. */
	struct s3_page *page;
	char *key; /* With `size`, of the object being read. */
	uint64_t size;
	const char *wanted; /* A path, whose text becomes `found`. */
	char *found;
	bool is_listing, is_truncated;
};

static void on_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
		     const char **attributes G_GNUC_UNUSED, const char **values G_GNUC_UNUSED,
		     void *data, GError **error G_GNUC_UNUSED)
{
	g_string_truncate(((struct document *)data)->text, 0);
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, size_t length,
		    void *data, GError **error G_GNUC_UNUSED)
{
	g_string_append_len(((struct document *)data)->text, text, length);
}

static void add_object(struct document *document)
{
	g_ptr_array_add(document->page->keys, g_steal_pointer(&document->key));
	g_array_append_val(document->page->sizes, document->size);
	document->size = 0;
}

static void on_end(GMarkupParseContext *context, const char *name, void *data,
		   GError **error G_GNUC_UNUSED)
{
	struct document *document = data;
	const GSList *above = g_markup_parse_context_get_element_stack(context)->next;
	g_autofree char *path = g_strconcat(above ? above->data : "", "/", name, NULL);
	const char *text = document->text->str;

	if (strcmp(path, "/ListBucketResult") == 0)
		document->is_listing = true;
	else if (strcmp(path, "Contents/Key") == 0 && !document->key)
		document->key = g_strdup(text);
	else if (strcmp(path, "Contents/Size") == 0)
		document->size = g_ascii_strtoull(text, NULL, 10);
	else if (strcmp(path, "ListBucketResult/Contents") == 0 && document->key)
		add_object(document);
	else if (strcmp(path, "ListBucketResult/IsTruncated") == 0)
		document->is_truncated = strcmp(text, "true") == 0;
	else if (strcmp(path, "ListBucketResult/NextContinuationToken") == 0 && *text &&
		 !document->page->next_token)
		document->page->next_token = g_strdup(text);
	else if (strcmp(path, document->wanted) == 0 && !document->found)
		document->found = g_strdup(text);
}

static bool parse(const char *xml, size_t size, const char *wanted, struct document *document)
{
	static const GMarkupParser parser = {on_start, on_end, on_text, NULL, NULL};
	g_autoptr(GMarkupParseContext) context =
		g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, document, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	*document = (struct document){
		.text = text, .wanted = wanted, .page = g_new0(struct s3_page, 1)};
	document->page->keys = g_ptr_array_new_with_free_func(g_free);
	document->page->sizes = array_new(uint64_t);

	bool ok = g_markup_parse_context_parse(context, xml, size, NULL) &&
		  g_markup_parse_context_end_parse(context, NULL);
	g_free(document->key);
	return ok;
}

struct s3_page *s3_parse_page(const char *xml, size_t size)
{
	struct document document;
	bool ok = parse(xml, size, "", &document);
	owned(s3_page) page = document.page;

	if (!document.is_truncated)
		g_clear_pointer(&page->next_token, g_free);
	/*
	 * A truncated page without a continuation token is refused, since the rest of the listing
	 * would be silently lost.
	 */
	if (!ok || !document.is_listing || (document.is_truncated && !page->next_token))
		return NULL;
	return g_steal_pointer(&page);
}

char *s3_parse_text(const char *xml, size_t size, const char *path)
{
	struct document document;

	parse(xml, size, path, &document);
	s3_page_free(document.page);
	return document.found ? g_strstrip(document.found) : NULL;
}

char *s3_parse_error_code(const char *xml, size_t size)
{
	g_autofree char *code = s3_parse_text(xml, size, "Error/Code");

	if (!code || strlen(code) > LONGEST_ERROR_CODE ||
	    code[strspn(code, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)])
		return NULL;
	return g_steal_pointer(&code);
}

void s3_page_free(struct s3_page *page)
{
	g_ptr_array_unref(page->keys);
	g_array_unref(page->sizes);
	g_free(page->next_token);
	g_free(page);
}
