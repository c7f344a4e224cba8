#include "machine/effects.h"

/* Linux does not track the indirect branches of user space, and emulates no `ret`. */
bool host_checks_branch_targets(void)
{
	return false;
}
