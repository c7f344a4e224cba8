#include "collect/probes/fuse.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "collect/kernel/kernel.h"
#include "collect/probes/link.h"
#include "probing.h"

#include "fuse.skel.h"

struct fuse {
	struct fuse_bpf *bpf;
	GBytes *memory;
	volatile struct fuse_state *state;
	struct ring_buffer *alarms;
	int quit;
	GThread *watcher;
};

DEFINE_OWNED(fuse, fuse_free)

static int ignore(void *data G_GNUC_UNUSED, void *alarm G_GNUC_UNUSED, size_t size G_GNUC_UNUSED)
{
	return 0;
}

static void *watch(void *data)
{
	struct fuse *fuse = data;
	struct pollfd waits[] = {
		{.fd = fuse->quit, .events = POLLIN},
		{.fd = bpf_map__fd(fuse->bpf->maps.fuse_alarms), .events = POLLIN}};

	while (!waits[0].revents) {
		poll(waits, G_N_ELEMENTS(waits), -1);
		ring_buffer__consume(fuse->alarms);
		probe_links_cut_if(fuse, &fuse->state->blown_at_ns);
	}
	return NULL;
}

struct fuse *fuse_new(GError **error)
{
	owned(fuse) fuse = g_new0(struct fuse, 1);

	fuse->quit = eventfd(0, EFD_CLOEXEC);
	if (fuse->quit < 0 || !(fuse->bpf = fuse_bpf__open_and_load()) ||
	    !(fuse->alarms = ring_buffer__new(bpf_map__fd(fuse->bpf->maps.fuse_alarms), ignore,
					      NULL, NULL))) {
		kernel_fail(error, "create the BPF maps that limit probes");
		return NULL;
	}
	if (!(fuse->memory = kernel_map_memory(fuse->bpf->maps.fuse_state, error)))
		return NULL;
	fuse->state = (void *)g_bytes_get_data(fuse->memory, NULL);
	fuse->watcher = g_thread_try_new("fuse", watch, fuse, error);
	return fuse->watcher ? g_steal_pointer(&fuse) : NULL;
}

void fuse_free(struct fuse *fuse)
{
	if (fuse->watcher) {
		eventfd_write(fuse->quit, 1);
		g_thread_join(fuse->watcher);
	}
	close_fd(&fuse->quit);
	ring_buffer__free(fuse->alarms);
	g_bytes_unref(fuse->memory);
	fuse_bpf__destroy(fuse->bpf);
	g_free(fuse);
}

void fuse_lend_maps(const struct fuse *fuse, struct bpf_object *object)
{
	kernel_lend_map(fuse->bpf->maps.fuse_state, object);
	kernel_lend_map(fuse->bpf->maps.fuse_alarms, object);
}

void fuse_allow(struct fuse *fuse, uint64_t cost_ns)
{
	fuse->state->limit_ns = fuse->state->spent_ns + cost_ns;
}

uint64_t fuse_blown_at_ns(const struct fuse *fuse)
{
	return fuse->state->blown_at_ns;
}

void fuse_mend(struct fuse *fuse)
{
	fuse->state->blown_at_ns = 0;
}
