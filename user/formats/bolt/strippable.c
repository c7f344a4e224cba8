/*
 * BOLT needs more program headers than fit after the ELF header, so it puts them into its new
 * segment, where no section covers them. GNU strip and older llvm-strips lay a file out by its
 * sections, and break such a one. (-use-gnu-stack keeps the headers in place by giving up the one
 * that keeps the stack from being executable.)
 *
 * So the headers go back to the front, and what is in their way moves to the end of the last
 * segment. Only program headers and dynamic tags lead to those sections, never the code.
 */
#include "formats/bolt/strippable.h"

#define LARGEST_ALIGNMENT 64

struct move {
	Elf64_Shdr *section;
	uint64_t offset, address;
};

struct plan {
	Elf64_Phdr *first, *last;     /* Of the loaded segments. */
	uint64_t front_end, back_end; /* The offsets up to which those two are filled. */
	GArray *moves;
};

static uint64_t end_of(const Elf64_Phdr *segment)
{
	return segment->p_offset + segment->p_filesz;
}

static uint64_t table_end(const struct file_image *image)
{
	return sizeof(Elf64_Ehdr) + image->segments->len * sizeof(Elf64_Phdr);
}

static bool is_loaded(const Elf64_Shdr *section)
{
	return section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS;
}

static bool can_move(const struct file_image *image, const Elf64_Shdr *section)
{
	switch (section->sh_type) {
	case SHT_NOTE:
	case SHT_HASH:
	case SHT_GNU_HASH:
	case SHT_DYNSYM:
		return section->sh_addralign <= LARGEST_ALIGNMENT;
	default:
		return strcmp(file_image_section_name(image, section), ".interp") == 0 &&
		       section->sh_addralign <= LARGEST_ALIGNMENT;
	}
}

static int compare_offsets(const void *a, const void *b)
{
	return compare_numbers((*(const Elf64_Shdr *const *)a)->sh_offset,
			       (*(const Elf64_Shdr *const *)b)->sh_offset);
}

static void place(struct plan *plan, Elf64_Shdr *section, const Elf64_Phdr *segment, uint64_t *end)
{
	uint64_t offset = align_up(*end, section->sh_addralign);
	struct move move = {section, offset, segment->p_vaddr + offset - segment->p_offset};

	g_array_append_val(plan->moves, move);
	*end = offset + section->sh_size;
}

/* Notes should stay in front: a core dump holds a file's first page, and with it the build id. */
static bool plan_moves(const struct file_image *image, struct plan *plan, bool notes_stay)
{
	g_autoptr(GPtrArray) sections = g_ptr_array_new();
	bool follows_note = false;

	array_for_each(Elf64_Shdr, section, image->sections) {
		if (is_loaded(section))
			g_ptr_array_add(sections, section);
	}
	g_ptr_array_sort(sections, compare_offsets);
	g_array_set_size(plan->moves, 0);
	plan->front_end = table_end(image);
	plan->back_end = end_of(plan->last);
	pointers_for_each(Elf64_Shdr, section, sections) {
		bool is_note = section->sh_type == SHT_NOTE;

		/* Notes in a row may share a program header, so they stay together. */
		if (section->sh_offset >= plan->front_end && !(is_note && follows_note))
			return true;
		if (!can_move(image, section))
			return false;
		if (is_note && notes_stay)
			place(plan, section, plan->first, &plan->front_end);
		else
			place(plan, section, plan->last, &plan->back_end);
		follows_note = is_note;
	}
	return false;
}

static bool find_ends(const struct file_image *image, struct plan *plan)
{
	array_for_each(Elf64_Phdr, segment, image->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (plan->last && segment->p_offset < end_of(plan->last))
			return false;
		plan->first = plan->first ?: segment;
		plan->last = segment;
	}
	return plan->first != plan->last && plan->first->p_offset == 0 &&
	       plan->last->p_filesz == plan->last->p_memsz &&
	       end_of(plan->last) <= image->bytes->len;
}

static void redirect_segments(struct file_image *image, const struct move *move,
			      GArray *old_segments)
{
	for (unsigned i = 0; i < old_segments->len; i++) {
		const Elf64_Phdr *old = &g_array_index(old_segments, Elf64_Phdr, i);
		Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);

		if (old->p_type != PT_LOAD && old->p_offset == move->section->sh_offset) {
			segment->p_offset = move->offset;
			segment->p_vaddr = segment->p_paddr = move->address;
		}
	}
}

static void redirect_tags(struct file_image *image, const struct move *move)
{
	const Elf64_Shdr *dynamic = file_image_section(image, ".dynamic");
	Elf64_Dyn tag;

	for (uint64_t at = 0; dynamic && at + sizeof(tag) <= dynamic->sh_size; at += sizeof(tag)) {
		memcpy(&tag, file_image_content(image, dynamic) + at, sizeof(tag));
		if ((tag.d_tag == DT_HASH || tag.d_tag == DT_GNU_HASH || tag.d_tag == DT_SYMTAB) &&
		    tag.d_un.d_ptr == move->section->sh_addr) {
			tag.d_un.d_ptr = move->address;
			memcpy(file_image_content(image, dynamic) + at, &tag, sizeof(tag));
		}
	}
}

static void redirect_symbols(struct file_image *image, const struct move *move)
{
	const Elf64_Shdr *table = file_image_section(image, ".symtab");
	Elf64_Sym symbol;

	for (uint64_t at = 0; table && at + sizeof(symbol) <= table->sh_size;
	     at += sizeof(symbol)) {
		memcpy(&symbol, file_image_content(image, table) + at, sizeof(symbol));
		if (symbol.st_shndx ==
		    move->section - (Elf64_Shdr *)(void *)image->sections->data) {
			symbol.st_value += move->address - move->section->sh_addr;
			memcpy(file_image_content(image, table) + at, &symbol, sizeof(symbol));
		}
	}
}

static void move_sections(struct file_image *image, GArray *moves)
{
	g_autoptr(GArray) old_segments = g_array_copy(image->segments);
	g_autoptr(GString) contents = g_string_new(NULL);

	array_for_each(const struct move, move, moves) {
		char *content = file_image_content(image, move->section);

		g_string_append_len(contents, content, move->section->sh_size);
		memset(content, 0, move->section->sh_size);
	}

	const char *content = contents->str;
	array_for_each(const struct move, move, moves) {
		redirect_segments(image, move, old_segments);
		redirect_tags(image, move);
		redirect_symbols(image, move);
		move->section->sh_offset = move->offset;
		move->section->sh_addr = move->address;
		memcpy(file_image_content(image, move->section), content, move->section->sh_size);
		content += move->section->sh_size;
	}
}

/* The segment that held the headers now begins with its first section. */
static void trim_segment(struct file_image *image, Elf64_Phdr *segment)
{
	uint64_t gap = segment->p_filesz;

	array_for_each(const Elf64_Shdr, section, image->sections) {
		if (is_loaded(section) && section->sh_offset >= segment->p_offset)
			gap = MIN(gap, section->sh_offset - segment->p_offset);
	}
	segment->p_offset += gap;
	segment->p_paddr = segment->p_vaddr += gap;
	segment->p_filesz -= gap;
	segment->p_memsz -= gap;
}

static void extend_segment(Elf64_Phdr *segment, uint64_t end)
{
	segment->p_filesz = MAX(segment->p_filesz, end - segment->p_offset);
	segment->p_memsz = MAX(segment->p_memsz, segment->p_filesz);
}

/* In a static program, BOLT leaves .rela.plt linked to where the symbol table was. */
static void drop_stale_links(struct file_image *image)
{
	array_for_each(Elf64_Shdr, section, image->sections) {
		if (section->sh_type == SHT_RELA && is_loaded(section) &&
		    (section->sh_link >= image->sections->len ||
		     g_array_index(image->sections, Elf64_Shdr, section->sh_link).sh_type !=
			     SHT_DYNSYM))
			section->sh_link = SHN_UNDEF;
	}
}

bool bolt_make_strippable(struct file_image *image)
{
	g_autoptr(GArray) moves = array_new(struct move);
	struct plan plan = {.moves = moves};

	drop_stale_links(image);
	if (image->header.e_phoff == sizeof(Elf64_Ehdr))
		return true;
	if (!find_ends(image, &plan) ||
	    (!plan_moves(image, &plan, true) && !plan_moves(image, &plan, false)))
		return false;
	file_image_insert(image, end_of(plan.last),
			  align_up(plan.back_end - end_of(plan.last), LARGEST_ALIGNMENT));
	move_sections(image, moves);
	extend_segment(plan.first, plan.front_end);
	extend_segment(plan.last, plan.back_end);
	array_for_each(Elf64_Phdr, segment, image->segments) {
		if (segment->p_type == PT_LOAD && segment->p_offset == image->header.e_phoff)
			trim_segment(image, segment);
		if (segment->p_type == PT_PHDR) {
			segment->p_offset = sizeof(Elf64_Ehdr);
			segment->p_paddr = segment->p_vaddr =
				plan.first->p_vaddr + sizeof(Elf64_Ehdr);
		}
	}
	image->header.e_phoff = sizeof(Elf64_Ehdr);
	return true;
}
