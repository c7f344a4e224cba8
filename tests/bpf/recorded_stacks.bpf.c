/* Feeds a branch stack, shaped as hardware gives it, to the sampler's own counting code. */
#include "bpf/hardware_records.h"

struct hardware_stack stack;
long stack_bytes;
__u64 timed_ns, skidded_from;

SEC("raw_tp")
int count_stack(void *context __attribute__((unused)))
{
	deposit_time(timed_ns);
	count_hardware_stack(&stack, stack_bytes, 1ULL << SPACE_SERIAL_SHIFT, skidded_from);
	return 0;
}
