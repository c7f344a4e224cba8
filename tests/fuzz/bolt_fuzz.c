/* Preparing a file for BOLT, and carrying counts from it to another. */
#include "formats/bolt/bolt.h"
#include "formats/bolt/carry.h"
#include "formats/bolt/debug_info.h"
#include "formats/bolt/switches.h"
#include "fuzz.h"

static void prepare_for_bolt(struct binary *binary)
{
	g_autoptr(GArray) repairs = bolt_find_switch_repairs(binary);
	owned(file_image) copy = bolt_decompress_sections(binary, NULL);

	if (copy) {
		bolt_repair_switches(copy, repairs);
		file_image_finish(copy);
	}
}

/* The input is treated as an old build of the previous input. */
static void carry_entries(struct binary *old, struct binary *new)
{
	g_autoptr(GString) fdata = g_string_new(NULL);
	struct carried_shares shares;

	array_for_each(const struct function, function, binary_functions(old))
		bolt_append_fdata(
			&(struct bolt_branch){NULL, function, 0, function->address, 100, 0, true},
			fdata);

	g_autoptr(GString) carried = bolt_carry(fdata, true, old, new, &shares, NULL);
	g_assert(shares.unchanged + shares.changed < 1.001);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct binary *previous;
	struct binary *binary = binary_of_bytes(data, size);

	if (!binary)
		return 0;
	prepare_for_bolt(binary);
	carry_entries(binary, previous ?: binary);
	binary_cleanup(&previous);
	previous = binary;
	return 0;
}
