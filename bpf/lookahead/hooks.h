/* What a user of the interpreter may define before including lookahead.h. */
#pragma once

/* Sees each load and store whose address is known. */
#ifndef LOOKAHEAD_ON_ACCESS
#define LOOKAHEAD_ON_ACCESS(la, address, size, is_store) ((void)(address), (void)(is_store))
#endif

/* Sees a store of known bits by a general register, with what the same bytes held before. */
#ifndef LOOKAHEAD_ON_STORE
#define LOOKAHEAD_ON_STORE(la, instruction, address, size, before, after)
#endif

/* Whether the line of memory at `address` may be read. If not, its bytes are unknown. */
#ifndef LOOKAHEAD_MAY_READ
#define LOOKAHEAD_MAY_READ(la, address) true
#endif

/* Members that the hooks need in struct lookahead. */
#ifndef LOOKAHEAD_EXTRA_STATE
#define LOOKAHEAD_EXTRA_STATE
#endif

/* The byte that a breakpoint at `address` hides, or a negative number. */
#ifndef LOOKAHEAD_HIDDEN_BYTE
#define LOOKAHEAD_HIDDEN_BYTE(la, address) (-1)
#endif
