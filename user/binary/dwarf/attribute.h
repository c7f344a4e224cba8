/* Attributes of a DWARF entry, or of the declaration or abstract function that it completes. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#define LONGEST_ORIGIN_CHAIN 16

/*
 * Like dwarf_attr_integrate(). In libdw 0.188 that looks in the wrong file for DWARF 5's references
 * to a supplementary file, so they are turned into GNU's older form, which it gets right.
 */
static inline Dwarf_Attribute *attribute_find(Dwarf_Die *die, unsigned name, Dwarf_Attribute *found)
{
	Dwarf_Die origin = *die;

	for (int step = 0; step < LONGEST_ORIGIN_CHAIN; step++) {
		if (dwarf_attr(&origin, name, found))
			return found;
		if (!dwarf_attr(&origin, DW_AT_abstract_origin, found) &&
		    !dwarf_attr(&origin, DW_AT_specification, found))
			return dwarf_attr_integrate(&origin, name, found);
		if (found->form == DW_FORM_ref_sup4)
			found->form = DW_FORM_GNU_ref_alt;
		if (!dwarf_formref_die(found, &origin))
			break;
	}
	return NULL;
}

/* NULL if there is none. */
static inline const char *attribute_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(attribute_find(die, name, &attribute));
}

/*
 * Reads only the entry itself. For an attribute that a skeleton unit lacks, libdw would otherwise
 * open whatever file the unit names.
 */
static inline const char *attribute_own_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static inline Dwarf_Word attribute_number(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (dwarf_formudata(attribute_find(die, name, &attribute), &value) != 0)
		return otherwise;
	return value;
}
