#include "formats/llvm_names.h"

#include <glib.h>
#include <string.h>

size_t llvm_name_length(const char *symbol)
{
	static const char unique[] = ".__uniq.";
	size_t length = strcspn(symbol, ".");

	/* This suffix tells statics apart, and stays. */
	if (g_str_has_prefix(symbol + length, unique))
		return length + strlen(unique) + strcspn(symbol + length + strlen(unique), ".");

	/* Other dots can be part of a name, as in Rust's and in OpenMP's. */
	static const char *const suffixes[] = {".llvm.",     ".part.",	  ".isra.", ".constprop.",
					       ".lto_priv.", ".memprof.", ".cold"};
	length = strlen(symbol);
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		const char *suffix = g_strstr_len(symbol, length, suffixes[i]);

		if (suffix)
			length = suffix - symbol;
	}
	return length;
}

uint64_t llvm_guid(const char *identifier)
{
	g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
	uint64_t digest[2];
	size_t size = sizeof(digest);

	g_checksum_update(md5, (const uint8_t *)identifier, -1);
	g_checksum_get_digest(md5, (uint8_t *)digest, &size);
	return GUINT64_FROM_LE(digest[0]);
}
