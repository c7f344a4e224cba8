#include "base/byte_cursor.h"
#include "formats/reader.h"
#include "formats/wasm/file_name.h"
#include "formats/wasm/layout.h"

#define WASM_PROFILE_SIZE_LIMIT (64 << 20)

/* If `out` is NULL, the functions in this file only validate. */
#define print(out, ...) ((out) ? g_string_append_printf(out, __VA_ARGS__) : (void)0)

static uint32_t take_unsigned(struct byte_cursor *file)
{
	return byte_cursor_leb128(file, false);
}

static int32_t take_signed(struct byte_cursor *file)
{
	return byte_cursor_leb128(file, true);
}

static bool show_cases(struct byte_cursor *file, GString *out, GError **error)
{
	int32_t count = take_signed(file);

	if (count < 0 || count > MAX_CASES)
		return fail(error, "a slot has %d cases", count);
	print(out, "Cases: [");
	for (int32_t i = 0; i < count; i++) {
		int32_t callee = take_signed(file), calls = take_signed(file);

		print(out, "%s { Callee: %d, Count: %d }", i ? "," : "", callee, calls);
	}
	print(out, " ]");
	return true;
}

static void show_target(uint32_t target, GString *out)
{
	if (target == TARGET_CALL_REF || target == TARGET_CALL_INDIRECT)
		print(out, "Target: %s, ",
		      target == TARGET_CALL_REF ? "call_ref" : "call_indirect");
	else
		print(out, "Target: %u, ", target);
}

static bool show_slots(struct byte_cursor *file, GString *out, GError **error)
{
	uint32_t count = take_unsigned(file);
	struct byte_cursor cases = *file;

	for (uint32_t i = 0; i < count && !file->overrun; i++) {
		if (!show_cases(file, NULL, error))
			return false;
	}
	if (take_unsigned(file) != count && !file->overrun)
		return fail(error, "a function has more slots than targets, or fewer");
	print(out, "    Slots:%s\n", count ? "" : " [ ]");
	for (uint32_t i = 0; i < count && !file->overrun; i++) {
		print(out, "      - { ");
		show_target(take_unsigned(file), out);
		show_cases(&cases, out, NULL);
		print(out, " }\n");
	}
	return true;
}

static void show_tier(struct byte_cursor tiers, const char *key, enum tier_byte bit, GString *out)
{
	const char *separator = "";

	print(out, "%s: [", key);
	for (size_t i = 0; i < tiers.size; i++) {
		if (tiers.data[i] & bit) {
			print(out, "%s %zu", separator, i);
			separator = ",";
		}
	}
	print(out, " ]\n");
}

static bool show(const uint8_t *data, size_t size, GString *out, GError **error)
{
	struct byte_cursor file = {.data = data, .size = size};
	uint32_t count = take_unsigned(&file);
	int64_t previous = -1;

	if (size > WASM_PROFILE_SIZE_LIMIT)
		return fail(error, "it is larger than the limit of %d MiB",
			    WASM_PROFILE_SIZE_LIMIT >> 20);
	print(out, "Feedback:%s\n", count ? "" : " [ ]");
	for (uint32_t i = 0; i < count && !file.overrun; i++) {
		uint32_t function = take_unsigned(&file);

		if (function <= previous && !file.overrun)
			return fail(error, "function %u is repeated or out of order", function);
		previous = function;
		print(out, "  - Function: %u\n", function);
		if (!show_slots(&file, out, error))
			return false;
	}

	struct byte_cursor tiers = byte_cursor_slice(&file, byte_cursor_left(&file));
	if (tiers.overrun || tiers.size < count)
		return fail(error, "it is cut off");
	for (size_t i = 0; i < tiers.size; i++) {
		if (tiers.data[i] > TIER_BYTE_BOTH)
			return fail(error, "it has a tier byte of %u", tiers.data[i]);
	}
	print(out, "DeclaredFunctions: %zu\n", (size_t)tiers.size);
	print(out,
	      "# Counted from the first declared function: add the number of imported ones.\n");
	show_tier(tiers, "Executed", TIER_BYTE_RAN, out);
	show_tier(tiers, "TieredUp", TIER_BYTE_OPTIMIZED, out);
	return true;
}

/*
 * The format has no magic number, so a file is recognized by parsing all of it. A file of one
 * repeated byte, such as zeros, could parse by chance.
 */
static bool recognizes(const uint8_t *data, size_t size)
{
	return show(data, size, NULL, NULL) && size > 1 && memcmp(data, data + 1, size - 1) != 0;
}

const struct reader v8_wasm_reader = {
	.name = "a V8 WebAssembly profile",
	.file_prefix = WASM_PROFILE_PREFIX,
	.recognizes = recognizes,
	.show = show,
};
