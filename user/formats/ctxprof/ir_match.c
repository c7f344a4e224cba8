#include "formats/ctxprof/ir_match.h"

#include "binary/dwarf/discriminator.h"

#define NO_LOCATION UINT64_MAX

/* Without a limit, add_unsampled_callee() would follow a recursive function for ever. */
#define MAX_UNSAMPLED_DEPTH 4

/*
 * A source location that DWARF gives for machine code. It is a table row, whose key is all members
 * before `index`.
 */
struct dwarf_location {
	uint64_t scope; /* The index of the inlined call that it is inside, or NO_LOCATION. */
	const char *function;
	uint64_t line, column, discriminator, is_exceptional;
	uint64_t index;
};

struct insn_source {
	uint64_t location;
	uint32_t copies;
};

/* What DWARF says of a function's code. */
struct code_info {
	const struct ir_function *function;
	const char *source;
	struct table locations;	   /* An inlined call comes before the locations inside it. */
	struct insn_source *insns; /* NULL until the locations are read. */
	struct mismatch mismatch;
};

/* The place in the IR that a source location corresponds to. */
struct position {
	struct body *body;	      /* NULL if that is unknown. */
	const struct ir_place *place; /* NULL if only the body is known. */
	bool is_exceptional;
	/* These add up the instructions at the location. */
	struct place_tally tally;
	uint64_t last_block;
};

/* The callee of a call instruction. Both members are NULL for an indirect call. */
struct callee {
	const struct ir_function *function;
	const char *name; /* It may end in "@PLT". */
};

struct body *body_new(const struct ir_function *function)
{
	struct body *body = g_new(struct body, 1);

	*body = (struct body){
		.function = function,
		.places = g_new0(struct place_tally, 2 * function->places->len),
		.sites = g_new0(struct site_tally, function->sites->len + 1),
		.calls = array_new(struct body_call),
	};
	return body;
}

void body_free(struct body *body)
{
	for (guint i = 0; i <= body->function->sites->len; i++)
		g_slist_free_full(body->sites[i].inlined, (GDestroyNotify)body_free);
	g_free(body->places);
	g_free(body->sites);
	g_array_unref(body->calls);
	g_clear_pointer(&body->evidence, g_array_unref);
	g_free(body);
}

static struct code_info *code_info_of(struct matcher *matcher, const struct code *code)
{
	struct code_info *about = g_hash_table_lookup(matcher->code_infos, code);

	if (!about) {
		about = g_new0(struct code_info, 1);
		about->source = debug_info_unit_name(matcher->info, code->function->address);
		about->function = ir_map_find(matcher->map, code->name, about->source);
		table_init(&about->locations, sizeof(struct dwarf_location),
			   offsetof(struct dwarf_location, index) / sizeof(uint64_t));
		g_hash_table_insert(matcher->code_infos, (void *)code, about);
	}
	return about;
}

const struct ir_function *matcher_function(struct matcher *matcher, const struct code *code)
{
	return code ? code_info_of(matcher, code)->function : NULL;
}

struct mismatch matcher_mismatch(struct matcher *matcher, const struct code *code)
{
	return code_info_of(matcher, code)->mismatch;
}

static void read_locations(const struct matcher *matcher, const struct code *code,
			   struct code_info *about)
{
	/* GCC numbers its discriminators in its own way, so they cannot match those of the IR. */
	bool is_clang_code = !g_str_has_prefix(
		debug_info_producer(matcher->info, code->function->address), "GNU ");

	about->insns = g_new(struct insn_source, code->insns->len + 1);
	array_for_each(const struct insn, insn, code->insns) {
		struct insn_source *source = &about->insns[code_index(code, insn)];
		const struct source_frame *frames;
		size_t depth =
			insn->is_nop ? 0 : debug_info_frames(matcher->info, insn->address, &frames);

		*source = (struct insn_source){NO_LOCATION, 1};
		for (size_t i = 0; i < depth; i++) {
			struct discriminator unpacked =
				discriminator_unpack(is_clang_code ? frames[i].discriminator : 0);
			struct dwarf_location location = {
				source->location,	   frames[i].function, frames[i].line,
				frames[i].column,	   unpacked.base,      insn->is_exceptional,
				about->locations.rows->len};
			const uint64_t *known = table_values(&about->locations, &location);

			*source = (struct insn_source){known ? *known : location.index,
						       unpacked.copies};
			if (!known)
				table_add(&about->locations, &location);
		}
	}
}

static bool is_callee(const struct ir_site *site, struct callee callee)
{
	size_t length = callee.name ? strcspn(callee.name, "@") : 0;

	if (site->callee && site->callee == callee.function)
		return true;
	return site->callee_name && length &&
	       strncmp(site->callee_name, callee.name, length) == 0 && !site->callee_name[length];
}

/*
 * Rates how well an IR call site matches a call at the same place. 0 means that it cannot be that
 * call.
 */
static unsigned rate_site(const struct position *at, const struct ir_site *site,
			  struct callee callee)
{
	bool is_exceptional = ir_block(at->body->function, site->block)->is_exceptional;
	/*
	 * The optimizer may have made an indirect call direct, or a direct one may go through the
	 * GOT.
	 */
	unsigned rating = is_callee(site, callee) ? 3 : !site->callee_name ? 2 : !callee.name;

	return rating ? 2 * rating + (is_exceptional == at->is_exceptional) : 0;
}

static struct site_tally *tally_of(const struct body *body, const struct ir_site *site)
{
	return &body->sites[site ? ir_site_index(body->function, site)
				 : body->function->sites->len];
}

/*
 * A call that the optimizer merged from several has no line, so it is matched to the first site
 * with the same callee.
 */
static const struct ir_site *find_site_by_callee(const struct body *body, struct callee callee)
{
	const struct ir_site *first = NULL;

	array_for_each(const struct ir_site, site, body->function->sites) {
		if (!is_callee(site, callee))
			continue;
		if (first)
			tally_of(body, site)->is_ambiguous = tally_of(body, first)->is_ambiguous =
				true;
		tally_of(body, site)->is_seen = true;
		first = first ?: site;
	}
	return first;
}

/*
 * Finds the IR call site of a call. Among several indirect calls it returns NULL, because a wrong
 * guess would give one the targets of another.
 */
static const struct ir_site *find_site(const struct position *at, struct callee callee)
{
	const GSList *sites =
		at->place ? g_hash_table_lookup(at->body->function->sites_by_place, at->place)
			  : NULL;
	const struct ir_site *best = NULL;
	unsigned best_rating = 0, equals = 0;

	for (const GSList *item = sites; item; item = item->next) {
		unsigned rating = rate_site(at, item->data, callee);

		if (rating > best_rating) {
			best = item->data;
			best_rating = rating;
			equals = 0;
		}
		equals += rating == best_rating;
	}
	if (!best)
		return at->place && at->place->has_inlined ? NULL
							   : find_site_by_callee(at->body, callee);
	for (const GSList *item = sites; item; item = item->next) {
		if (rate_site(at, item->data, callee) == best_rating) {
			tally_of(at->body, item->data)->is_seen = true;
			tally_of(at->body, item->data)->is_ambiguous |= equals > 1;
		}
	}
	return equals == 1 || is_callee(best, callee) ? best : NULL;
}

/* Whether the IR has the callee's code at this place, instead of a call. */
static bool is_inlined_in_ir(const struct position *at, const struct ir_site *site,
			     struct callee callee)
{
	return at->place && at->place->has_inlined && !(site && is_callee(site, callee));
}

/*
 * Enters a function that the binary has inlined at `at`. The result is a body of its own, or `at`
 * itself if the IR has inlined it too.
 */
static struct position enter_inlined(const struct matcher *matcher, const struct code_info *about,
				     const struct position *at, const char *name)
{
	if (!at->body)
		return *at;

	struct callee callee = {ir_map_find(matcher->map, name, about->source), name};
	const struct ir_site *site = find_site(at, callee);

	if (is_inlined_in_ir(at, site, callee))
		return *at;
	/*
	 * With -gline-tables-only, DWARF has no mangled names, so the site is found by its place
	 * alone.
	 */
	if (!site && !g_str_has_prefix(name, "_Z"))
		site = find_site(at, (struct callee){0});

	struct site_tally *tally = tally_of(at->body, site);

	if (site && site->callee_name)
		callee.function = site->callee;
	if (!callee.function)
		return (struct position){0};
	for (const GSList *item = tally->inlined; item; item = item->next) {
		struct body *known = item->data;

		if (known->function == callee.function)
			return (struct position){.body = known};
	}
	tally->inlined = g_slist_prepend(tally->inlined, body_new(callee.function));
	return (struct position){.body = tally->inlined->data};
}

static struct position locate(const struct position *scope, const struct dwarf_location *location)
{
	struct position at = {scope->body, .is_exceptional = location->is_exceptional};
	struct ir_place key = {scope->place, location->line, location->column,
			       .discriminator = location->discriminator};

	if (!at.body)
		return at;
	at.place = g_hash_table_lookup(at.body->function->place_set, &key);
	key.discriminator = 0;
	at.place = at.place ?: g_hash_table_lookup(at.body->function->place_set, &key);
	return at;
}

/* An indirect jump may be a switch or a tail call. It is a call if the IR has one at its place. */
static bool is_call(const struct position *at, const struct insn *insn)
{
	if (insn->transfer != TRANSFER_INDIRECT_JUMP)
		return insn->site != NO_SITE;
	return at->place && g_hash_table_contains(at->body->function->sites_by_place, at->place);
}

static void tally_insn(struct matcher *matcher, struct position *at, const struct insn *insn,
		       double count)
{
	if (is_call(at, insn)) {
		struct callee callee = {
			matcher_function(matcher, program_code(matcher->program, insn->target)),
			insn->named ? insn->named->name : NULL};
		struct site_tally *tally = tally_of(at->body, find_site(at, callee));

		tally->calls += MAX(count, 0);
		tally->is_called |= count >= 0;
	}
	/* A plain jump is no evidence, because compilers give it the line of nearby code. */
	if (count < 0 || (insn->transfer == TRANSFER_JUMP && insn->site == NO_SITE))
		return;
	at->tally.most = MAX(at->tally.most, count);
	if (!at->tally.is_seen || at->last_block != insn->block)
		at->tally.sum += count;
	at->tally.is_seen = true;
	at->last_block = insn->block;
	if (insn->transfer == TRANSFER_CONDITIONAL) {
		at->tally.branches += count;
		at->tally.has_branches = true;
	}
}

static void keep_tally(struct mismatch *mismatch, const struct position *at,
		       const struct dwarf_location *location)
{
	if (at->tally.most > 0 && location->line) {
		mismatch->places++;
		mismatch->unmatched += !at->place;
	}
	if (!at->body || !at->tally.is_seen)
		return;
	at->body->has_run |= at->tally.most > 0;
	if (at->place)
		place_tally_add(&at->body->places[2 * at->place->index + at->is_exceptional],
				&at->tally);
}

static void match_activation(struct matcher *matcher, const struct activation *activation,
			     const struct position *scope);

static struct callee callee_of(struct matcher *matcher, const struct code *code)
{
	return (struct callee){matcher_function(matcher, code), code->name};
}

static void place_child(struct matcher *matcher, const struct position *scope,
			const struct position *at, const struct activation *child)
{
	struct callee callee = callee_of(matcher, child->code);
	const struct ir_site *site = at->body ? find_site(at, callee) : NULL;
	struct body *caller = at->body ?: scope->body;
	bool fits = site && (!site->callee_name || is_callee(site, callee));

	if (is_inlined_in_ir(at, site, callee)) {
		match_activation(matcher, child, at);
	} else if (strstr(child->code->function->name, ".part.") &&
		   callee.function == caller->function) {
		/* GCC has split the function, and this is the rest of it. */
		match_activation(
			matcher, child,
			&(struct position){caller, .place = at->place ? at->place->scope : NULL});
	} else {
		caller->has_run = true;
		g_array_append_vals(caller->calls,
				    &(struct body_call){child, fits ? site->number : NO_SITE}, 1);
	}
}

/*
 * If the IR has inlined a callee that the binary still calls, the caller's counters cover the
 * callee's blocks. So a call that no context shows gets a share of the callee's overall counts.
 */
static void add_unsampled_callee(struct matcher *matcher, const struct position *at,
				 const struct insn *insn, double count)
{
	struct code *code = program_code(matcher->program, insn->target);

	if (!code || count <= 0 || code->entries <= 0 || !at->place || !at->place->has_inlined)
		return;

	struct callee callee = callee_of(matcher, code);
	struct activation guess = {code, .entries = count, .share = count / code->entries};

	if (++matcher->unsampled_depth <= MAX_UNSAMPLED_DEPTH &&
	    is_inlined_in_ir(at, find_site(at, callee), callee))
		match_activation(matcher, &guess, at);
	matcher->unsampled_depth--;
}

static void match_activation(struct matcher *matcher, const struct activation *activation,
			     const struct position *scope)
{
	const struct code *code = activation->code;
	struct code_info *about = code_info_of(matcher, code);

	if (!about->insns)
		read_locations(matcher, code, about);

	size_t nowhere = about->locations.rows->len;
	g_autofree struct position *positions = g_new0(struct position, nowhere + 1);
	g_autofree double *counts = activation_claim(activation);

	table_for_each(const struct dwarf_location, location, &about->locations) {
		struct position inner =
			location->scope == NO_LOCATION
				? *scope
				: enter_inlined(matcher, about, &positions[location->scope],
						location->function);

		positions[location->index] = locate(&inner, location);
	}
	array_for_each(const struct insn, insn, code->insns) {
		const struct insn_source *source = &about->insns[code_index(code, insn)];
		struct position *at = &positions[MIN(source->location, nowhere)];

		if (at->body)
			tally_insn(matcher, at, insn,
				   counts[code_index(code, insn)] * source->copies);
	}
	table_for_each(const struct dwarf_location, location, &about->locations)
		keep_tally(&about->mismatch, &positions[location->index], location);
	activation_for_each_child(child, activation) {
		size_t index = child->site ? code_index(code, child->site) : code->insns->len;

		counts[index] = 0;
		place_child(matcher, scope,
			    &positions[child->site ? MIN(about->insns[index].location, nowhere)
						   : nowhere],
			    child);
	}
	array_for_each(const struct code_call, call, code->calls) {
		size_t index = code_index(code, call->insn);

		add_unsampled_callee(matcher,
				     &positions[MIN(about->insns[index].location, nowhere)],
				     call->insn, counts[index]);
	}
}

struct body *matcher_match(struct matcher *matcher, const struct activation *activation)
{
	struct body *body = body_new(matcher_function(matcher, activation->code));

	match_activation(matcher, activation, &(struct position){.body = body});
	return body;
}

static void free_code_info(void *data)
{
	struct code_info *about = data;

	table_done(&about->locations);
	g_free(about->insns);
	g_free(about);
}

/* A function can have several names, as a constructor does, and the map may know only one. */
static void try_alias(const char *name, const struct function *function, void *data)
{
	struct matcher *matcher = data;
	const struct code *code = g_hash_table_lookup(matcher->program->codes_by_part, function);
	struct code_info *about = code ? code_info_of(matcher, code) : NULL;

	if (about && !about->function)
		about->function = ir_map_find(matcher->map, name, about->source);
}

struct matcher *matcher_new(struct program *program, const struct ir_map *map,
			    struct debug_info *info)
{
	struct matcher *matcher = g_new(struct matcher, 1);

	*matcher = (struct matcher){
		program, map, info,
		.code_infos = g_hash_table_new_full(NULL, NULL, NULL, free_code_info)};
	binary_visit_names(flow_binary(program->flow), try_alias, matcher);
	return matcher;
}

void matcher_free(struct matcher *matcher)
{
	g_hash_table_unref(matcher->code_infos);
	g_free(matcher);
}
