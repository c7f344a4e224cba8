/*
 * A program as the compiler sees it when it applies a contextual profile, read from the text of its
 * instrumented IR: each function's blocks, counters and call sites, and their places in the source.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "formats/ctxprof/ir_function.h"

struct ir_map;

/* Reads each .ll file in the directory and below it. */
struct ir_map *ir_map_open(const char *directory, GError **error);
void ir_map_free(struct ir_map *map);
DEFINE_OWNED(ir_map, ir_map_free)

/*
 * Makes a map of one file's text, which it changes. This is for tests, so an error names no file
 * and no cure.
 */
struct ir_map *ir_map_of_text(char *text, GError **error);

/*
 * Finds the function that a name refers to in a source file. The map may spell the file's path
 * differently. Returns NULL if there is none.
 */
const struct ir_function *ir_map_find(const struct ir_map *map, const char *name,
				      const char *source);

/* Whether all calls of a function were inlined, which left it no counters of its own. */
bool ir_map_only_inlines(const struct ir_map *map, const char *name);
