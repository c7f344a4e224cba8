#include "target/loading.h"

#include <gelf.h>

#include "target/loader.h"
#include "target/mappings.h"
#include "target/tracee.h"

static GArray *read_mappings(pid_t pid)
{
	owned(image) generated = NULL;

	return mappings_read(pid, &generated) ?: mappings_new();
}

/* Right after exec only the program and its loader are mapped, so a second file is a loader. */
bool loading_begins(pid_t pid)
{
	g_autoptr(GArray) mappings = read_mappings(pid);

	array_for_each(const struct mapping, mapping, mappings) {
		if (!mapping->is_main && mapping->image->path[0] == '/')
			return true;
	}
	return false;
}

static bool has_relro(const struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary_elf(image->binary), i, &segment); i++) {
		if (segment.p_type == PT_GNU_RELRO)
			return true;
	}
	return false;
}

/*
 * glibc's loader sets up thread-local storage once all is mapped. musl does that first, so there we
 * wait until it makes the relocated data read-only. A program without such data is not waited for.
 */
bool loading_is_over(pid_t pid)
{
	if (!tracee_has_tls(pid))
		return false;
	if (tracee_is_sealing(pid))
		return true;

	g_autoptr(GArray) mappings = read_mappings(pid);
	bool is_musl = false;
	array_for_each(const struct mapping, mapping, mappings) {
		if (mapping->is_main && !has_relro(mapping->image))
			return true;
		is_musl |= is_musl_loader(mapping->image->path);
	}
	return !is_musl;
}
