#include "wasm/memory.h"

#include <fcntl.h>

#include "target/mappings.h"
#include "target/process.h"

#define PAGES_PER_BATCH 4096
#define PAGES_PER_PIECE 64
/* Documentation/admin-guide/mm/pagemap.rst: present, or swapped out. */
#define PAGE_IN_USE (UINT64_C(3) << 62)
/* glibc's HEAP_MAX_SIZE, to which it aligns the heaps of threads. */
#define ARENA_ALIGNMENT (UINT64_C(64) << 20)

struct memory {
	pid_t pid;
	int content, pages;
};

static int open_file(pid_t thread, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", thread, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

struct memory *memory_open(pid_t pid)
{
	pid_t thread = process_live_thread(pid);
	struct memory *memory = g_new(struct memory, 1);

	*memory = (struct memory){pid, open_file(thread, "mem"), open_file(thread, "pagemap")};
	if (memory->content < 0 || memory->pages < 0)
		g_clear_pointer(&memory, memory_free);
	return memory;
}

void memory_free(struct memory *memory)
{
	close_fd(&memory->content);
	close_fd(&memory->pages);
	g_free(memory);
}

static bool read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
	return pread(fd, buffer, size, offset) == (ssize_t)size;
}

size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	ssize_t length = pread(memory->content, buffer, size, address);

	return MAX(length, 0);
}

bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	return read_at(memory->content, address, buffer, size);
}

GBytes *memory_read_bytes(const struct memory *memory, uint64_t address, size_t size)
{
	g_autofree void *buffer = g_malloc(size);

	return memory_read(memory, address, buffer, size)
		       ? g_bytes_new_take(g_steal_pointer(&buffer), size)
		       : NULL;
}

bool memory_is_alive(const struct memory *memory)
{
	uint64_t page;

	return read_at(memory->pages, 0, &page, sizeof(page));
}

GArray *memory_regions(const struct memory *memory)
{
	g_autofree char *text = process_file(process_live_thread(memory->pid), "maps");

	if (!text || !*text)
		return NULL;

	GArray *regions = array_new(struct region);
	for (char *rest = text, *next; (next = strsep(&rest, "\n"));) {
		struct maps_line line;

		if (!maps_line_parse(next, &line) ||
		    (line.is_private_read_only && !line.is_executable))
			continue;

		bool is_heap = strcmp(line.path, "[heap]") == 0;
		const struct region region = {line.start, line.end, line.is_executable,
					      is_heap || line.start % ARENA_ALIGNMENT == 0};
		if (is_heap || !*line.path || g_str_has_prefix(line.path, "[anon:"))
			g_array_append_val(regions, region);
	}
	return regions;
}

const struct region *regions_find(GArray *regions, uint64_t address)
{
	size_t rank = array_rank(regions, address);
	const struct region *region =
		rank ? &g_array_index(regions, struct region, rank - 1) : NULL;

	return region && address < region->end ? region : NULL;
}

void memory_visit(const struct memory *memory, const struct region *region, memory_visitor *visit,
		  void *data)
{
	const size_t page_size = getpagesize();
	g_autofree uint8_t *piece = g_malloc(PAGES_PER_PIECE * page_size + MEMORY_OVERLAP);
	g_autofree uint64_t *pages = g_new(uint64_t, PAGES_PER_BATCH + 1);
	uint64_t end = region->end / page_size;

	for (uint64_t base = region->start / page_size; base < end; base += PAGES_PER_BATCH) {
		size_t count = MIN(end - base, PAGES_PER_BATCH);

		if (!read_at(memory->pages, base * sizeof(*pages), pages,
			     (count + 1) * sizeof(*pages)))
			return;
		for (size_t first = 0, next; first < count; first = MAX(next, first + 1)) {
			next = first;
			while (next < MIN(count, first + PAGES_PER_PIECE) &&
			       pages[next] & PAGE_IN_USE)
				next++;

			uint64_t address = (base + first) * page_size;
			size_t size = (next - first) * page_size;
			bool continues = base + next < end && pages[next] & PAGE_IN_USE;
			if (size == 0)
				continue;
			memset(piece + size, 0, MEMORY_OVERLAP);
			if (memory_read(memory, address, piece, size + continues * MEMORY_OVERLAP))
				visit(address, piece, size, data);
		}
	}
}
