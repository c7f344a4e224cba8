#include "machine/machine.h"

const struct machine *machine_of_elf(uint32_t elf_machine)
{
	static const struct machine *const machines[] = {&machine_x86, &machine_arm64};

	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		if (machines[i]->elf_machine == elf_machine)
			return machines[i];
	}
	return NULL;
}
