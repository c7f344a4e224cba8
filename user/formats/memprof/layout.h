/* What reading and writing an indexed MemProf file share. */
#pragma once

#include "base/array.h"

#define MEMPROF_INDEXED_MAGIC UINT64_C(0x8169666f72706cff)
#define MEMPROF_RAW_MAGIC UINT64_C(0xff6d70726f667281)
/* This bit of the version word says that the file has a MemProf section. */
#define MEMPROF_PRESENT (UINT64_C(1) << 62)
#define MEMPROF_OFFSET_POSITION 40
#define MEMPROF_KEY_SIZE 8
#define MEMPROF_LAST_FIELD 27

enum memprof_field {
#define MEMPROF_FIELD(id, name, size) MEMPROF_##name = (id),
#include "formats/memprof/fields.def"
#undef MEMPROF_FIELD
};

struct memprof_frame {
	uint64_t function; /* A GUID. */
	uint32_t line_offset, column;
	bool is_inline;
};
