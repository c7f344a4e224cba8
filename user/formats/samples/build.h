/* From the counts of instructions to those of source lines. */
#pragma once

#include "flow/flow.h"
#include "formats/samples/tree.h"

/* Versions of GCC. */
#define FIRST_GCC_WITH_DISCRIMINATORS 13
#define FIRST_GCC_WITH_AFDO_3 16

/* In place of a version of GCC. */
#define SAMPLES_FOR_LLVM 0

/* Refuses a flow without blocks, and a binary whose debug info would mislead the compiler. */
struct sample_tree *sample_tree_build(struct flow *flow, unsigned for_gcc, GError **error);

/* The version of GCC that built the most functions that ran; 0 if none did. */
unsigned sample_gcc_version(struct flow *flow);
