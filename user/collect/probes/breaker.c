#include "collect/probes/breaker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "collect/kernel/kernel.h"
#include "collect/probes/link.h"
#include "probing.h"

#include "breaker.skel.h"

struct breaker {
	struct breaker_bpf *bpf;
	GBytes *memory;
	volatile struct breaker_state *state;
	struct ring_buffer *alarms;
	int quit;
	GThread *watcher;
};

DEFINE_OWNED(breaker, breaker_free)

static int ignore(void *data G_GNUC_UNUSED, void *alarm G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 0;
}

static void *watch(void *data)
{
	struct breaker *breaker = data;
	struct pollfd waits[] = {
		{.fd = breaker->quit, .events = POLLIN},
		{.fd = bpf_map__fd(breaker->bpf->maps.breaker_alarms), .events = POLLIN}};

	while (!waits[0].revents) {
		poll(waits, G_N_ELEMENTS(waits), -1);
		ring_buffer__consume(breaker->alarms);
		probe_links_cut_if(breaker, &breaker->state->tripped_at_ns);
	}
	return NULL;
}

struct breaker *breaker_new(GError **error)
{
	owned(breaker) breaker = g_new0(struct breaker, 1);

	breaker->quit = eventfd(0, EFD_CLOEXEC);
	if (breaker->quit < 0 || !(breaker->bpf = breaker_bpf__open_and_load()) ||
	    !(breaker->alarms = ring_buffer__new(bpf_map__fd(breaker->bpf->maps.breaker_alarms),
						 ignore, NULL, NULL))) {
		kernel_fail(error, "create the BPF maps that limit probes");
		return NULL;
	}
	if (!(breaker->memory = kernel_map_memory(breaker->bpf->maps.breaker_state, error)))
		return NULL;
	breaker->state = (void *)g_bytes_get_data(breaker->memory, NULL);
	breaker->watcher = g_thread_try_new("breaker", watch, breaker, error);
	return breaker->watcher ? g_steal_pointer(&breaker) : NULL;
}

void breaker_free(struct breaker *breaker)
{
	if (breaker->watcher) {
		eventfd_write(breaker->quit, 1);
		g_thread_join(breaker->watcher);
	}
	close_fd(&breaker->quit);
	ring_buffer__free(breaker->alarms);
	g_bytes_unref(breaker->memory);
	breaker_bpf__destroy(breaker->bpf);
	g_free(breaker);
}

void breaker_share_maps(const struct breaker *breaker, struct bpf_object *object)
{
	kernel_share_map(breaker->bpf->maps.breaker_state, object);
	kernel_share_map(breaker->bpf->maps.breaker_alarms, object);
}

void breaker_allow(struct breaker *breaker, uint64_t cost_ns)
{
	breaker->state->limit_ns = breaker->state->spent_ns + cost_ns;
}

uint64_t breaker_tripped_at_ns(const struct breaker *breaker)
{
	return breaker->state->tripped_at_ns;
}

void breaker_reset(struct breaker *breaker)
{
	breaker->state->tripped_at_ns = 0;
}
