/*
 * lookahead_times PROFILER TARGET SECONDS: prints, as JSON, the nanoseconds that each trace takes
 * while the bpfprof with the pid PROFILER samples the process TARGET.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "lookahead_times.skel.h"

#define SAMPLER "look_ahead"

/* The program that a descriptor's entry in /proc names, if it is the sampler, or else -1. */
static int open_if_sampler(const char *fdinfo)
{
	g_autofree char *text = NULL;
	const char *field = g_file_get_contents(fdinfo, &text, NULL, NULL) ? strstr(text, "prog_id:") : NULL;
	int program = field ? bpf_prog_get_fd_by_id(strtoul(field + strlen("prog_id:"), NULL, 10)) : -1;
	struct bpf_prog_info info = {0};

	if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &(__u32){sizeof(info)}) != 0)
		return -1;
	return strcmp(info.name, SAMPLER) == 0 ? program : -1;
}

static int open_sampler(const char *pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%s/fdinfo", pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

	for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		int program = open_if_sampler(path);

		if (program >= 0)
			return program;
	}
	errx(1, "process %s has no look-ahead sampler", pid);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: lookahead_times PROFILER TARGET SECONDS");

	struct lookahead_times_bpf *bpf = lookahead_times_bpf__open();
	int sampler = open_sampler(argv[1]);

	if (!bpf)
		err(1, "cannot open the BPF programs");
	bpf->rodata->target_pid = strtoul(argv[2], NULL, 10);
	if (bpf_program__set_attach_target(bpf->progs.enter, sampler, SAMPLER) != 0 ||
	    bpf_program__set_attach_target(bpf->progs.leave, sampler, SAMPLER) != 0 ||
	    lookahead_times_bpf__load(bpf) != 0 || lookahead_times_bpf__attach(bpf) != 0)
		err(1, "cannot attach to the sampler");
	g_usleep(strtod(argv[3], NULL) * G_USEC_PER_SEC);
	lookahead_times_bpf__detach(bpf);
	putchar('[');
	for (unsigned i = 0; i < MIN(bpf->bss->time_count, G_N_ELEMENTS(bpf->bss->times)); i++)
		printf("%s%u", i ? ", " : "", bpf->bss->times[i]);
	puts("]");
	return 0;
}
