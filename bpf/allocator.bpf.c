/*
 * The program behind the uprobes in malloc, free and the like. Whether to sample a call is decided
 * at its entry. Its result is read at the last branch before it returns, since a uretprobe would
 * rewrite the target's stack.
 */
#include "allocator_site.h"
#include "breaker.h"
#include "hidden_bytes.h"
#include "probed_instruction.h"
#include "stack_buffer.h"

const volatile __u64 sampling_interval;
const volatile bool is_budgeted;

struct heap_burst burst;

struct allocator_site sites[MAX_ALLOCATOR_SITES];

/* Every call writes here, so it is per CPU: a shared counter would make the CPUs wait. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct allocator_statistics);
} statistics SEC(".maps");

/* A sampled call that has not yet returned. */
struct pending_call {
	__u64 slot; /* The stack pointer at its entry; 0 if no call is pending. */
	__u64 size, result_pointer;
	__u32 site, burst;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct pending_call);
} pending_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SAMPLED_BLOCKS);
	__type(key, struct block_key);
	__type(value, __u8);
} sampled_blocks SEC(".maps");

static __always_inline __u64 argument(const struct pt_regs *regs, __u8 number)
{
	return operand_address(regs, &(struct probe_operand){.base = number});
}

static __always_inline struct pending_call *pending_call(__u64 flags)
{
	struct pending_call *call =
		bpf_task_storage_get(&pending_calls, bpf_get_current_task_btf(), NULL, flags);

	/* A call that was pending when an earlier burst ended has since returned unseen. */
	if (call && call->burst != burst.number)
		*call = (struct pending_call){.burst = burst.number};
	return call;
}

static __always_inline struct stack_event block_event(enum stack_event_kind kind, __u64 space,
						      __u64 block)
{
	return (struct stack_event){.kind = kind,
				    .cpu = bpf_get_smp_processor_id(),
				    .space = space,
				    .time_ns = bpf_ktime_get_ns(),
				    .block = block};
}

static __always_inline void see_free(__u64 space, __u64 block)
{
	const struct block_key key = {space_program(space), block};

	/* Look before deleting: a look-up takes no lock, and few blocks are sampled ones. */
	if (!block || !bpf_map_lookup_elem(&sampled_blocks, &key))
		return;
	bpf_map_delete_elem(&sampled_blocks, &key);

	struct stack_event event = block_event(EVENT_FREE, space, block);
	send_event(&event, sizeof(event));
}

static __always_inline bool find_frame(struct cursor *cursor, struct tracked_process *process,
				       const struct pt_regs *regs)
{
	watch_code_size(process, bpf_get_current_task_btf()->mm->exec_vm);
	cursor_start(cursor, use_space(process), regs);
	cursor_examine(cursor);
	return cursor->rule.kind != FRAME_UNKNOWN;
}

/* Every byte has the same chance, so a block is sampled with probability size / interval. */
static __always_inline bool is_sampled(__u64 size)
{
	return size >= sampling_interval ||
	       bpf_get_prandom_u32() * sampling_interval >> 32 < (size ?: 1);
}

/* If one allocator calls or jumps to another, the inner one replaces the pending call. */
static __always_inline void see_allocation(struct tracked_process *process,
					   const struct pt_regs *regs,
					   const struct allocator_arguments *arguments, __u32 site)
{
	__u64 size = argument(regs, arguments->size);

	if (arguments->count != OPERAND_NO_REGISTER)
		size *= argument(regs, arguments->count);

	bool is_wanted = burst.phase == BURST_SAMPLING && is_sampled(size);
	struct pending_call *call = pending_call(is_wanted ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
	struct cursor cursor;
	if (!is_wanted && !(call && call->slot))
		return;
	if (!call || !find_frame(&cursor, process, regs)) {
		lose_event(EVENT_ALLOCATION);
		return;
	}
	/* The pending call's frame is gone, so it returned by a path that has no probe. */
	if (call->slot &&
	    (cursor.slot > call->slot || (cursor.slot == call->slot && call->site == site)))
		lose_event(EVENT_ALLOCATION);
	*call = (struct pending_call){is_wanted ? cursor.slot : 0, size,
				      argument(regs, arguments->result_pointer), site,
				      burst.number};
}

static __always_inline void see_result(struct tracked_process *process, const struct pt_regs *regs,
				       const struct probe_operand *result)
{
	struct pending_call *call = pending_call(0);
	struct cursor cursor;

	if (!call || !call->slot || !find_frame(&cursor, process, regs) ||
	    cursor.slot != call->slot)
		return;
	call->slot = 0;

	__u64 block = operand_address(regs, result);
	if (result->is_memory)
		block = peek(plain_address(block));
	if (call->result_pointer)
		block = (__u32)block == 0 ? peek(plain_address(call->result_pointer)) : 0;
	block = plain_address(block);
	if (!block)
		return;

	const struct block_key key = {space_program(process->space), block};
	struct stack_event event = block_event(EVENT_ALLOCATION, process->space, block);
	event.size = call->size;
	if (bpf_map_update_elem(&sampled_blocks, &key, &(__u8){0}, BPF_ANY) != 0)
		lose_event(EVENT_ALLOCATION);
	else if (!send_stack(&event, &cursor))
		bpf_map_delete_elem(&sampled_blocks, &key);
}

/*
 * Charges the circuit breaker. Near its limit sampling stops, so that the rest of the allowance can
 * go to seeing the sampled blocks freed.
 */
static __always_inline void watch_cost(__u64 space)
{
	__u64 left_ns = charge_breaker();

	if (left_ns == 0) {
		burst.phase = BURST_OVER;
		notify(NOTICE_HEAP_PHASE, space);
	} else if (left_ns < burst.tail_ns &&
		   __sync_val_compare_and_swap(&burst.phase, BURST_SAMPLING, BURST_WATCHING) ==
			   BURST_SAMPLING) {
		notify(NOTICE_HEAP_PHASE, space);
	}
}

SEC("uprobe")
int on_allocator(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	__u32 index = cookie_site(cookie) % MAX_ALLOCATOR_SITES;
	const struct allocator_site *site = &sites[index];
	struct tracked_process *process = current_process();
	struct allocator_statistics *spent = bpf_map_lookup_elem(&statistics, &(__u32){0});

	if (!process || !spent || !cookie_is_for(cookie, space_serial(process->space)))
		return 0;
	atomic_add(spent->hits, 1);
	if (completes_step(atomic_add(spent->cost_ns, site->cost_ns), site->cost_ns) && is_budgeted)
		watch_cost(process->space);
	/*
	 * Between bursts the probes are being added or removed one by one, and a partial set would
	 * give wrong figures.
	 */
	if (READ_ONCE(burst.phase) == BURST_OVER)
		return 0;
	remember_hidden_code(process->space, instruction_pointer(regs), site->hidden_code);
	if (site->is_entry && site->arguments.freed != OPERAND_NO_REGISTER)
		see_free(process->space, plain_address(argument(regs, site->arguments.freed)));
	if (site->is_entry && site->arguments.size != OPERAND_NO_REGISTER)
		see_allocation(process, regs, &site->arguments, index);

	__u64 taken = site->is_conditional && condition_holds(regs, site->condition);
	barrier_var(taken);
	if (site->has_result[taken & 1])
		see_result(process, regs, &site->results[taken & 1]);
	return 0;
}
