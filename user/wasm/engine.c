#include "wasm/engine.h"

#include "binary/sections.h"

#define LOAD_FLAG "--experimental-wasm-pgo-from-file"
#define KNOWN_NODES "Node 20, 22, 24 and 26"

/* Without these flags, those versions give none of the file's call counts to their inliner. */
#define INLINE_20 " --wasm-speculative-inlining"
#define INLINE_22 " --experimental-wasm-inlining"
/* Node 26 also aborts on valid feedback after WebAssembly.compile(), unless deoptimizing is off. */
#define INLINE_26 " --wasm-inlining-ignore-call-counts --no-wasm-deopt"

#define EARLY_LAYOUT                                                                               \
	.metadata = 16, .size = 24, .relocations_size = 28, .positions_size = 32,                  \
	.inlinings_size = 36, .traps_size = 40, .function = 44
#define LATE_LAYOUT                                                                                \
	.metadata = 24, .size = 32, .relocations_size = 36, .positions_size = 40,                  \
	.inlinings_size = 44, .traps_size = 52, .function = 56

static const struct engine engines[] = {
	{
		.node = 20,
		.v8 = {11, 3},
		.code = {EARLY_LAYOUT, .flags = 80, .kind_bits = 2, .bytes_per_inlining = 12},
		.packs_jump_slots = true,
		.has_draft_gc = true,
		.ignores_async = true,
		.flags = LOAD_FLAG INLINE_20,
	},
	{
		.node = 22,
		.v8 = {12, 4},
		.code = {EARLY_LAYOUT, .flags = 80, .kind_bits = 2, .bytes_per_inlining = 13},
		.packs_jump_slots = true,
		.flags = LOAD_FLAG INLINE_22,
	},
	{
		.node = 24,
		.v8 = {13, 6},
		.code = {LATE_LAYOUT, .flags = 96, .kind_bits = 2, .bytes_per_inlining = 13},
		.flags = LOAD_FLAG,
	},
	{
		.node = 26,
		.v8 = {14, 6},
		.code = {LATE_LAYOUT, .flags = 120, .kind_bits = 3, .bytes_per_inlining = 13,
			 .has_position_flags = true},
		.has_rapidhash = true,
		.profiles_call_indirect = true,
		.ignores_call_counts = true,
		.flags = LOAD_FLAG INLINE_26,
	},
};

static bool read_exported_number(struct binary *binary, const char *name, uint32_t *number)
{
	Elf *elf = binary_elf(binary);
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(section_of_type(elf, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		if (symbol.st_size != sizeof(*number) ||
		    g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) != 0)
			continue;

		const uint8_t *bytes = binary_bytes(binary, symbol.st_value, sizeof(*number));
		if (bytes)
			memcpy(number, bytes, sizeof(*number));
		return bytes;
	}
	return false;
}

bool v8_version_of(struct binary *binary, struct v8_version *version)
{
	return read_exported_number(binary, "_ZN2v88internal7Version6major_E", &version->major) &&
	       read_exported_number(binary, "_ZN2v88internal7Version6minor_E", &version->minor);
}

const struct engine *engine_of_v8(struct v8_version version, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
		if (engines[i].v8.major == version.major && engines[i].v8.minor == version.minor)
			return &engines[i];
	}
	return fail_null(error,
			 "V8 %u.%u is an unknown version, and a wrong guess would crash node; "
			 "use one of " KNOWN_NODES,
			 version.major, version.minor);
}

const struct engine *engine_of_node(const char *version, GError **error)
{
	uint64_t node = 0;

	if (g_regex_match_simple("^\\s*v?\\d+(\\.\\d+){0,2}\\s*$", version, G_REGEX_CASELESS, 0))
		node = g_ascii_strtoull(strpbrk(version, G_CSET_DIGITS), NULL, 10);
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
		if (engines[i].node == node)
			return &engines[i];
	}
	fail_usage(error,
		   "Node '%s' is an unknown version, and a wrong guess would crash it; "
		   "--node-version knows " KNOWN_NODES,
		   version);
	return NULL;
}
