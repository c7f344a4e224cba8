/*
 * Maps an address to its source, through DWARF 2 to 5: in the binary, in its separate debug file,
 * or split into .dwo or .dwp files. Go code needs no DWARF.
 */
#pragma once

#include "binary/binary.h"
#include "binary/dwarf/source_frame.h"

struct debug_info;

/* Fails, naming the cure, if there is no DWARF. The binary must outlive the result. */
struct debug_info *debug_info_open(struct binary *binary, GError **error);
void debug_info_free(struct debug_info *info);
DEFINE_OWNED(debug_info, debug_info_free)

/*
 * Returns the number of frames at the address, 0 if DWARF does not describe it. They are outermost
 * first, and valid until the next call. A compilation unit is read when it is first needed.
 */
size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 const struct source_frame **frames);

/* The compiler of the code there and sometimes its flags, as in "GNU C17 12.2.0 -O2"; or "". */
const char *debug_info_producer(struct debug_info *info, uint64_t address);

/* The source file of the compilation unit there, as the compiler was given it; or "". */
const char *debug_info_unit_name(struct debug_info *info, uint64_t address);

/* Whether DWARF says that other source files can call the function there. */
bool debug_info_is_external(struct debug_info *info, uint64_t address);

/*
 * NULL if every unit needed so far was read in full. Otherwise the first fault and its cure, such
 * as a missing .dwo file: frames from that unit may lack names and inlined calls.
 */
const char *debug_info_fault(const struct debug_info *info);
