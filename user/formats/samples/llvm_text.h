/* LLVM's sample profile in its text form, for -fprofile-sample-use. */
#pragma once

#include "formats/samples/tree.h"

/* `floor` is the count that unseen code was given, as from flow_floor(). */
void llvm_text_write(const struct sample_tree *tree, uint64_t floor, GString *out);
