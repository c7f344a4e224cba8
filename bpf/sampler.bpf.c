/*
 * Runs at each tick of a CPU's timer, and of its branch hardware if that is used. It drops the
 * ticks of processes that are no targets, and counts the time and the branch records of the others.
 */
#include "code_list.h"
#include "counters.h"
#include "cpu_activity.h"
#include "hardware_records.h"
#include "hidden_bytes.h"
#include "readable.h"
#include "stack_buffer.h"

const volatile bool wants_stacks, wants_accesses;

#define LOOKAHEAD_EXTRA_STATE                                                                      \
	struct readable_ranges readable;                                                           \
	__u64 hashes[LOOKAHEAD_MAX_INSTRUCTIONS];                                                  \
	__u64 access_count;                                                                        \
	struct access_list accesses;                                                               \
	struct counter_steps steps;
#define LOOKAHEAD_ON_ACCESS(la, address, size, is_store)                                           \
	((void)(is_store),                                                                         \
	 wants_accesses ? AT((la)->accesses.addresses, (la)->access_count++) = (address) : 0)
#define LOOKAHEAD_ON_STORE(la, ...) note_store(&(la)->steps, __VA_ARGS__)
#define LOOKAHEAD_HIDDEN_BYTE(la, address) recall_hidden_byte((la)->owner, address)
#define LOOKAHEAD_MAY_READ(la, address) may_read(&(la)->readable, address)
#include "lookahead/lookahead.h"
#include "trace_counting.h"

#include "interrupt.h" /* From the machine's folder. */

struct sampler_settings settings;

struct tick {
	__u64 space;
	__u64 period_ns; /* The CPU time that the sample stands for. */
	__u64 started_ns;
};

/*
 * Reads the period from the event, since a timer's samples keep stating the one that it was opened
 * with.
 */
static __always_inline __u64 current_period(const struct bpf_perf_event_data *context)
{
	return BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event, hw.sample_period);
}

static __always_inline void pay(__u64 interrupt_ns, __u64 program_ns)
{
	struct cpu_activity *activity = own_cpu_activity();

	atomic_add(statistics.interrupt_cost_ns, interrupt_ns);
	atomic_add(statistics.cost_ns, interrupt_ns + program_ns);
	if (activity &&
	    (!activity->thread_on_trial || activity->thread_on_trial == activity->thread))
		activity->cost_ns += interrupt_ns + program_ns;
}

static __always_inline void pay_for_tick(__u64 program_ns)
{
	pay(settings.interrupt_ns, program_ns);
}

/* Until user space has slowed the event, ticks are dropped at random, and the rest weigh more. */
static __always_inline bool is_kept(struct tick *tick)
{
	__u64 wanted_ns = settings.wanted_period_ns;

	if (tick->period_ns >= wanted_ns - wanted_ns / 8)
		return true;
	if (bpf_get_prandom_u32() * wanted_ns >> 32 < tick->period_ns) {
		tick->period_ns = wanted_ns;
		return true;
	}
	pay_for_tick(0);
	return false;
}

static __always_inline void watch_mappings(struct tracked_process *process)
{
	watch_code_size(process, bpf_get_current_task_btf()->mm->exec_vm);
	if (process->needs_scan && send_code_list(process->space))
		process->needs_scan = false;
}

static __always_inline bool begin_sample(struct tick *tick,
					 const struct bpf_perf_event_data *context)
{
	struct tracked_process *process = current_process();

	if (!process)
		return false;
	tick->started_ns = bpf_ktime_get_ns();
	tick->period_ns = current_period(context);
	if (!is_kept(tick))
		return false;
	atomic_add(statistics.ticks, 1);
	atomic_add(statistics.sampled_ns, tick->period_ns);
	if (runs_its_program(process)) {
		watch_mappings(process);
		use_space(process);
		note_sample(process, tick->started_ns);
	}
	tick->space = process->space;
	return true;
}

/* Global, as the next two are, so that its use of the stack does not add to look-ahead's. */
__noinline int count_kernel_time(const struct tick *tick)
{
	const struct pt_regs *user = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	if (!tick)
		return 0;

	/* A system call will return to the next instruction, and a fault to its own. */
	const struct count_key key = {instruction_pointer(user) - is_in_system_call(user), 0,
				      tick->space, DETAIL_SAMPLE | DETAIL_IN_KERNEL};
	__u32 half = counting_begin();

	count_add(half, &key, tick->period_ns);
	counting_end(half);
	pay_for_tick(bpf_ktime_get_ns() - tick->started_ns);
	return 0;
}

/* For a tick whose branch records are left to the hardware. */
__noinline int count_user_time(const struct tick *tick, __u64 ip)
{
	if (!tick)
		return 0;

	const struct count_key key = {ip, 0, tick->space, DETAIL_SAMPLE | DETAIL_UNTRACED};
	__u32 half = counting_begin();

	count_add(half, &key, tick->period_ns);
	counting_end(half);
	deposit_time(tick->period_ns);
	return 0;
}

__noinline int send_sampled_stack(const struct tick *tick)
{
	if (!wants_stacks || !tick)
		return 0;

	const struct stack_event event = {
		.kind = EVENT_TIME, .space = tick->space, .weight = tick->period_ns};
	struct cursor cursor;

	cursor_start(&cursor, tick->space, (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	return send_stack(&event, &cursor);
}

static __always_inline void end_sample(const struct tick *tick)
{
	if (wants_stacks)
		send_sampled_stack(tick);
	pay_for_tick(bpf_ktime_get_ns() - tick->started_ns);
}

static __always_inline void send_accesses(struct lookahead *la, const struct batch *batch)
{
	struct stack_event *event = &la->accesses.event;
	__u64 kept = la->access_count < MAX_TRACE_ACCESSES ? la->access_count : MAX_TRACE_ACCESSES;

	barrier_var(kept);
	if (kept == 0 || kept > MAX_TRACE_ACCESSES)
		return;
	event->kind = EVENT_ACCESSES;
	event->address_count = kept;
	event->space = batch->space;
	event->weight = batch->weight * la->access_count / kept;
	send_event(event, sizeof(*event) + kept * sizeof(__u64));
	la->access_count = 0;
}

/* Not inlined, so that its use of the stack does not add to the interpreter's. */
static __noinline void count_look_ahead(const struct tick *tick, struct lookahead *la, __u64 ip)
{
	struct trace_walk walk = {.batch.space = tick->space, .la = la};
	walk.batch.weight = record_weight(tick->period_ns, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	walk.batch.id = bpf_get_prandom_u32();
	walk.batch.half = counting_begin();
	count_trace(&walk);
	count_sample(&walk.batch, ip, la->stop, tick->period_ns);
	read_counters(&la->steps, &walk.batch);
	counting_end(walk.batch.half);
	if (wants_accesses)
		send_accesses(la, &walk.batch);
	atomic_add(statistics.instructions, la->instructions);
}

SEC("perf_event")
int look_ahead(struct bpf_perf_event_data *context)
{
	struct tick tick;

	if (!begin_sample(&tick, context))
		return 0;
	if (is_in_kernel(&context->regs)) {
		count_kernel_time(&tick);
		return 0;
	}
	if (hardware.is_recording) {
		count_user_time(&tick, instruction_pointer(&context->regs));
		end_sample(&tick);
		return 0;
	}

	struct lookahead *la = lookahead_state();
	if (!la)
		return 0;
	la->owner = tick.space;
	la->steps.count = 0;
	la->steps.started_ns = tick.started_ns;
	renew_readable_ranges(&la->readable, tick.space);
	lookahead_begin(la, &context->regs, thread_pointer());
	lookahead_read_thread(la);
	set_cpu_constants(la, &settings.cpu);
	if (cycle_clock_read(&settings.clock, tick.started_ns, &la->clock.bits))
		la->clock.unknown = 0;
	lookahead_advance(la, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	lookahead_finish(la);
	count_look_ahead(&tick, la, instruction_pointer(&context->regs));
	end_sample(&tick);
	return 0;
}

/* It runs in an NMI, so it takes no lock that it would wait for, and reads no memory of the target.
 */
SEC("perf_event")
int read_hardware(struct bpf_perf_event_data *context)
{
	struct tracked_process *process = current_process();

	if (!process)
		return 0;

	__u64 started_ns = bpf_ktime_get_ns();
	struct hardware_stack *stack = own_hardware_stack();
	const struct pt_regs *user = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	if (stack && runs_its_program(process)) {
		watch_mappings(process);
		count_hardware_stack(
			stack,
			bpf_read_branch_records(context, stack->entries, sizeof(stack->entries), 0),
			use_space(process),
			is_in_kernel(&context->regs) ? instruction_pointer(user) : 0);
	}
	pay(hardware.interrupt_ns, bpf_ktime_get_ns() - started_ns);
	return 0;
}
