#include "collect/kernel/kernel.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/log.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define TOO_OLD "bpfprof needs Linux 6.1 or later, built with BPF, BTF, perf events and uprobes"

/* libbpf refuses options whose padding is not zero, which its own macro leaves to the compiler. */
#define ZEROED_OPTIONS(type, name)                                                                 \
	struct type name;                                                                          \
	memset(&(name), 0, sizeof(name));                                                          \
	(name).sz = sizeof(name)

G_GNUC_PRINTF(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_WARN && g_getenv("BPFPROF_DEBUG"))
		vfprintf(stderr, format, args);
	return 0;
}

bool kernel_fail(GError **error, const char *action)
{
	const char *cure = TOO_OLD;

	if ((errno == EPERM || errno == EACCES) && geteuid() != 0)
		cure = "run bpfprof as root, with sudo, or give it CAP_BPF, CAP_PERFMON and "
		       "CAP_SYS_ADMIN";
	else if (errno == EPERM || errno == EACCES)
		cure = "it takes CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN, and no kernel lockdown";
	else if (errno == ENOMEM)
		cure = "free some memory, or raise bpfprof's memory limit";
	else if (errno == EMFILE || errno == ENFILE)
		cure = "raise the hard limit on open files (ulimit -Hn)";
	return fail(error, "cannot %s: %m; %s", action, cure);
}

int kernel_load_empty_program(enum bpf_attach_type attach_type)
{
	const struct bpf_insn return_zero[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K},
		{.code = BPF_JMP | BPF_EXIT},
	};
	ZEROED_OPTIONS(bpf_prog_load_opts, options);

	options.expected_attach_type = attach_type;
	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
			     G_N_ELEMENTS(return_zero), &options);
}

bool kernel_prepare(GError **error)
{
	libbpf_set_print(print_libbpf);
	/* Each CPU takes a descriptor, and so does each group of probes. */
	raise_descriptor_limit();

	owned_fd program = kernel_load_empty_program(0);
	if (program < 0)
		return kernel_fail(error, "load BPF programs");
	if (access(BTF_PATH, R_OK) != 0)
		return fail(error, "cannot read " BTF_PATH ": %m; " TOO_OLD);
	return true;
}

int kernel_link_uprobes(const struct uprobe_request *request)
{
	/* The link_create member of union bpf_attr, as of Linux 6.6. */
	const struct {
		uint32_t program, target, attach_type, flags;
		uint64_t path, offsets, reference_counters, cookies;
		uint32_t count, uprobe_flags, pid, padding;
	} attributes = {
		.program = request->program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)request->path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = request->count,
		.pid = request->pid,
	};

	return syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

int kernel_link_perf_uprobe(const struct uprobe_request *request)
{
	g_autofree char *type = NULL;

	if (!g_file_get_contents(UPROBE_TYPE_PATH, &type, NULL, NULL)) {
		errno = EOPNOTSUPP;
		return -1;
	}

	struct perf_event_attr event = {
		.size = sizeof(event),
		.type = strtoul(type, NULL, 10),
		.uprobe_path = (uintptr_t)request->path,
		.probe_offset = request->offsets[0],
	};
	ZEROED_OPTIONS(bpf_link_create_opts, options);
	options.perf_event.bpf_cookie = request->cookies[0];
	/* The link keeps the event alive. It fires in every thread that shares this one's memory.
	 */
	owned_fd fd =
		syscall(SYS_perf_event_open, &event, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	int link = fd < 0 ? -1 : bpf_link_create(request->program, fd, BPF_PERF_EVENT, &options);

	return MAX(link, -1);
}

/*
 * Tries to probe a folder, which the kernel refuses with EBADF. Any other error shows that it
 * refused something else first.
 */
static bool reaches_path_check(int program, pid_t pid)
{
	const uint64_t zero = 0;
	const struct uprobe_request request = {program, "/", pid, &zero, &zero, 1};
	owned_fd link = kernel_link_uprobes(&request);

	return link < 0 && errno == EBADF;
}

static enum uprobe_support try_uprobe_multi(void)
{
	owned_fd program = kernel_load_empty_program(ATTACH_UPROBE_MULTI);

	if (program < 0 || !reaches_path_check(program, getpid()))
		return UPROBE_MULTI_MISSING;
	/*
	 * The kernel's fix of the pid filter (46ba0e49b642) came with a refusal of negative pids,
	 * by which it can be detected.
	 */
	return reaches_path_check(program, -1) ? UPROBE_MULTI_ONE_THREAD : UPROBE_MULTI_WORKS;
}

enum uprobe_support kernel_uprobe_support(void)
{
	static int support = -1;

	if (support < 0)
		support = try_uprobe_multi();
	return support;
}

DEFINE_OWNED(bpf_link, bpf_link__destroy)

ssize_t kernel_iterate(struct bpf_program *program, union bpf_iter_link_info tasks, void *output,
		       size_t size)
{
	ZEROED_OPTIONS(bpf_iter_attach_opts, options);
	options.link_info = &tasks;
	options.link_info_len = sizeof(tasks);

	owned(bpf_link) link = bpf_program__attach_iter(program, &options);
	owned_fd iterator = link ? bpf_iter_create(bpf_link__fd(link)) : -1;

	return iterator < 0 ? -1 : read(iterator, output, size);
}

struct mapped_memory {
	void *start;
	size_t size;
};

static void unmap(void *data)
{
	g_autofree struct mapped_memory *memory = data;

	munmap(memory->start, memory->size);
}

GBytes *kernel_map_memory(const struct bpf_map *map, GError **error)
{
	struct mapped_memory memory = {
		.size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map),
	};

	memory.start =
		mmap(NULL, memory.size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	if (memory.start == MAP_FAILED) {
		kernel_fail(error, "map BPF counters");
		return NULL;
	}
	return g_bytes_new_with_free_func(memory.start, memory.size, unmap,
					  g_memdup2(&memory, sizeof(memory)));
}

void kernel_share_map(const struct bpf_map *map, struct bpf_object *object)
{
	struct bpf_map *own = bpf_object__find_map_by_name(object, bpf_map__name(map));

	if (own)
		bpf_map__reuse_fd(own, bpf_map__fd(map));
}
