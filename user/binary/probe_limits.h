/* Where an instruction that the kernel can probe must still be left alone, for what is around it.
 */
#pragma once

#include "binary/cfg.h"

/* Sets its probe_cost to PROBE_NEVER if a probe there could harm the program. */
void limit_probe(struct binary *binary, struct instruction *instruction, bool starts_block);

/* As cfg_build(), with that done to every instruction. Probes are planned on such graphs only. */
struct cfg *cfg_build_for_probes(struct binary *binary, const struct function *function);
