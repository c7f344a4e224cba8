/* What is worth telling of all that BOLT printed. Both append lines for the user. */
#pragma once

#include "binary/binary.h"

void bolt_append_estimate(GString *out, const char *printed);

/* The hot functions that it did not optimize, and why. It made `output` of `input` and `fdata`. */
void bolt_append_omissions(GString *out, const char *printed, const GString *fdata,
			   struct binary *input, struct binary *output);
