#include "machine/machine.h"

const struct machine *const host_machine = &machine_arm64;
