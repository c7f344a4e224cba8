/* Where branch records come from: hardware that has passed its self-test, or look-ahead. */
#pragma once

#include "collect/core/options.h"
#include "collect/samples/self_test.h"

struct sample_source {
	bool is_offered;  /* The kernel accepts the hardware's event. */
	bool is_hardware; /* Hardware is the source in use. */
	struct hardware_source hardware;
	struct hardware_traits traits;
};

/* Fails, with the cause and the cure, unless this machine's hardware gives right records. */
bool sample_source_try_hardware(struct sample_source *source, GError **error);

/* Fails only if hardware is demanded. Warns of hardware that is offered but does not work. */
bool sample_source_choose(enum source_choice choice, struct sample_source *source, GError **error);
