#include "collect/environment_check.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/kernel/events.h"
#include "target/containers/runtime.h"
#include "target/process.h"

#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"

/*
 * Picks the advice that fits where bpfprof runs: on a host, in a container, or in a Kubernetes pod.
 */
static const char *cure(const char *on_host, const char *in_container, const char *in_pod)
{
	if (g_getenv("KUBERNETES_SERVICE_HOST"))
		return in_pod;
	return bpfprof_is_in_container() ? in_container : on_host;
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void check_privileges(GArray *results)
{
	static const struct {
		int number, verdict;
		const char *name, *use;
	} needed[] = {
		{CAP_SYS_ADMIN, CHECK_BAD, "SYS_ADMIN", "BPF, perf events and mapped files"},
		{CAP_SYS_PTRACE, CHECK_LIMITED, "SYS_PTRACE", "processes of other users"},
		{CAP_DAC_READ_SEARCH, CHECK_LIMITED, "DAC_READ_SEARCH", "files of other users"},
	};
	const bool has_enough[] = {
		has_capability(CAP_BPF) && has_capability(CAP_PERFMON) &&
			has_capability(CAP_CHECKPOINT_RESTORE),
		false,
		has_capability(CAP_DAC_OVERRIDE),
	};
	unsigned before = results->len;

	if (!host_shares_namespace("user")) {
		check_result_add(results, CHECK_BAD, "privileges",
				 "those of a user namespace do not count for BPF; %s",
				 cure("run bpfprof outside it, as root",
				      "use a runtime that runs as root, with --userns=host",
				      "set hostUsers: true"));
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
		if (has_capability(needed[i].number) || has_enough[i])
			continue;

		g_autofree char *flag = g_strconcat(
			geteuid() ? "run bpfprof as root, with sudo, in a container with " : "add ",
			"--cap-add ", needed[i].name, NULL);
		check_result_add(results, needed[i].verdict, "privileges", "no CAP_%s, for %s; %s",
				 needed[i].name, needed[i].use,
				 cure(geteuid() ? "run bpfprof as root, with sudo"
						: "add it to the unit's CapabilityBoundingSet",
				      flag,
				      "add it to securityContext.capabilities, with runAsUser: 0"));
	}
	if (results->len == before)
		check_result_add(results, CHECK_GOOD, "privileges", "all that bpfprof uses");
}

/* Each call gets arguments that the kernel refuses as invalid, if the call reaches it. */
static void check_system_calls(GArray *results)
{
	static const struct {
		long number;
		const char *name, *feature;
	} calls[] = {
		{SYS_bpf, "bpf", "CONFIG_BPF_SYSCALL"},
		{SYS_perf_event_open, "perf_event_open", "CONFIG_PERF_EVENTS"},
		{SYS_pidfd_open, "pidfd_open", "version 6.1 or later"},
	};
	bool is_filtered = prctl(PR_GET_SECCOMP) > 0;

	/*
	 * The default seccomp filters of container runtimes allow these calls with CAP_SYS_ADMIN.
	 * Its absence has been reported already.
	 */
	if (is_filtered && !has_capability(CAP_SYS_ADMIN) && !has_capability(CAP_BPF))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		if (syscall(calls[i].number, -1L, 0L, 0L, 0L, -1L) >= 0 ||
		    (errno != EPERM && errno != ENOSYS))
			continue;
		if (is_filtered)
			check_result_add(results, CHECK_BAD, "seccomp", "a filter refuses %s(); %s",
					 calls[i].name,
					 cure("allow it in the unit's SystemCallFilter",
					      "allow it in the profile, or add --security-opt "
					      "seccomp=unconfined",
					      "allow it in the profile, or set seccompProfile to "
					      "Unconfined"));
		else if (errno == ENOSYS)
			check_result_add(results, CHECK_BAD, "kernel",
					 "it has no %s(); boot one with %s", calls[i].name,
					 calls[i].feature);
	}
}

/* This only opens an event. It is never enabled, so it samples nothing. */
static void check_perf_events(GArray *results)
{
	owned_fd event = event_open_on_cpu(event_of_timer(NS_PER_SECOND), 0, NO_GROUP, NULL);

	if (event < 0 && errno == EACCES && has_capability(CAP_PERFMON))
		check_result_add(
			results, CHECK_BAD, "perf events", "they are refused; %s",
			has_capability(CAP_SYS_ADMIN)
				? "allow perf_event in the security module's policy"
				: "add CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2");
}

static void check_lockdown(GArray *results)
{
	g_autofree char *modes = NULL;

	if ((g_file_get_contents(LOCKDOWN_PATH, &modes, NULL, NULL) ||
	     g_file_get_contents(HOST_ROOT LOCKDOWN_PATH, &modes, NULL, NULL)) &&
	    strstr(modes, "[confidentiality]"))
		check_result_add(
			results, CHECK_BAD, "kernel",
			"its lockdown keeps BPF from reading it; boot with lockdown=integrity");
}

static bool is_mounted(const char *path, long type)
{
	struct statfs system;

	return statfs(path, &system) == 0 && system.f_type == type;
}

/* Returns whether /proc is of use. */
static bool check_mounts(GArray *results)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	bool has_proc = self && g_ascii_strtoll(self, NULL, 10) == getpid();

	if (!has_proc)
		check_result_add(results, CHECK_BAD, "mounts", "/proc %s; mount -t proc proc /proc",
				 is_mounted("/proc", PROC_SUPER_MAGIC)
					 ? "is of another PID namespace"
					 : "is not mounted");
	if (!is_mounted("/sys", SYSFS_MAGIC))
		check_result_add(results, CHECK_BAD, "mounts", "/sys is not mounted; %s",
				 cure("mount -t sysfs sysfs /sys", "add --volume /sys:/sys:ro",
				      "mount the hostPath /sys there, read-only"));
	else if (access("/sys/kernel/btf/vmlinux", F_OK) != 0)
		check_result_add(results, CHECK_BAD, "BTF",
				 "/sys/kernel/btf/vmlinux is missing; %s",
				 is_mounted("/sys/kernel", SYSFS_MAGIC) &&
						 (is_mounted("/sys/kernel/btf", SYSFS_MAGIC) ||
						  access("/sys/kernel/btf", F_OK) != 0)
					 ? "boot a kernel built with CONFIG_DEBUG_INFO_BTF"
					 : "remove the mount that hides it");
	return has_proc;
}

static void check_processes(GArray *results)
{
	g_autofree char *label = process_file(getpid(), "attr/current");
	char first;

	if (!host_shares_namespace("pid"))
		check_result_add(
			results, CHECK_LIMITED, "processes",
			"only those of this PID namespace can be seen; for the rest, %s",
			cure("run bpfprof outside it", "add --pid=host", "set hostPID: true"));
	if (label && has_capability(CAP_SYS_PTRACE) && host_shares_namespace("user") &&
	    readlink(HOST_ROOT, &first, 1) < 0 && errno == EACCES)
		check_result_add(
			results, CHECK_LIMITED, "processes",
			"the security profile %s keeps others closed; %s", g_strchomp(label),
			cure("allow it to read them with ptrace",
			     "add --security-opt apparmor=unconfined, or label=disable",
			     "set appArmorProfile to Unconfined, or SELinux's type to spc_t"));
}

static void check_runtimes(GArray *results)
{
	g_autoptr(GArray) runtimes = runtimes_ask();

	if (runtimes->len == 0)
		check_result_add(
			results, CHECK_LIMITED, "containers",
			"only --container, --pod and their kin need a runtime; " NO_RUNTIME);
	array_for_each(const struct runtime, runtime, runtimes) {
		if (runtime->error)
			check_result_add(results, CHECK_LIMITED, "containers", "%s",
					 runtime->error->message);
		else
			check_result_add(results, CHECK_GOOD, "containers", "%s answers",
					 runtime->socket);
	}
}

static void check_store(GArray *results, const char *store)
{
	struct stat folder, root;

	if (stat(store, &folder) != 0 || stat("/", &root) != 0 || folder.st_dev == root.st_dev ||
	    access(store, W_OK) != 0)
		check_result_add(results, CHECK_LIMITED, "store",
				 "%s is no writable volume, which the daemon needs; %s", store,
				 cure(NULL, "mount one with --volume", "mount a hostPath there"));
}

GArray *environment_check(const char *store)
{
	GArray *results = check_results_new();

	check_privileges(results);
	check_system_calls(results);
	check_perf_events(results);
	check_lockdown(results);
	if (check_mounts(results))
		check_processes(results);
	check_runtimes(results);
	if (bpfprof_is_in_container())
		check_store(results, store);
	return results;
}
