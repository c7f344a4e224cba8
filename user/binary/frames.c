#include "binary/frames.h"

#include <dwarf.h>

#include "base/byte_cursor.h"
#include "binary/sections.h"
#include "binary/state.h"

#define LONGEST_AUGMENTATION 8
#define LONGEST_TABLE_HEADER 64
#define INDEX_COUNT_ENCODING 2 /* Its offset in .eh_frame_hdr. */

/* Bounds the table: each call site has at least a byte of code, and at most this many here. */
#define LONGEST_CALL_SITE 32

struct reader {
	struct byte_cursor bytes;
	uint64_t address; /* Of the cursor's first byte. */
};

/* What a common information entry (CIE) says about the frames that use it. */
struct encodings {
	uint8_t address, exception_table;
	bool has_augmentation, is_usable;
	uint64_t address_of_entry;
};

static struct reader reader_at(struct binary *binary, uint64_t address, uint64_t limit)
{
	struct reader reader = {.address = address};

	reader.bytes.data = binary_bytes_up_to(binary, address, limit, &reader.bytes.size);
	return reader;
}

static uint64_t read_number(struct byte_cursor *bytes, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return byte_cursor_leb128(bytes, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return byte_cursor_take(bytes, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)byte_cursor_take(bytes, 2);
	case DW_EH_PE_udata4:
		return byte_cursor_take(bytes, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)byte_cursor_take(bytes, 4);
	default:
		return byte_cursor_take(bytes, 8);
	}
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
	uint64_t place = reader->address + reader->bytes.position;
	uint64_t value = encoding == DW_EH_PE_omit ? 0 : read_number(&reader->bytes, encoding);

	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? place + value : value;
}

static struct encodings read_common_entry(const struct reader *section, uint64_t position)
{
	struct encodings encodings = {DW_EH_PE_absptr, DW_EH_PE_omit, false, false,
				      section->address + position};
	struct byte_cursor bytes = byte_cursor_at(&section->bytes, position + 4);
	char letters[LONGEST_AUGMENTATION + 1] = "";

	if (byte_cursor_take(&bytes, 4) != 0)
		return encodings;

	byte_cursor_take(&bytes, 1); /* The version. */
	for (char *letter = letters; (*letter = byte_cursor_take(&bytes, 1)); letter++) {
		if (letter == letters + LONGEST_AUGMENTATION)
			return encodings;
	}
	byte_cursor_leb128(&bytes, false); /* Alignments, and the return address's column. */
	byte_cursor_leb128(&bytes, true);
	byte_cursor_leb128(&bytes, false);
	encodings.has_augmentation = letters[0] == 'z';
	if (encodings.has_augmentation)
		byte_cursor_leb128(&bytes, false);
	for (const char *letter = letters + encodings.has_augmentation; *letter; letter++) {
		/* These have no data. They name arm64's second signing key, and its tagged stacks.
		 */
		if (*letter == 'B' || *letter == 'G')
			continue;

		uint8_t encoding = byte_cursor_take(&bytes, 1);
		if (*letter == 'R')
			encodings.address = encoding;
		else if (*letter == 'L')
			encodings.exception_table = encoding;
		else if (*letter == 'P')
			read_number(&bytes, encoding);
		/*
		 * Such as 'S', for a signal trampoline. Its frame starts a byte early, so it is
		 * left out.
		 */
		else
			return encodings;
	}
	encodings.is_usable = !bytes.overrun;
	return encodings;
}

/*
 * Whether the frame adds no rule at its first address: it starts by advancing, or has only padding.
 */
static bool begins_with_advance(struct byte_cursor rules)
{
	uint8_t operation = DW_CFA_nop;

	while (operation == DW_CFA_nop && !rules.overrun)
		operation = byte_cursor_take(&rules, 1);
	return operation == DW_CFA_nop ||
	       (operation > DW_CFA_advance_loc && operation < DW_CFA_offset);
}

static void read_frame(struct reader entry, struct encodings encodings, struct binary *binary)
{
	struct frame frame = {.address = read_pointer(&entry, encodings.address)};

	frame.size = read_number(&entry.bytes, encodings.address);

	uint64_t extra = encodings.has_augmentation ? byte_cursor_leb128(&entry.bytes, false) : 0;
	struct byte_cursor rules = entry.bytes;

	byte_cursor_slice(&rules, extra);
	if (extra > 0)
		frame.exception_table = read_pointer(&entry, encodings.exception_table);
	if (begins_with_advance(rules))
		frame.initial_rules = encodings.address_of_entry;
	if (!encodings.is_usable || entry.bytes.overrun)
		return;
	if (frame.size > 0)
		g_array_append_val(binary->frames, frame);
	else
		g_array_append_val(binary->empty_frames, frame.address);
}

static struct reader find_section(struct binary *binary)
{
	GElf_Shdr header;
	GElf_Phdr segment;

	if (section_named(binary->elf, ".eh_frame", &header))
		return reader_at(binary, header.sh_addr, header.sh_size);
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;

		struct reader index = reader_at(binary, segment.p_vaddr, LONGEST_TABLE_HEADER);
		uint8_t encoding = byte_cursor_take(&index.bytes, 4) >> 8;
		return reader_at(binary, read_pointer(&index, encoding), UINT64_MAX);
	}
	return (struct reader){0};
}

GArray *binary_frames(struct binary *binary)
{
	if (binary->frames)
		return binary->frames;

	struct reader section = find_section(binary);
	struct encodings encodings = {0};
	uint64_t common_position = UINT64_MAX, size;

	binary->frames = array_new(struct frame);
	binary->empty_frames = array_new(uint64_t);
	while ((size = byte_cursor_take(&section.bytes, 4)) > 0) {
		uint64_t position = section.bytes.position;
		struct reader entry = {byte_cursor_slice(&section.bytes, size),
				       section.address + position};
		uint64_t distance = byte_cursor_take(&entry.bytes, 4);

		if (distance == 0 || distance > position)
			continue;
		if (position - distance != common_position)
			encodings =
				read_common_entry(&section, common_position = position - distance);
		read_frame(entry, encodings, binary);
	}
	g_array_sort(binary->frames, compare_leading_keys);
	g_array_sort(binary->empty_frames, compare_leading_keys);
	return binary->frames;
}

const struct frame *binary_frame_at(struct binary *binary, uint64_t address)
{
	return array_find(binary_frames(binary), address);
}

bool binary_has_empty_frame_at(struct binary *binary, uint64_t address)
{
	binary_frames(binary);
	return array_find(binary->empty_frames, address);
}

/*
 * An empty frame has the same address as the next, and the linker's index may lead to the wrong
 * one. So our copy of the index is marked as absent, which makes libdw search the frames
 * themselves.
 */
static void hide_misleading_index(struct binary *binary)
{
	Elf_Data *index = elf_rawdata(section_named(binary->elf, ".eh_frame_hdr", NULL), NULL);

	binary_frames(binary);
	if (binary->empty_frames->len > 0 && index && index->d_buf &&
	    index->d_size > INDEX_COUNT_ENCODING)
		((uint8_t *)index->d_buf)[INDEX_COUNT_ENCODING] = DW_EH_PE_omit;
}

Dwarf_CFI *binary_frame_rules(struct binary *binary)
{
	if (binary->tried_frame_rules)
		return binary->frame_rules;
	binary->tried_frame_rules = true;
	hide_misleading_index(binary);
	/*
	 * Without .eh_frame, libdw loads the whole file, and libelf then loses the sections it had
	 * read.
	 */
	if (section_named(binary->elf, ".eh_frame", NULL) || !elf_nextscn(binary->elf, NULL))
		binary->frame_rules = dwarf_getcfi_elf(binary->elf);
	return binary->frame_rules;
}

static bool rules_show_frame(struct binary *binary, uint64_t address)
{
	g_autofree Dwarf_Frame *rules = NULL;
	Dwarf_Op *base;
	size_t length;

	if (dwarf_cfi_addrframe(binary_frame_rules(binary), address, &rules) != 0 ||
	    dwarf_frame_cfa(rules, &base, &length) != 0 || length == 0)
		return false;
	return length > 1 || base->atom != DW_OP_bregx ||
	       base->number != binary->machine->stack_pointer_column ||
	       base->number2 != binary->machine->pushed_by_call;
}

/*
 * Asking libdw is slow: it would be a third of the time to list a stripped server's functions. Most
 * functions start with the rules of the same CIE, so the answer for that is cached.
 */
bool binary_is_inside_frame(struct binary *binary, uint64_t address)
{
	const struct frame *frame = binary_frame_at(binary, address);

	if (!frame || !frame->initial_rules)
		return rules_show_frame(binary, address);
	if (binary->last_initial_rules != frame->initial_rules) {
		binary->last_initial_rules = frame->initial_rules;
		binary->initial_rules_show_frame = rules_show_frame(binary, address);
	}
	return binary->initial_rules_show_frame;
}

void binary_landing_pads(struct binary *binary, const struct function *function, GArray *pads)
{
	const struct frame *frame = binary_frame_at(binary, function->address);

	if (!frame || !frame->exception_table)
		return;

	struct reader header = reader_at(binary, frame->exception_table, LONGEST_TABLE_HEADER);
	uint8_t base_encoding = byte_cursor_take(&header.bytes, 1);
	uint64_t base = base_encoding == DW_EH_PE_omit ? function->address
						       : read_pointer(&header, base_encoding);
	if (byte_cursor_take(&header.bytes, 1) != DW_EH_PE_omit)
		byte_cursor_leb128(&header.bytes, false); /* The offset of the type table. */

	uint8_t encoding = byte_cursor_take(&header.bytes, 1);
	uint64_t size = byte_cursor_leb128(&header.bytes, false);
	struct byte_cursor sites = reader_at(binary, header.address + header.bytes.position,
					     MIN(size, function->size * LONGEST_CALL_SITE))
					   .bytes;
	while (!header.bytes.overrun && !sites.overrun) {
		read_number(&sites, encoding); /* The start and the length of the call site. */
		read_number(&sites, encoding);

		uint64_t offset = read_number(&sites, encoding), pad = base + offset;
		byte_cursor_leb128(&sites, false); /* The action. */
		if (offset && !sites.overrun)
			g_array_append_val(pads, pad);
	}
}
