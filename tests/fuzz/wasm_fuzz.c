/* A module, whose export must then be a sound file; and the same bytes as a profile of V8's. */
#include "formats/reader.h"
#include "formats/wasm/file_name.h"
#include "formats/wasm/write.h"
#include "fuzz.h"

static bool shows(const void *data, size_t size)
{
	g_autoptr(GString) yaml = g_string_new(NULL);

	return v8_wasm_reader.show(data, size, yaml, NULL);
}

static void export_as_optimized(const struct wasm_module *file, const char *node)
{
	owned(profile) profile = profile_new();
	owned(estimator) estimator = estimator_new(profile);
	const struct wasm_export export = {profile, estimator,
					   profile_add_module(profile, "wasm-1", "fuzzed"), file,
					   engine_of_node(node, NULL)};
	g_autoptr(GString) out = g_string_new(NULL);

	for (uint32_t i = 0; i < file->functions->len; i++)
		table_add(&profile->wasm_tiers,
			  &(struct wasm_tier){wasm_location(1, file->imports + i, 0),
					      .optimized = 1});
	g_assert(wasm_write_profile(&export, out).ran == file->functions->len);
	g_assert(shows(out->str, out->len));
	g_free(wasm_profile_name(file->bytes, export.engine));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
	owned(wasm_module) file = wasm_module_parse(bytes, NULL);

	shows(data, size);
	if (file) {
		export_as_optimized(file, "20");
		export_as_optimized(file, "26");
	}
	return 0;
}
