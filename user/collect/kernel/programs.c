#include "collect/kernel/programs.h"

#include <bpf/btf.h>

#include "base/cleanup.h"
#include "collect/kernel/kernel.h"

/* The Makefile writes bpf_objects.def, with a line for each file bpf/NAME.bpf.c. */
#define BPF_OBJECT(name, file)                                                                     \
	__asm__(".pushsection .rodata\n.balign 8\n" #name "_start: .incbin \"" file "\"\n" #name   \
		"_end:\n.popsection");                                                             \
	extern const char name##_start[], name##_end[];
#include "bpf_objects.def"
#undef BPF_OBJECT

static const struct object_file {
	const char *name, *start, *end;
} object_files[] = {
#define BPF_OBJECT(name, file) {#name, name##_start, name##_end},
#include "bpf_objects.def"
#undef BPF_OBJECT
};

DEFINE_OWNED(bpf_object, bpf_object__close)

/*
 * Settings are the global constants. The verifier skips the code that they rule out, so each
 * object is tried with all of them 0 and with all of them 1. Returns whether there are any.
 */
static bool choose_settings(struct bpf_object *object, uint8_t value)
{
	const struct btf *btf = bpf_object__btf(object);
	struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");
	int id = btf__find_by_name_kind(btf, ".rodata", BTF_KIND_DATASEC);
	bool has_settings = false;
	size_t size;

	if (!map || id < 0)
		return false;

	const struct btf_type *section = btf__type_by_id(btf, id);
	uint8_t *bytes = (uint8_t *)bpf_map__initial_value(map, &size);
	for (int i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (btf_var(btf__type_by_id(btf, variable->type))->linkage != BTF_VAR_STATIC) {
			bytes[variable->offset] = value;
			has_settings = true;
		}
	}
	return has_settings;
}

static bool try_object(const struct object_file *file, uint8_t settings, unsigned *count,
		       GError **error)
{
	owned(bpf_object) object = bpf_object__open_mem(file->start, file->end - file->start, NULL);
	struct bpf_program *program;
	struct bpf_map *map;

	if (!object)
		return kernel_fail(error, "open a BPF object");
	if (!choose_settings(object, settings) && settings)
		return true;
	/* A capture would set these sizes. A page is a valid size for every kind of map. */
	bpf_object__for_each_map(map, object)
	{
		if (bpf_map__max_entries(map) == 0 &&
		    bpf_map__type(map) != BPF_MAP_TYPE_TASK_STORAGE)
			bpf_map__set_max_entries(map, getpagesize());
	}
	if (bpf_object__load(object) != 0)
		return fail(error, "the kernel refuses bpf/%s.bpf.c: %m; BPFPROF_DEBUG=1 shows why",
			    file->name);
	bpf_object__for_each_program(program, object) *count += !settings;
	return true;
}

bool programs_try_all(unsigned *count, GError **error)
{
	*count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(object_files); i++) {
		if (!try_object(&object_files[i], 0, count, error) ||
		    !try_object(&object_files[i], 1, count, error))
			return false;
	}
	return true;
}
