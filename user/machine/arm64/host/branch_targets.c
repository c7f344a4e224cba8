#include <sys/auxv.h>

#include "machine/effects.h"

bool host_checks_branch_targets(void)
{
	return getauxval(AT_HWCAP2) & HWCAP2_BTI;
}
