#include "report/html/html.h"

#include <zlib.h>

#include "base/text.h"
#include "report/html/diff.h"
#include "report/html/parts.h"

/* One JSON tree of 100,000 functions would take hundreds of megabytes. */
#define ROWS_PER_PART 2048

/* scripts/make/page.mk tells the assembler where the files are. */
#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection");    \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_body, "body.html");
EMBED(page_style, "page.css");
EMBED(page_script, "page.js");

json_t *printable_json(const char *text)
{
	g_autofree char *printable = text_printable(text);

	return json_string_nocheck(printable);
}

json_t *marked_json(const struct figure *figure)
{
	struct short_text range = range_text(figure);

	return json_pack("[s, o, s, o, s*]", figure_text(figure).text, count_json(figure->count),
			 quality_name(figure->quality), count_json(figure->records),
			 *range.text ? range.text : NULL);
}

/* Base64 has no character that means anything in HTML, so a target's text needs no escaping. */
void page_add_part(GString *page, const char *name, json_t *value)
{
	g_autofree char *text =
		json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
	uLongf size = compressBound(strlen(text));
	g_autofree Bytef *packed = g_malloc(size);

	json_decref(value);
	if (compress(packed, &size, (Bytef *)text, strlen(text)) != Z_OK)
		g_error("out of memory");

	g_autofree char *encoded = g_base64_encode(packed, size);
	g_string_append_printf(page, "<script type=\"text/plain\" data-part=\"%s\">%s</script>\n",
			       name, encoded);
}

json_t *page_add_row(GString *page, const char *name, json_t *rows, json_t *row)
{
	json_array_append_new(rows, row);
	if (json_array_size(rows) < ROWS_PER_PART)
		return rows;
	page_add_part(page, name, rows);
	return json_array();
}

static char *policy_hash(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/*
 * The policy makes the browser refuse every request, and every script but ours. The notice comes
 * before all else, so that a file which is cut short anywhere still has it; see page/parts.js.
 */
static GString *page_begin(void)
{
	g_autofree char *script_hash = policy_hash(page_script);
	g_autofree char *style_hash = policy_hash(page_style);
	GString *page = g_string_new(NULL);

	g_string_printf(
		page,
		"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"img-src data:; script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>bpfprof</title>\n"
		"<p id=\"cut-short\" role=\"alert\">This file was cut short, so parts of the page "
		"are missing. Download or copy it again.</p>\n"
		"<style>%s</style>\n%s<script>%s</script>\n",
		script_hash, style_hash, page_style, page_body, page_script);
	return page;
}

static GString *page_end(GString *page)
{
	return g_string_append(page, "<i id=\"end\"></i></html>\n");
}

/* What the first view needs comes first, since the script does not wait for the rest. */
GString *report_html(const struct report *report, size_t most_functions)
{
	GString *page = page_begin();

	page_add_part(page, "summary", summary_part(report));
	page_add_functions(page, report);
	page_add_callees(page, report);
	page_add_part(page, "maps", maps_part(report));
	page_add_part(page, "flame", flame_part(report));
	page_add_code(page, report, most_functions);
	return page_end(page);
}

GString *diff_html(const struct diff *diff)
{
	GString *page = page_begin();

	page_add_diff(page, diff);
	return page_end(page);
}
