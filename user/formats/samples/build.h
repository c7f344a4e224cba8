/* Turns the counts of instructions into counts of source lines. */
#pragma once

#include "flow/flow.h"
#include "formats/samples/tree.h"

/* The versions of GCC in which the profile's format changed. */
#define FIRST_GCC_WITH_DISCRIMINATORS 13
#define FIRST_GCC_WITH_AFDO_3 16

/* Pass this in place of a version of GCC to build the tree for LLVM. */
#define SAMPLES_FOR_LLVM 0

/* Refuses a flow without blocks, and a binary whose debug info would mislead the compiler. */
struct sample_tree *sample_tree_build(struct flow *flow, unsigned for_gcc, GError **error);

/* The version of GCC that built the most functions that ran; 0 if none did. */
unsigned sample_gcc_version(struct flow *flow);
