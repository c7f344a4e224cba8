/* Other bytes in V8's heap can look like its record of a jump table. The numbers are Node 24's. */
#include "unit.h"
#include "wasm/jump_table.h"

#define TABLE 0x3d2a8e21f000
#define FAR_TABLE (TABLE + 64)
#define LAZY_TABLE (FAR_TABLE + 2112)
#define OWNER 0x7f4e9c014ee0
#define STRAY 0x559128d936a0

static const struct code real = {TABLE, OWNER, .size = 64, .function = NO_FUNCTION};
static const struct code real_far = {FAR_TABLE, OWNER, .size = 2112, .function = NO_FUNCTION};
static const struct code stray = {TABLE, STRAY, .size = 33, .function = NO_FUNCTION};
static const struct code stray_far = {FAR_TABLE, STRAY, .size = 113, .function = NO_FUNCTION};

static uint64_t owner_among(const struct code *found, size_t count)
{
	const struct jump_table table = {TABLE, FAR_TABLE, LAZY_TABLE, .functions = 8};
	g_autoptr(GArray) codes = array_new(struct code);

	g_array_append_vals(codes, found, count);
	return jump_table_owner(&table, codes);
}

static void the_real_owner_wins_in_either_order(void **state G_GNUC_UNUSED)
{
	const struct code real_first[] = {real, stray, real_far, stray_far};
	const struct code stray_first[] = {stray, real, stray_far, real_far};

	assert_int_equal(owner_among(real_first, G_N_ELEMENTS(real_first)), OWNER);
	assert_int_equal(owner_among(stray_first, G_N_ELEMENTS(stray_first)), OWNER);
}

static void stray_bytes_alone_give_no_owner(void **state G_GNUC_UNUSED)
{
	const struct code found[] = {stray, stray_far, real_far};

	assert_int_equal(owner_among(found, G_N_ELEMENTS(found)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_real_owner_wins_in_either_order),
		cmocka_unit_test(stray_bytes_alone_give_no_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
