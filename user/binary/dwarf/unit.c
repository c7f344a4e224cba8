#include "binary/dwarf/unit.h"

#include "binary/dwarf/attribute.h"

/* DW_AT_GNU_discriminator, which older versions of <dwarf.h> lack. */
#define AT_CALL_DISCRIMINATOR 0x2136

/* A function, or an inlined call. */
struct scope {
	Dwarf_Die die;
	uint32_t parent; /* NO_OWNER for a function. */
	uint32_t depth;	 /* 1 for a function, and 1 more for each inlined call. */
	/* Read on first use: its own name and declaration, and the place of the call. */
	struct source_frame frame;
};

struct walk {
	const struct unit *unit;
	struct unit_context *context;
	GArray *scopes, *ranges;
	Dwarf_Off last_offset;
};

static void note_fault(struct unit_context *context, const char *fault)
{
	if (!context->fault)
		context->fault = g_strdup(fault);
}

static void note_damage(struct unit_context *context)
{
	note_fault(context, "its DWARF is damaged; rebuild it, or fetch its debug file again");
}

static struct scope *scope_at(GArray *scopes, uint32_t index)
{
	return &g_array_index(scopes, struct scope, index);
}

void unit_collect_ranges(const struct unit *unit, struct unit_context *context, Dwarf_Die *die,
			 uint32_t owner, GArray *ranges)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = unit->split ? split_unit_ranges(unit->split, die, next, &base, &start, &end)
				   : dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		struct owned_range range = {start, end, owner};

		if (context->ranges_left == 0) {
			note_damage(context);
			return;
		}
		context->ranges_left--;
		/* Linkers leave the entries of discarded code behind, at address 0 or -1. */
		if (start && start >= context->code_start && start < end &&
		    end <= context->code_end)
			g_array_append_val(ranges, range);
	}
}

/* Returns the scope that the entry's children are in. */
static uint32_t add_scope(struct walk *walk, Dwarf_Die *die, uint32_t parent)
{
	struct scope scope = {.die = *die, .parent = parent, .depth = 1};
	guint range_count = walk->ranges->len;

	unit_collect_ranges(walk->unit, walk->context, die, walk->scopes->len, walk->ranges);
	if (parent != NO_OWNER)
		scope.depth += scope_at(walk->scopes, parent)->depth;
	else if (walk->ranges->len == range_count)
		return NO_OWNER;
	g_array_append_val(walk->scopes, scope);
	return walk->scopes->len - 1;
}

/* Functions can be anywhere in the tree: in namespaces, in classes and in other functions. */
static void walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, unsigned depth)
{
	Dwarf_Die die;
	int status;

	if (depth == MAX_SCOPE_DEPTH)
		return;
	for (status = dwarf_child(parent, &die); status == 0;
	     status = dwarf_siblingof(&die, &die)) {
		/*
		 * In damaged DWARF a sibling link can point backwards, and the walk would repeat
		 * itself.
		 */
		if (dwarf_dieoffset(&die) <= walk->last_offset)
			break;
		walk->last_offset = dwarf_dieoffset(&die);

		int tag = dwarf_tag(&die);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram)
			inner = add_scope(walk, &die, NO_OWNER);
		else if (tag == DW_TAG_inlined_subroutine && scope != NO_OWNER)
			inner = add_scope(walk, &die, scope);
		walk_children(walk, &die, inner, depth + 1);
	}
	if (status != 1)
		note_damage(walk->context);
}

static Dwarf_Die *root_of(struct unit *unit)
{
	return unit->split ? &unit->split->die : &unit->die;
}

static void read_once(struct unit *unit, struct unit_context *context)
{
	if (unit->scopes)
		return;

	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) ranges = array_new(struct owned_range);
	struct walk walk = {unit, context, array_new(struct scope), ranges, 0};
	uint8_t type = 0;

	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton)
		unit->split = split_unit_find(&context->split_sources, &unit->die, &error);
	if (error)
		note_fault(context, error->message);
	else
		walk_children(&walk, root_of(unit), NO_OWNER, 0);
	unit->scopes = walk.scopes;
	unit->scope_map = range_map_new(ranges, LAST_RANGE_WINS);
	unit->paths = g_hash_table_new(NULL, NULL);
}

static const char *whole_path(struct unit *unit, struct unit_context *context, const char *name)
{
	if (!name || g_path_is_absolute(name))
		return name ?: "";

	char *path = g_hash_table_lookup(unit->paths, name);

	if (!path) {
		const char *directory = attribute_own_text(&unit->die, DW_AT_comp_dir);
		/*
		 * If the build directory is relative, libdw has already put it in front of the
		 * name.
		 */
		g_autofree char *joined = directory && g_path_is_absolute(directory)
						  ? g_build_filename(directory, name, NULL)
						  : g_strdup(name);

		path = g_string_chunk_insert_const(context->paths, joined);
		g_hash_table_insert(unit->paths, (char *)name, path);
	}
	return path;
}

static const char *call_file(struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, attribute_number(call, DW_AT_call_file, SIZE_MAX), NULL, NULL);
}

static void describe_scope(struct unit *unit, struct unit_context *context, struct scope *scope)
{
	Dwarf_Die *die = &scope->die;
	struct source_frame *frame = &scope->frame;

	frame->function = attribute_text(die, DW_AT_linkage_name);
	if (!frame->function)
		frame->function = attribute_text(die, DW_AT_MIPS_linkage_name);
	if (!frame->function)
		frame->function = attribute_text(die, DW_AT_name) ?: "";
	frame->function_line = attribute_number(die, DW_AT_decl_line, 0);
	if (scope->parent == NO_OWNER)
		return;
	frame->file = whole_path(unit, context, call_file(unit, die));
	frame->line = attribute_number(die, DW_AT_call_line, 0);
	frame->column = attribute_number(die, DW_AT_call_column, 0);
	frame->discriminator = attribute_number(die, AT_CALL_DISCRIMINATOR, 0);
}

static bool find_line(struct unit *unit, struct unit_context *context, uint64_t address,
		      struct source_frame *place)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line = 0, column = 0;

	*place = (struct source_frame){.function = "", .file = ""};
	if (!row)
		return false;
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	dwarf_linediscriminator(row, &place->discriminator);
	place->file = whole_path(unit, context, dwarf_linesrc(row, NULL, NULL));
	place->line = line;
	place->column = column;
	return true;
}

size_t unit_frames(struct unit *unit, struct unit_context *context, uint64_t address,
		   struct source_frame *frames)
{
	struct source_frame place;

	read_once(unit, context);

	bool has_line = find_line(unit, context, address, &place);
	uint32_t innermost = range_map_owner(unit->scope_map, address);

	if (innermost == NO_OWNER) {
		frames[0] = place;
		return has_line;
	}
	for (uint32_t index = innermost; index != NO_OWNER;) {
		struct scope *scope = scope_at(unit->scopes, index);

		if (!scope->frame.function)
			describe_scope(unit, context, scope);
		place.function = scope->frame.function;
		place.function_line = scope->frame.function_line;
		frames[scope->depth - 1] = place;
		place = scope->frame;
		index = scope->parent;
	}
	return scope_at(unit->scopes, innermost)->depth;
}

const char *unit_text(struct unit *unit, struct unit_context *context, unsigned attribute)
{
	read_once(unit, context);
	return attribute_own_text(root_of(unit), attribute) ?: "";
}

bool unit_is_external(struct unit *unit, struct unit_context *context, uint64_t address)
{
	read_once(unit, context);
	for (uint32_t index = range_map_owner(unit->scope_map, address); index != NO_OWNER;) {
		struct scope *scope = scope_at(unit->scopes, index);

		if (scope->parent == NO_OWNER)
			return dwarf_hasattr_integrate(&scope->die, DW_AT_external);
		index = scope->parent;
	}
	return false;
}

void unit_done(struct unit *unit)
{
	g_clear_pointer(&unit->split, split_unit_free);
	g_clear_pointer(&unit->scopes, g_array_unref);
	g_clear_pointer(&unit->scope_map, g_array_unref);
	g_clear_pointer(&unit->paths, g_hash_table_unref);
}
