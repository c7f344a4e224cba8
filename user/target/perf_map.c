#include "target/perf_map.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/input.h"
#include "base/log.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 48)

/* "START SIZE NAME", the numbers in hex. */
static bool parse_line(char *line, struct function *function)
{
	char *size, *name;

	function->address = g_ascii_strtoull(line, &size, 16);
	function->size = g_ascii_strtoull(size, &name, 16);
	if (!g_ascii_isspace(*size) || !g_ascii_isspace(*name))
		return false;
	function->name = g_strstrip(name);
	return *function->name && function->address < ADDRESS_LIMIT && function->size > 0 &&
	       function->size < ADDRESS_LIMIT;
}

/* Names point into the text, so their addresses give the order of the lines. */
static void drop_replaced(GArray *functions)
{
	struct function *kept = (void *)functions->data;
	unsigned count = 0;

	array_for_each(const struct function, function, functions) {
		const struct function *last = count ? &kept[count - 1] : NULL;

		if (!last || last->address + last->size <= function->address)
			kept[count++] = *function;
		else if (last->name < function->name)
			kept[count - 1] = *function;
	}
	g_array_set_size(functions, count);
}

struct perf_map *perf_map_parse(char *text)
{
	struct perf_map *map = g_new(struct perf_map, 1);

	*map = (struct perf_map){array_new(struct function), text};
	for (char *line; (line = strsep(&text, "\n"));) {
		struct function function = {0};

		if (parse_line(line, &function))
			g_array_append_val(map->functions, function);
	}
	g_array_sort(map->functions, compare_leading_keys);
	drop_replaced(map->functions);
	return map;
}

/*
 * Anyone can write to /tmp and we are root, so follow no link out of it, and read the file only if
 * the target's user owns it.
 */
static char *read_text(const struct image *generated)
{
	g_autofree char *path = g_strdup_printf("tmp/perf-%d.map", generated->inner_pid);
	struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT};
	owned_fd fd = syscall(SYS_openat2, generated->root, path, &how, sizeof(how));
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1 ||
	    status.st_uid != generated->owner)
		return NULL;

	g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GBytes) content = input_read(reopened, PERF_MAP_SIZE_LIMIT, NULL);
	if (!content) {
		log_warning("generated code stays unnamed: /%s is unreadable or over %zu MiB", path,
			    PERF_MAP_SIZE_LIMIT >> 20);
		return NULL;
	}
	return g_strndup(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

struct perf_map *perf_map_read(const struct image *generated)
{
	return perf_map_parse(read_text(generated));
}

void perf_map_free(struct perf_map *map)
{
	g_array_unref(map->functions);
	g_free(map->text);
	g_free(map);
}

const struct function *perf_map_function_at(const struct perf_map *map, uint64_t address)
{
	size_t rank = array_rank(map->functions, address);
	const struct function *function =
		rank ? &g_array_index(map->functions, struct function, rank - 1) : NULL;

	return function && address - function->address < function->size ? function : NULL;
}
