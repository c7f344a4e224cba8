/*
 * Finds instructions that the kernel could probe, but where the surrounding code makes it unsafe.
 */
#pragma once

#include "binary/cfg.h"

/* Sets its probe_cost to PROBE_NEVER if a probe there could harm the program. */
void limit_probe(struct binary *binary, struct instruction *instruction, bool starts_block);

/*
 * cfg_build(), with limit_probe() applied to every instruction. Always plan probes on such a graph.
 */
struct cfg *cfg_build_for_probes(struct binary *binary, const struct function *function);
