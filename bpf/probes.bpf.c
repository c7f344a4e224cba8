/*
 * The program behind the uprobes of --exact and --probes. It is loaded once for each probed file.
 */
#include "breaker.h"
#include "counting.h"
#include "exact_contexts.h"
#include "hidden_bytes.h"
#include "probed_instruction.h"
#include "probed_threads.h"

const volatile __u32 set_number;
const volatile __u64 code_start, code_end;
const volatile bool is_budgeted, wants_edges;

__u64 total_hits, total_cost_ns;
__u64 unreadable_hits;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct probe);
} probes SEC(".maps");

/*
 * A link is replaced by attaching its successor first, so for a while one hit runs this program
 * twice. The kernel calls the newer link first (consumer_add, in kernel/events/uprobes.c).
 */
static __always_inline bool newer_link_has_counted(struct probed_thread *thread, __u64 cookie)
{
	if (cookie_site(thread->last_cookie) == cookie_site(cookie) &&
	    cookie_generation(thread->last_cookie) > cookie_generation(cookie))
		return true;
	thread->last_cookie = cookie;
	return false;
}

/* This may sleep: a jump table need not have been paged in yet. */
static __always_inline bool read_word(__u64 address, __u64 *word)
{
	return bpf_copy_from_user(word, sizeof(*word), (const void *)plain_address(address)) == 0;
}

static __always_inline __u64 key_address(__u64 address, __u64 bias, bool *needs_space)
{
	/* The end is included: it is the return address of a call that ends the file's code. */
	if (address - bias - code_start <= code_end - code_start)
		return (address - bias) | ADDRESS_IN_FILE;
	*needs_space = true;
	return address & ~ADDRESS_IN_FILE;
}

static __always_inline bool observe(const struct pt_regs *regs, const struct probe_site *site,
				    struct tracked_process *process, struct count_key *key)
{
	__u64 bias = instruction_pointer(regs) - site->address;
	bool needs_space = false, is_read = true;

	if (site->flags & SITE_CONDITION)
		key->to = condition_holds(regs, site->condition);
	if (site->flags & SITE_RETURN_ADDRESS) {
		is_read = read_return_address(regs, site, &key->from);
		key->from = key_address(key->from, bias, &needs_space);
	}
	if (site->flags & SITE_OPERAND) {
		key->to = operand_address(regs, &site->operand);
		if (site->operand.is_memory && !read_word(key->to, &key->to))
			is_read = false;
		key->to = key_address(plain_address(key->to), bias, &needs_space);
	}
	if (needs_space) {
		watch_code_size(process, bpf_get_current_task_btf()->mm->exec_vm);
		key->space = use_space(process);
	}
	return is_read;
}

static __always_inline void report_hits(__u64 space, __u32 site)
{
	struct notice notice;

	__builtin_memset(&notice, 0, sizeof(notice));
	notice.kind = NOTICE_PROBE_HITS;
	notice.space = space;
	notice.probe.set = set_number;
	notice.probe.site = site;
	send_notice(&notice);
}

static __always_inline void count_hit(struct probe *probe, __u32 half, const struct count_key *key,
				      bool is_read)
{
	atomic_add(probe->hits, 1);
	if (probe->site.flags & SITE_CONDITION)
		atomic_add(probe->taken, key->to);
	if (!is_read)
		atomic_add(unreadable_hits, 1);
	else if (probe->site.flags & (SITE_RETURN_ADDRESS | SITE_OPERAND))
		count_add(half, key, 0);
}

static __always_inline int handle_hit(struct pt_regs *regs, bool wants_contexts)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	__u32 index = cookie_site(cookie);
	struct probe *probe = bpf_map_lookup_elem(&probes, &index);
	struct tracked_process *process = current_process();
	struct probed_thread *thread = probed_thread_of(bpf_get_current_task_btf());

	/* After vfork two processes share their memory, and some kernels run the links of both. */
	if (!probe || !process || !cookie_is_for(cookie, space_serial(process->space)))
		return 0;
	if (is_budgeted && thread && newer_link_has_counted(thread, cookie))
		return 0;

	__u64 cost_ns = atomic_add(total_cost_ns, probe->cost_ns);
	atomic_add(total_hits, 1);
	if (is_budgeted) {
		remember_hidden_code(process->space, instruction_pointer(regs), probe->hidden_code);
		if (completes_step(cost_ns, probe->cost_ns)) {
			charge_breaker();
			report_hits(process->space, index);
		}
	}

	const struct probe_host *host = host_of(process);
	struct count_key key = {.detail = index};
	bool is_read = observe(regs, &probe->site, process, &key);
	/* Nothing may sleep from here on, as a drain waits until counting_end(). */
	__u32 half = counting_begin();
	bool is_counted = host && READ_ONCE(host->is_counting) && probe->is_live;

	if (is_counted)
		count_hit(probe, half, &key, is_read);
	if (!is_budgeted && thread && host) {
		bool is_start = is_counted && is_caught_in_flight(thread, host);
		/* A thread that is first seen at the top of a loop may have entered long before. */
		bool is_entry = is_counted && !(is_start && probe->site.flags & SITE_LOOP_HEAD);
		__u64 context = wants_contexts ? follow_contexts(regs, &probe->site, key.to,
								 process->space, half, is_entry)
					       : 0;

		thread->has_moved_on = !is_counted;
		if (is_start)
			atomic_add(probe->starts, 1);
		if (is_counted)
			note_hit(thread, host, &key, wants_edges ? context : 0);
		if (is_counted && wants_contexts && wants_edges)
			count_in_context(half, &key, context, is_start ? DETAIL_STARTING : 0);
	}
	counting_end(half);
	return 0;
}

SEC("uprobe.s")
int on_probe(struct pt_regs *regs)
{
	return handle_hit(regs, false);
}

/*
 * A separate program, since Linux 6.1's verifier counts the stack even of calls that are never
 * made.
 */
SEC("uprobe.s")
int on_probe_in_context(struct pt_regs *regs)
{
	return handle_hit(regs, true);
}
