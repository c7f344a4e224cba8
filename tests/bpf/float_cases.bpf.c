/* Runs a batch of floating-point operations in the kernel. */
#include "bpf/common.h"

#include "float_cases.h"

struct float_case cases[CASES_PER_BATCH];

static long run_one(__u64 index, void *context __attribute__((unused)))
{
	struct float_case *test = &AT(cases, index);

	test->result = run_case(test);
	return 0;
}

SEC("raw_tp")
int run_batch(void *context __attribute__((unused)))
{
	bpf_loop(CASES_PER_BATCH, run_one, NULL, 0);
	return 0;
}
