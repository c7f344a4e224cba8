/* What an S3 server answers: a listing, whose keys are then read as windows, or an error. */
#include "fuzz.h"
#include "service/s3/s3_xml.h"
#include "service/window_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	owned(s3_page) page = s3_parse_page((const char *)data, size);
	g_autofree char *code = s3_parse_error_code((const char *)data, size);

	g_assert(!code || g_str_is_ascii(code));
	if (!page)
		return 0;
	g_assert(page->keys->len == page->sizes->len);
	pointers_for_each(const char, key, page->keys) {
		struct window_file *window = window_file_parse(key);

		if (window)
			window_file_free(window);
	}
	return 0;
}
