/* Attributes of a DWARF entry, or of the declaration or abstract function that it completes. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

/* NULL if there is none. */
static inline const char *attribute_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* For a skeleton, whose missing attributes libdw would seek in whatever file it names. */
static inline const char *attribute_own_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static inline Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) != 0)
		return otherwise;
	return value;
}
