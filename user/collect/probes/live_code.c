#include "collect/probes/live_code.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "base/log.h"
#include "binary/instruction.h"
#include "machine/effects.h"
#include "target/process.h"

#define CHUNK_SIZE 4096

struct live_code {
	struct binary *binary;
	pid_t thread;
	bool is_mapped;
	uint64_t bias;
	uint64_t chunk_address;
	ssize_t chunk_size;
	uint8_t chunk[CHUNK_SIZE + LONGEST_INSTRUCTION];
};

struct live_code *live_code_new(const struct member *member, const struct image *image)
{
	struct live_code *code = g_new0(struct live_code, 1);
	const struct mapping *mapping = member_mapping_of(member, image);

	code->binary = image->binary;
	code->thread = process_live_thread(member->pid);
	code->chunk_address = UINT64_MAX;
	code->is_mapped = mapping;
	code->bias = mapping ? mapping->bias : 0;
	return code;
}

void live_code_free(struct live_code *code)
{
	g_free(code);
}

static void read_chunk(struct live_code *code, uint64_t address)
{
	const struct iovec local = {code->chunk, sizeof(code->chunk)};
	const struct iovec remote = {(void *)address, sizeof(code->chunk)};

	code->chunk_address = address;
	code->chunk_size = process_vm_readv(code->thread, &local, 1, &remote, 1, 0);
}

/* `bytes` holds at least one instruction. Both machines are little-endian. */
static bool is_breakpoint(const struct machine_effects *effects, const void *bytes)
{
	return memcmp(bytes, &effects->breakpoint, effects->breakpoint_size) == 0;
}

void live_code_repair(const struct member *member, const struct mapping *copy, GArray *sites)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", process_live_thread(member->pid));
	owned_fd memory = open(path, O_RDWR | O_CLOEXEC);
	const struct machine_effects *effects = binary_machine(copy->image->binary)->effects;
	ssize_t size = effects->breakpoint_size;

	for (size_t i = 0; i < sites->len; i++) {
		uint64_t site =
			*(uint64_t *)(void *)(sites->data + i * g_array_get_element_size(sites));
		uint64_t address = site + copy->bias;
		const uint8_t *original = binary_bytes(copy->image->binary, site, size);
		uint32_t live;

		if (address >= copy->start && address < copy->end && original &&
		    pread(memory, &live, size, address) == size && is_breakpoint(effects, &live) &&
		    pwrite(memory, original, size, address) != size)
			log_warning(
				"cannot take a probe out of the code that process %d copied: %m",
				member->pid);
	}
}

bool live_code_matches(struct live_code *code, uint64_t address)
{
	uint64_t offset = (address + code->bias) % CHUNK_SIZE;
	struct instruction instruction;

	if (!code->is_mapped)
		return true;
	if (!instruction_decode(code->binary, address, &instruction))
		return false;
	if (code->chunk_address != address + code->bias - offset)
		read_chunk(code, address + code->bias - offset);
	if (code->chunk_size < (ssize_t)(offset + instruction.length))
		return true;

	const struct machine_effects *effects = binary_machine(code->binary)->effects;
	const uint8_t *file = binary_bytes(code->binary, address, instruction.length);
	const uint8_t *live = code->chunk + offset;
	/* Another capture may have a probe there. */
	size_t hidden = is_breakpoint(effects, live) ? effects->breakpoint_size : 0;
	return memcmp(live + hidden, file + hidden, instruction.length - hidden) == 0;
}
