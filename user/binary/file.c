#include "binary/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "binary/search.h"
#include "binary/sections.h"
#include "binary/state.h"

#define CHUNK_SIZE 4096
#define MAX_FILE_GIB 64
#define ADDRESS_LIMIT (UINT64_C(1) << 47)

static void add_extent(const struct binary *binary, GArray *extents, struct extent extent)
{
	extent.size = MIN(extent.size, saturating_subtract(binary->file_size, extent.offset));
	if (extent.size > 0 && saturating_add(extent.address, extent.size) < ADDRESS_LIMIT)
		g_array_append_val(extents, extent);
}

/* For hostile files: no address may have two meanings, and the code may not exceed the file. */
static void drop_overlaps(const struct binary *binary, GArray *extents)
{
	uint64_t end = 0, code_size = 0;
	unsigned kept = 0;

	g_array_sort(extents, compare_leading_keys);
	array_for_each(const struct extent, extent, extents) {
		code_size += extent->is_executable ? extent->size : 0;
		if (extent->address < end || code_size > binary->file_size)
			continue;
		end = extent->address + extent->size;
		g_array_index(extents, struct extent, kept++) = *extent;
	}
	g_array_set_size(extents, kept);
}

static void read_layout(struct binary *binary)
{
	GElf_Phdr segment;
	GElf_Shdr header;

	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			add_extent(binary, binary->segments,
				   (struct extent){segment.p_vaddr, segment.p_filesz,
						   segment.p_offset, segment.p_flags & PF_X});
	}
	drop_overlaps(binary, binary->segments);
	sections_for_each(section, header, binary->elf) {
		const struct extent *home = extent_at(binary->segments, header.sh_addr);

		if (header.sh_flags & SHF_EXECINSTR && home && home->is_executable)
			add_extent(binary, binary->code_sections,
				   (struct extent){header.sh_addr,
						   MIN(header.sh_size,
						       home->address + home->size - header.sh_addr),
						   0, true});
	}
	drop_overlaps(binary, binary->code_sections);
	if (binary->code_sections->len > 0)
		return;
	array_for_each(const struct extent, loaded, binary->segments) {
		if (loaded->is_executable)
			g_array_append_vals(binary->code_sections, loaded, 1);
	}
}

static bool read_header(struct binary *binary, GError **error)
{
	struct stat status;
	GElf_Ehdr header;

	if (fstat(binary->fd, &status) != 0 || !S_ISREG(status.st_mode))
		return fail(error, "%s is not a regular file; name a program or a library",
			    binary->path);
	if (status.st_size >> 30 >= MAX_FILE_GIB)
		return fail(error, "%s has over %d GiB; move its debug info to a separate file",
			    binary->path, MAX_FILE_GIB);
	binary->file_size = status.st_size;
	elf_version(EV_CURRENT);
	binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(binary->elf, &header))
		return fail(error, "%s is not an ELF file; name a program or a library",
			    binary->path);
	binary->machine = machine_of_elf(header.e_machine);
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    !binary->machine || (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return fail(error,
			    "%s is not an x86-64 or arm64 program or library; name one that is",
			    binary->path);
	return true;
}

struct binary *binary_open_fd(int fd, const char *path, const char *root, GError **error)
{
	owned(binary) binary = g_new(struct binary, 1);

	*binary = (struct binary){
		.path = g_strdup(path),
		.root = g_strdup(root),
		.fd = fd,
		.segments = array_new(struct extent),
		.code_sections = array_new(struct extent),
	};
	if (!read_header(binary, error))
		return NULL;
	read_layout(binary);

	void *content = mmap(NULL, binary->file_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (content == MAP_FAILED)
		return fail_null(error, "cannot make room for %s: %m; free some memory", path);
	/* Huge pages would make a few scattered reads cost as much as the whole file. */
	(void)madvise(content, binary->file_size, MADV_NOHUGEPAGE);
	binary->content = content;
	binary->is_chunk_read = g_new0(bool, binary->file_size / CHUNK_SIZE + 1);
	return g_steal_pointer(&binary);
}

struct binary *binary_open(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 ? fail_null(error, "cannot open %s: %m", path)
		      : binary_open_fd(fd, path, NULL, error);
}

void binary_free(struct binary *binary)
{
	GArray *arrays[] = {
		binary->segments,	 binary->code_sections,	   binary->functions,
		binary->aliases,	 binary->frames,	   binary->empty_frames,
		binary->traced_rules,	 binary->traced_functions, binary->inner_symbols,
		binary->split_starts,	 binary->cold_ends,	   binary->relative_relocations,
		binary->linked_slots,	 binary->references.code,  binary->references.tables,
		binary->mapping_symbols, binary->named_veneers,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_clear_pointer(&arrays[i], g_array_unref);
	g_clear_pointer(&binary->functions_by_name, g_hash_table_unref);
	g_clear_pointer(&binary->exclusive_code, g_hash_table_unref);
	g_clear_pointer(&binary->names, g_string_chunk_free);
	g_clear_pointer(&binary->frame_rules, dwarf_cfi_end);
	g_clear_pointer(&binary->debug_file, binary_free);
	if (binary->content)
		munmap(binary->content, binary->file_size);
	g_free(binary->is_chunk_read);
	elf_end(binary->elf);
	close_fd(&binary->fd);
	g_free(binary->go_table);
	g_free(binary->loaded_hash);
	g_free(binary->id);
	g_free(binary->root);
	g_free(binary->path);
	g_free(binary);
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

int binary_fd(const struct binary *binary)
{
	return binary->fd;
}

Elf *binary_elf(const struct binary *binary)
{
	return binary->elf;
}

const struct machine *binary_machine(const struct binary *binary)
{
	return binary->machine;
}

uint64_t binary_file_size(const struct binary *binary)
{
	return binary->file_size;
}

char *binary_folder(const struct binary *binary)
{
	g_autofree char *path = path_of_descriptor(binary->fd);

	return g_path_get_dirname(search_path_in_sysroot(path));
}

static bool is_absent_code(const GElf_Shdr *header)
{
	return header->sh_flags & SHF_EXECINSTR && header->sh_type == SHT_NOBITS;
}

bool binary_is_debug_only(const struct binary *binary)
{
	GElf_Shdr header;

	return section_named(binary->elf, ".text", &header) && is_absent_code(&header);
}

void binary_assume_code(struct binary *binary)
{
	GElf_Shdr header;

	g_array_set_size(binary->segments, 0);
	g_array_set_size(binary->code_sections, 0);
	sections_for_each(section, header, binary->elf) {
		const struct extent code = {header.sh_addr, header.sh_size, 0, true};

		if (is_absent_code(&header) &&
		    saturating_add(code.address, code.size) < ADDRESS_LIMIT)
			g_array_append_val(binary->code_sections, code);
	}
	g_array_sort(binary->code_sections, compare_leading_keys);
}

bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const struct extent *segment = extent_at(binary->segments, address);

	if (!segment || !segment->is_executable)
		return false;
	*offset = address - segment->address + segment->offset;
	return true;
}

void binary_code_range(const struct binary *binary, uint64_t *start, uint64_t *end)
{
	*start = *end = 0;
	array_for_each(const struct extent, segment, binary->segments) {
		if (!segment->is_executable)
			continue;
		*start = *end ? *start : segment->address;
		*end = segment->address + segment->size;
	}
}

static bool read_chunks(struct binary *binary, uint64_t offset, uint64_t size)
{
	for (uint64_t chunk = offset / CHUNK_SIZE; chunk * CHUNK_SIZE < offset + size; chunk++) {
		uint64_t start = chunk * CHUNK_SIZE;
		ssize_t wanted = MIN(CHUNK_SIZE, binary->file_size - start);

		if (!binary->is_chunk_read[chunk] &&
		    pread(binary->fd, binary->content + start, wanted, start) != wanted)
			return false;
		binary->is_chunk_read[chunk] = true;
	}
	return true;
}

const uint8_t *binary_bytes_up_to(struct binary *binary, uint64_t address, uint64_t limit,
				  uint64_t *size)
{
	const struct extent *segment = extent_at(binary->segments, address);

	*size = 0;
	if (!segment)
		return NULL;

	uint64_t offset = address - segment->address + segment->offset;
	uint64_t available = MIN(limit, segment->address + segment->size - address);
	if (!read_chunks(binary, offset, available))
		return NULL;
	*size = available;
	return binary->content + offset;
}

const uint8_t *binary_bytes(struct binary *binary, uint64_t address, uint64_t size)
{
	uint64_t available;
	const uint8_t *bytes = binary_bytes_up_to(binary, address, size, &available);

	return available == size ? bytes : NULL;
}
