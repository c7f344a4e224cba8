#include "collect/kernel/tracker.h"

#include <bpf/bpf.h>
#include <glib-unix.h>

#include "collect/kernel/kernel.h"
#include "tracker.skel.h"

struct tracker {
	struct tracker_bpf *bpf;
	struct ring_buffer *notices;
	GBytes *cpu_activities;
	unsigned source;
	bool is_polling;
	notice_handler *handler;
	void *data;
};

static int deliver(void *data, void *notice, size_t size G_GNUC_UNUSED)
{
	const struct tracker *tracker = data;

	tracker->handler(notice, tracker->data);
	return 0;
}

void tracker_poll(struct tracker *tracker)
{
	if (tracker->is_polling)
		return;
	tracker->is_polling = true;
	ring_buffer__consume(tracker->notices);
	tracker->is_polling = false;
}

static gboolean on_readable(int fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
			    void *tracker)
{
	tracker_poll(tracker);
	return G_SOURCE_CONTINUE;
}

/* Before Linux 6.1 an iterator ignores the choice of task, even one that makes no sense. */
static bool can_choose_task(const struct tracker *tracker)
{
	const union bpf_iter_link_info both = {.task = {.tid = getpid(), .pid = getpid()}};
	bool is_refused = kernel_iterate(tracker->bpf->progs.follow_task, both, NULL, 0) < 0;

	errno = EOPNOTSUPP;
	return is_refused;
}

static bool load(struct tracker *tracker, GError **error)
{
	tracker->bpf = tracker_bpf__open();
	if (tracker->bpf)
		bpf_map__set_max_entries(tracker->bpf->maps.cpu_activities,
					 libbpf_num_possible_cpus());
	if (!tracker->bpf || tracker_bpf__load(tracker->bpf) != 0 || !can_choose_task(tracker))
		return kernel_fail(error, "load the BPF program that follows processes");
	bpf_program__set_autoattach(tracker->bpf->progs.follow_task, false);
	if (tracker_bpf__attach(tracker->bpf) != 0)
		return kernel_fail(error, "attach to the scheduler's tracepoints");

	int notices = bpf_map__fd(tracker->bpf->maps.notices);
	tracker->notices = ring_buffer__new(notices, deliver, tracker, NULL);
	if (!tracker->notices)
		return kernel_fail(error, "map a BPF ring buffer");
	tracker->source = g_unix_fd_add(notices, G_IO_IN, on_readable, tracker);
	tracker->cpu_activities = kernel_map_memory(tracker->bpf->maps.cpu_activities, error);
	return tracker->cpu_activities;
}

struct tracker *tracker_new(notice_handler *handler, void *data, GError **error)
{
	owned(tracker) tracker = g_new0(struct tracker, 1);

	tracker->handler = handler;
	tracker->data = data;
	return load(tracker, error) ? g_steal_pointer(&tracker) : NULL;
}

void tracker_free(struct tracker *tracker)
{
	g_clear_handle_id(&tracker->source, g_source_remove);
	g_bytes_unref(tracker->cpu_activities);
	ring_buffer__free(tracker->notices);
	tracker_bpf__destroy(tracker->bpf);
	g_free(tracker);
}

void tracker_offer_maps(const struct tracker *tracker, GPtrArray *maps)
{
	g_ptr_array_add(maps, tracker->bpf->maps.processes);
	g_ptr_array_add(maps, tracker->bpf->maps.notices);
	g_ptr_array_add(maps, tracker->bpf->maps.hidden_bytes);
	g_ptr_array_add(maps, tracker->bpf->maps.known_files);
	g_ptr_array_add(maps, tracker->bpf->maps.cpu_activities);
}

bool tracker_follow(struct tracker *tracker, pid_t pid, uint32_t family, bool with_children,
		    struct followed_task *task, GError **error)
{
	tracker->bpf->bss->keeps_children_out = !with_children;
	tracker->bpf->bss->named_family = family;

	ssize_t size =
		kernel_iterate(tracker->bpf->progs.follow_task,
			       (union bpf_iter_link_info){.task.tid = pid}, task, sizeof(*task));

	if (size < 0)
		return kernel_fail(error, "run a BPF iterator");
	if (size != sizeof(*task))
		return fail(error, "process %d has exited", pid);
	if (!task->space)
		return fail(error,
			    "cannot follow process %d: one capture holds at most %d, once each",
			    pid, MAX_TRACKED_PROCESSES);
	return true;
}

void tracker_end_at_exec(struct tracker *tracker)
{
	tracker->bpf->bss->ends_at_exec = true;
}

void tracker_forget(struct tracker *tracker, uint32_t global_pid)
{
	bpf_map_delete_elem(bpf_map__fd(tracker->bpf->maps.processes), &global_pid);
}

void tracker_set_prompt(struct tracker *tracker, bool is_prompt)
{
	tracker->bpf->bss->is_prompt = is_prompt;
}

void tracker_know_file(struct tracker *tracker, uint64_t file, bool is_known)
{
	int files = bpf_map__fd(tracker->bpf->maps.known_files);

	if (is_known)
		bpf_map_update_elem(files, &file, &(uint8_t){0}, BPF_ANY);
	else
		bpf_map_delete_elem(files, &file);
}

uint64_t tracker_space(const struct tracker *tracker, uint32_t global_pid)
{
	struct tracked_process process = {0};

	bpf_map_lookup_elem(bpf_map__fd(tracker->bpf->maps.processes), &global_pid, &process);
	return process.space;
}

volatile struct cpu_activity *tracker_cpu_activities(const struct tracker *tracker)
{
	return (void *)g_bytes_get_data(tracker->cpu_activities, NULL);
}

uint64_t tracker_take_missed(struct tracker *tracker, uint32_t family)
{
	return __atomic_exchange_n(&tracker->bpf->bss->missed_processes[family], 0,
				   __ATOMIC_RELAXED);
}
