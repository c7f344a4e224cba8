/* Feeds a branch stack, shaped as hardware gives it, to the sampler's own counting code. */
#include "bpf/hardware_records.h"

struct hardware_stack stack;
long stack_bytes;

SEC("raw_tp")
int count_stack(void *context __attribute__((unused)))
{
	count_hardware_stack(&stack, stack_bytes, 0x1000, 1ULL << SPACE_SERIAL_SHIFT, 1600);
	return 0;
}
