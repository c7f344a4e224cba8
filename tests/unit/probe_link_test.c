/* The kernel fails a whole link for one offset that it refuses. */
#include "collect/probes/costs.h"
#include "target/mappings.h"

#include "unit.h"

__asm__(".text\ndummy_refused: lock incq (%rdi); ret\n");
void dummy_refused(void);

TEST(a_refused_offset_does_not_fail_the_rest)
{
	void (*const places[])(void) = {dummy_emulated, dummy_refused, dummy_stepped};
	owned(image) generated = NULL;
	g_autoptr(GArray) mappings = mappings_read(getpid(), &generated);
	const struct mapping *own = mappings_find(mappings, (uintptr_t)places[0]);
	uint64_t offsets[3], cookies[3] = {0};
	bool refused[3] = {false};

	if (geteuid() != 0 && !g_getenv("CI")) {
		print_message("needs root\n");
		skip();
	}
	for (int i = 0; i < 3; i++)
		assert_true(binary_address_to_offset(
			own->image->binary, (uintptr_t)places[i] - own->bias, &offsets[i]));

	owned_fd program =
		kernel_load_empty_program(probe_links_are_multi() ? ATTACH_UPROBE_MULTI : 0);
	struct probe_link *link = probe_link_new(
		&(struct uprobe_request){program, "/proc/self/exe", getpid(), offsets, cookies, 3},
		NULL, refused, NULL);
	assert_non_null(link);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(refused[i], i == 1);
		assert_int_equal(*(volatile uint8_t *)places[i] == 0xcc, i != 1);
	}
	probe_link_free(link);
	probe_links_wait();
	assert_int_not_equal(*(volatile uint8_t *)places[0], 0xcc);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_refused_offset_does_not_fail_the_rest)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
