/* What a function and its module are called in every build. Each result is to be freed. */
#pragma once

#include "report/call_graph.h"

/* Demangled. A function shares it with its cold parts, its clones and its namesakes. */
char *lasting_name(struct node *node);

/* NULL for an executable, whatever it is called; a library loses its version. */
char *lasting_module(const struct node *node);

/* Joins the two into a key that is equal for functions that match. */
char *lasting_key(const char *name, const char *module);
