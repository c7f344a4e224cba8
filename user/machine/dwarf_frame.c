#include "machine/dwarf_frame.h"

#include <dwarf.h>

struct register_place dwarf_register_place(Dwarf_Frame *frame, int number)
{
	Dwarf_Op storage[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, number, storage, &operations, &count) != 0)
		return (struct register_place){PLACE_ELSEWHERE, 0};
	if (count == 0)
		return (struct register_place){operations ? PLACE_UNDEFINED : PLACE_UNCHANGED, 0};
	if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
	    operations[1].atom == DW_OP_plus_uconst)
		return (struct register_place){PLACE_IN_FRAME, -operations[1].number};
	return (struct register_place){PLACE_ELSEWHERE, 0};
}

bool dwarf_frame_end(Dwarf_Frame *frame, unsigned *number, uint64_t *distance)
{
	Dwarf_Op *end;
	size_t count;

	if (dwarf_frame_cfa(frame, &end, &count) != 0 || count != 1 || end->atom != DW_OP_bregx)
		return false;
	*number = end->number;
	*distance = end->number2;
	return true;
}
