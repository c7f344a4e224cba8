#include "formats/ctxprof/ir_match.h"

#include "binary/dwarf/discriminator.h"

#define NO_SPOT UINT64_MAX

/* Recursion could otherwise be folded in for ever. */
#define MOST_NESTED_GUESSES 4

/* A place in machine code: a row of an outline's table, whose key ends before `index`. */
struct spot {
	uint64_t scope; /* The spot of the inlined call that it lies in, or NO_SPOT. */
	const char *function;
	uint64_t line, column, discriminator, is_exceptional;
	uint64_t index;
};

struct step_source {
	uint64_t spot;
	uint32_t copies;
};

/* What DWARF says of a function's code. */
struct outline {
	const struct ir_function *function;
	const char *source;
	struct table spots;	   /* Each comes after its scope. */
	struct step_source *steps; /* NULL until the spots are read. */
	struct misfit misfit;
};

/* Where a spot lies in the IR. */
struct position {
	struct body *body;	      /* NULL if that is unknown. */
	const struct ir_place *place; /* NULL if only the body is known. */
	bool is_exceptional;
	/* Of the steps at the spot. */
	struct place_tally tally;
	uint64_t last_block;
};

/* What a call in machine code calls. Both are NULL for an indirect call. */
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

static struct outline *outline_of(struct matcher *matcher, const struct code *code)
{
	struct outline *outline = g_hash_table_lookup(matcher->outlines, code);

	if (!outline) {
		outline = g_new0(struct outline, 1);
		outline->source = debug_info_unit_name(matcher->info, code->function->address);
		outline->function = ir_map_find(matcher->map, code->name, outline->source);
		table_init(&outline->spots, sizeof(struct spot),
			   offsetof(struct spot, index) / sizeof(uint64_t));
		g_hash_table_insert(matcher->outlines, (void *)code, outline);
	}
	return outline;
}

const struct ir_function *matcher_function(struct matcher *matcher, const struct code *code)
{
	return code ? outline_of(matcher, code)->function : NULL;
}

struct misfit matcher_misfit(struct matcher *matcher, const struct code *code)
{
	return outline_of(matcher, code)->misfit;
}

static void read_spots(const struct matcher *matcher, const struct code *code,
		       struct outline *outline)
{
	/* GCC's discriminators are plain numbers of its own. */
	bool is_clang_code = !g_str_has_prefix(
		debug_info_producer(matcher->info, code->function->address), "GNU ");

	outline->steps = g_new(struct step_source, code->steps->len + 1);
	array_for_each(const struct step, step, code->steps) {
		struct step_source *source = &outline->steps[code_index(code, step)];
		const struct source_frame *frames;
		size_t depth =
			step->is_nop ? 0 : debug_info_frames(matcher->info, step->address, &frames);

		*source = (struct step_source){NO_SPOT, 1};
		for (size_t i = 0; i < depth; i++) {
			struct discriminator unpacked =
				discriminator_unpack(is_clang_code ? frames[i].discriminator : 0);
			struct spot spot = {source->spot,
					    frames[i].function,
					    frames[i].line,
					    frames[i].column,
					    unpacked.base,
					    step->is_exceptional,
					    outline->spots.rows->len};
			const uint64_t *known = table_values(&outline->spots, &spot);

			*source =
				(struct step_source){known ? *known : spot.index, unpacked.copies};
			if (!known)
				table_add(&outline->spots, &spot);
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

/* How well the site suits a call at its place; 0 if it cannot be the one. */
static unsigned rate_site(const struct position *at, const struct ir_site *site,
			  struct callee callee)
{
	bool is_exceptional = ir_block(at->body->function, site->block)->is_exceptional;
	/* The compiler may have found the target of an indirect call, or called through the GOT. */
	unsigned rating = is_callee(site, callee) ? 3 : !site->callee_name ? 2 : !callee.name;

	return rating ? 2 * rating + (is_exceptional == at->is_exceptional) : 0;
}

static struct site_tally *tally_of(const struct body *body, const struct ir_site *site)
{
	return &body->sites[site ? ir_site_index(body->function, site)
				 : body->function->sites->len];
}

/* A call that was merged from several has no line, so any site of its callee has to do. */
static const struct ir_site *find_site_by_callee(const struct body *body, struct callee callee)
{
	const struct ir_site *first = NULL;

	array_for_each(const struct ir_site, site, body->function->sites) {
		if (!is_callee(site, callee))
			continue;
		if (first)
			tally_of(body, site)->is_in_doubt = tally_of(body, first)->is_in_doubt =
				true;
		tally_of(body, site)->is_seen = true;
		first = first ?: site;
	}
	return first;
}

/* NULL rather than a guess among indirect calls, which would give one the targets of another. */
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
			tally_of(at->body, item->data)->is_in_doubt |= equals > 1;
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

/* Returns the body of a function that the binary has inlined, and its scope as the place. */
static struct position enter_inlined(const struct matcher *matcher, const struct outline *outline,
				     const struct position *at, const char *name)
{
	if (!at->body)
		return *at;

	struct callee callee = {ir_map_find(matcher->map, name, outline->source), name};
	const struct ir_site *site = find_site(at, callee);

	if (is_inlined_in_ir(at, site, callee))
		return *at;
	/* Line tables alone have no mangled names, so the place must do. */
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

static struct position locate(const struct position *scope, const struct spot *spot)
{
	struct position at = {scope->body, .is_exceptional = spot->is_exceptional};
	struct ir_place key = {scope->place, spot->line, spot->column,
			       .discriminator = spot->discriminator};

	if (!at.body)
		return at;
	at.place = g_hash_table_lookup(at.body->function->place_set, &key);
	key.discriminator = 0;
	at.place = at.place ?: g_hash_table_lookup(at.body->function->place_set, &key);
	return at;
}

/* An indirect jump is a tail call, and no switch, if the IR has a call at its place. */
static bool is_call(const struct position *at, const struct step *step)
{
	if (step->transfer != TRANSFER_INDIRECT_JUMP)
		return step->site != NO_SITE;
	return at->place && g_hash_table_contains(at->body->function->sites_by_place, at->place);
}

static void tally_step(struct matcher *matcher, struct position *at, const struct step *step,
		       double count)
{
	if (is_call(at, step)) {
		struct callee callee = {
			matcher_function(matcher, program_code(matcher->program, step->target)),
			step->named ? step->named->name : NULL};
		struct site_tally *tally = tally_of(at->body, find_site(at, callee));

		tally->calls += MAX(count, 0);
		tally->is_called |= count >= 0;
	}
	/* A jump takes the line of whatever was near. */
	if (count < 0 || (step->transfer == TRANSFER_JUMP && step->site == NO_SITE))
		return;
	at->tally.most = MAX(at->tally.most, count);
	if (!at->tally.is_seen || at->last_block != step->block)
		at->tally.sum += count;
	at->tally.is_seen = true;
	at->last_block = step->block;
	if (step->transfer == TRANSFER_CONDITIONAL) {
		at->tally.branches += count;
		at->tally.has_branches = true;
	}
}

static void keep_tally(struct misfit *misfit, const struct position *at, const struct spot *spot)
{
	if (at->tally.most > 0 && spot->line) {
		misfit->places++;
		misfit->unmatched += !at->place;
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

/* The IR counts an inlined callee's blocks here, even if no context shows the call. */
static void fold_callee(struct matcher *matcher, const struct position *at, const struct step *step,
			double count)
{
	struct code *code = program_code(matcher->program, step->target);

	if (!code || count <= 0 || code->entries <= 0 || !at->place || !at->place->has_inlined)
		return;

	struct callee callee = callee_of(matcher, code);
	struct activation guess = {code, .entries = count, .share = count / code->entries};

	if (++matcher->guesses <= MOST_NESTED_GUESSES &&
	    is_inlined_in_ir(at, find_site(at, callee), callee))
		match_activation(matcher, &guess, at);
	matcher->guesses--;
}

static void match_activation(struct matcher *matcher, const struct activation *activation,
			     const struct position *scope)
{
	const struct code *code = activation->code;
	struct outline *outline = outline_of(matcher, code);

	if (!outline->steps)
		read_spots(matcher, code, outline);

	size_t nowhere = outline->spots.rows->len;
	g_autofree struct position *positions = g_new0(struct position, nowhere + 1);
	g_autofree double *counts = activation_claim(activation);

	table_for_each(const struct spot, spot, &outline->spots) {
		struct position inner =
			spot->scope == NO_SPOT
				? *scope
				: enter_inlined(matcher, outline, &positions[spot->scope],
						spot->function);

		positions[spot->index] = locate(&inner, spot);
	}
	array_for_each(const struct step, step, code->steps) {
		const struct step_source *source = &outline->steps[code_index(code, step)];
		struct position *at = &positions[MIN(source->spot, nowhere)];

		if (at->body)
			tally_step(matcher, at, step,
				   counts[code_index(code, step)] * source->copies);
	}
	table_for_each(const struct spot, spot, &outline->spots)
		keep_tally(&outline->misfit, &positions[spot->index], spot);
	activation_for_each_child(child, activation) {
		size_t index = child->site ? code_index(code, child->site) : code->steps->len;

		counts[index] = 0;
		place_child(matcher, scope,
			    &positions[child->site ? MIN(outline->steps[index].spot, nowhere)
						   : nowhere],
			    child);
	}
	array_for_each(const struct code_call, call, code->calls) {
		size_t index = code_index(code, call->step);

		fold_callee(matcher, &positions[MIN(outline->steps[index].spot, nowhere)],
			    call->step, counts[index]);
	}
}

struct body *matcher_match(struct matcher *matcher, const struct activation *activation)
{
	struct body *body = body_new(matcher_function(matcher, activation->code));

	match_activation(matcher, activation, &(struct position){.body = body});
	return body;
}

static void free_outline(void *data)
{
	struct outline *outline = data;

	table_done(&outline->spots);
	g_free(outline->steps);
	g_free(outline);
}

/* Of aliases, such as a constructor's two names, the map may know only one. */
static void try_alias(const char *name, const struct function *function, void *data)
{
	struct matcher *matcher = data;
	const struct code *code = g_hash_table_lookup(matcher->program->codes_by_part, function);
	struct outline *outline = code ? outline_of(matcher, code) : NULL;

	if (outline && !outline->function)
		outline->function = ir_map_find(matcher->map, name, outline->source);
}

struct matcher *matcher_new(struct program *program, const struct ir_map *map,
			    struct debug_info *info)
{
	struct matcher *matcher = g_new(struct matcher, 1);

	*matcher =
		(struct matcher){program, map, info,
				 .outlines = g_hash_table_new_full(NULL, NULL, NULL, free_outline)};
	binary_visit_names(flow_binary(program->flow), try_alias, matcher);
	return matcher;
}

void matcher_free(struct matcher *matcher)
{
	g_hash_table_unref(matcher->outlines);
	g_free(matcher);
}
