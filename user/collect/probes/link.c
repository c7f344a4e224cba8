#include "collect/probes/link.h"

#include "base/array.h"

/* The kernel's own ENOTSUPP, for an instruction that it will not probe. */
#define ERROR_NOT_SUPPORTED 524

#define MAX_OFFSETS_PER_LINK (1 << 20)
#define CLOSING_THREADS 128

/* Each refused attempt is slow. After this many, a refused batch is given up, not bisected. */
#define MAX_REFUSALS 128

struct probe_link {
	GArray *descriptors;
	unsigned refusals;
};

/* Guards the next three variables. Nothing that can block is done while it is held. */
static GMutex lock;
static GThreadPool *closers;
static GHashTable *groups; /* From a link to its group, if it has one. */
static unsigned perf_uprobes;

static void (*announce)(void *listener);
static void *announce_listener;

void probe_links_announce_to(void (*function)(void *listener), void *listener)
{
	announce = function;
	announce_listener = listener;
}

bool probe_links_are_multi(void)
{
	return kernel_uprobe_support() == UPROBE_MULTI_WORKS;
}

static bool is_refusal(int error_number)
{
	return error_number == ERROR_NOT_SUPPORTED || error_number == ENOEXEC ||
	       error_number == EOPNOTSUPP || error_number == EINVAL || error_number == EIO;
}

static bool plant(struct probe_link *link, struct uprobe_request request, bool *refused);

static bool plant_halves(struct probe_link *link, struct uprobe_request request, bool *refused)
{
	struct uprobe_request rest = request;

	request.count /= 2;
	rest.count -= request.count;
	rest.offsets += request.count;
	rest.cookies += request.count;
	return plant(link, request, refused) && plant(link, rest, refused + request.count);
}

/* One refused offset fails a whole link, and the kernel does not say which, so this bisects. */
static bool plant(struct probe_link *link, struct uprobe_request request, bool *refused)
{
	bool is_multi = probe_links_are_multi();

	if (request.count > (is_multi ? MAX_OFFSETS_PER_LINK : 1))
		return plant_halves(link, request, refused);

	int fd = is_multi ? kernel_link_uprobes(&request) : kernel_link_perf_uprobe(&request);
	if (fd >= 0) {
		g_array_append_val(link->descriptors, fd);
		g_mutex_lock(&lock);
		perf_uprobes += !is_multi;
		g_mutex_unlock(&lock);
		return true;
	}
	if (!is_refusal(errno))
		return false;
	if (request.count > 1 && link->refusals++ < MAX_REFUSALS)
		return plant_halves(link, request, refused);
	memset(refused, true, request.count);
	return true;
}

struct probe_link *probe_link_new(const struct uprobe_request *request, const void *group,
				  bool *refused, GError **error)
{
	if (!probe_links_are_multi() && perf_uprobes + request->count > MAX_PERF_UPROBES)
		return fail_null(error,
				 "cannot place %u probes: this kernel allows %d at a time; choose "
				 "fewer functions with --only, or use Linux 6.10 or later",
				 perf_uprobes + request->count, MAX_PERF_UPROBES);

	if (announce)
		announce(announce_listener);

	owned(probe_link) link = g_new0(struct probe_link, 1);
	link->descriptors = array_new(int);
	if (request->count > 0 && !plant(link, *request, refused)) {
		kernel_fail(error, "place probes");
		return NULL;
	}

	g_mutex_lock(&lock);
	groups = groups ?: g_hash_table_new(NULL, NULL);
	if (group)
		g_hash_table_insert(groups, link, (void *)group);
	g_mutex_unlock(&lock);
	return g_steal_pointer(&link);
}

static void close_descriptor(void *fd_plus_one, void *data G_GNUC_UNUSED)
{
	close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

static void cut(struct probe_link *link)
{
	if (!closers)
		closers = g_thread_pool_new(close_descriptor, NULL, CLOSING_THREADS, FALSE, NULL);
	array_for_each(int, fd, link->descriptors)
		g_thread_pool_push(closers, GINT_TO_POINTER(*fd + 1), NULL);
	if (!probe_links_are_multi())
		perf_uprobes -= link->descriptors->len;
	g_array_set_size(link->descriptors, 0);
}

void probe_link_free(struct probe_link *link)
{
	g_mutex_lock(&lock);
	if (groups)
		g_hash_table_remove(groups, link);
	cut(link);
	g_mutex_unlock(&lock);
	g_array_unref(link->descriptors);
	g_free(link);
}

static void cut_if_in_group(void *link, void *group, void *wanted)
{
	if (group == wanted)
		cut(link);
}

void probe_links_cut_if(const void *group, const volatile __u64 *is_due)
{
	g_mutex_lock(&lock);
	if (groups && *is_due)
		g_hash_table_foreach(groups, cut_if_in_group, (void *)group);
	g_mutex_unlock(&lock);
}

void probe_links_wait(void)
{
	g_mutex_lock(&lock);
	GThreadPool *busy = g_steal_pointer(&closers);
	g_mutex_unlock(&lock);

	if (busy)
		g_thread_pool_free(busy, FALSE, TRUE);
}
