#include "formats/llvm_names.h"

#include <glib.h>
#include <string.h>

#define UNIQUE_SUFFIX ".__uniq."

size_t llvm_name_length(const char *symbol)
{
	size_t length = strcspn(symbol, ".");

	/* This suffix tells statics apart, and stays. */
	if (g_str_has_prefix(symbol + length, UNIQUE_SUFFIX))
		return length + strlen(UNIQUE_SUFFIX) +
		       strcspn(symbol + length + strlen(UNIQUE_SUFFIX), ".");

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

/* Where the suffix starts, or NULL. Others may follow it, as in "f.resume.llvm.7". */
static const char *coroutine_suffix(const char *symbol)
{
	static const char *const suffixes[] = {".resume", ".destroy", ".cleanup", ".noalloc"};
	const char *dot = strchr(symbol, '.');

	if (dot && g_str_has_prefix(dot, UNIQUE_SUFFIX))
		dot = strchr(dot + strlen(UNIQUE_SUFFIX), '.');
	for (size_t i = 0; dot && i < G_N_ELEMENTS(suffixes); i++) {
		if (g_str_has_prefix(dot, suffixes[i]) && strchr(".", dot[strlen(suffixes[i])]))
			return dot;
	}
	return NULL;
}

size_t llvm_unsplit_name_length(const char *symbol)
{
	const char *suffix = coroutine_suffix(symbol);

	return suffix ? (size_t)(suffix - symbol) : llvm_name_length(symbol);
}

bool llvm_is_coroutine_part(const char *symbol)
{
	const char *suffix = coroutine_suffix(symbol);

	/* That one is the start of the coroutine again, for a caller that has room for its frame.
	 */
	return suffix && !g_str_has_prefix(suffix, ".noalloc");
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
