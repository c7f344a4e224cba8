/* A YAML profile that llvm-bolt writes, since its hashes depend on LLVM's own opcode names. */
#pragma once

#include "formats/bolt/bolt.h"
#include "formats/bolt/tool.h"

bool bolt_write_hashed_yaml(struct bolt_tool *tool, struct flow *flow,
			    const struct bolt_settings *settings, GString *out, GError **error);
