#include "collect/core/recording.h"

#include "collect/kernel/kernel.h"
#include "target/process.h"

void share_maps_with(const struct shared_state *shared, struct bpf_object *object)
{
	pointers_for_each(const struct bpf_map, map, shared->maps)
		kernel_share_map(map, object);
}

struct member *member_by_space(const struct shared_state *shared, uint64_t space)
{
	return g_hash_table_lookup(shared->members, GUINT_TO_POINTER(space_serial(space)));
}

struct member *await_member_by_space(const struct shared_state *shared, uint64_t space)
{
	struct member *member = member_by_space(shared, space);

	if (member)
		return member;
	tracker_poll(shared->tracker);
	return member_by_space(shared, space);
}

struct member *member_by_pid(const struct shared_state *shared, pid_t pid)
{
	return g_hash_table_lookup(shared->living, GINT_TO_POINTER(pid));
}

uint64_t recording_cpu_ns(struct recording *recording)
{
	pointers_for_each(struct member, member, recording->members) {
		if (!member->has_exited)
			member_set_clock(member, process_cpu_ns(member->pid));
	}
	return recording->cpu_ns;
}

void member_set_clock(struct member *member, uint64_t cpu_ns)
{
	member->recording->cpu_ns += saturating_subtract(cpu_ns, member->cpu_ns);
	member->cpu_ns = MAX(member->cpu_ns, cpu_ns);
}

uint64_t member_space(const struct member *member)
{
	if (member->has_exited)
		return 0;

	uint64_t space = tracker_space(member->recording->shared->tracker, member->global_pid);
	return space_serial(space) == member->serial ? space : 0;
}

bool member_is_held(const struct member *member)
{
	return member->recording->options.is_supervised && process_tracer(member->pid) == getpid();
}

const struct mapping *member_find(const struct member *member, uint64_t space, uint64_t address)
{
	return member ? history_find(member->history, space, address) : NULL;
}

const struct mapping *member_mapping_of(const struct member *member, const struct image *image)
{
	GArray *mappings = history_latest(member->history);

	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		if (g_array_index(mappings, struct mapping, i).image == image)
			return &g_array_index(mappings, struct mapping, i);
	}
	return NULL;
}
