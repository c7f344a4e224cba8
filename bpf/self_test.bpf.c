/* Counts the hardware's records of bpfprof's own thread, with the code that counts a target's. */
#include "hardware_records.h"

#define ANY_TIME_NS 1000000

SEC("perf_event")
int read_own_records(struct bpf_perf_event_data *context)
{
	struct hardware_stack *stack = own_hardware_stack();

	if (!stack)
		return 0;
	deposit_time(ANY_TIME_NS);
	count_hardware_stack(
		stack, bpf_read_branch_records(context, stack->entries, sizeof(stack->entries), 0),
		0, 0);
	return 0;
}
