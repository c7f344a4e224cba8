/* LLVM's bitstream container, without abbreviations: nested blocks of records of numbers. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct bitstream_reader {
	const uint8_t *data;
	uint64_t position; /* This and `end` are in bits. */
	uint64_t end;	   /* The end of the block that is being read. */
	unsigned id_width;
};

enum bitstream_item_kind {
	BITSTREAM_END,
	BITSTREAM_BLOCK,
	BITSTREAM_RECORD,
};

struct bitstream_item {
	enum bitstream_item_kind kind;
	uint64_t code;			 /* A block's id, or a record's code. */
	struct bitstream_reader content; /* Only a block has this. */
};

/* Reads the top level, from just after the four bytes of magic. */
struct bitstream_reader bitstream_reader_start(const uint8_t *data, size_t size);

/*
 * Takes the next item; a block is passed over whole. A record's numbers replace the content of
 * `operands`, an array of uint64_t.
 */
bool bitstream_read_item(struct bitstream_reader *reader, struct bitstream_item *item,
			 GArray *operands, GError **error);

struct bitstream_writer {
	GString *out;
	size_t start;	    /* Where in `out` the stream begins. */
	unsigned free_bits; /* The unused bits in the last byte of `out`. */
};

struct bitstream_writer bitstream_writer_start(GString *out, const char *magic);

/* Returns what bitstream_end_block() needs. */
size_t bitstream_begin_block(struct bitstream_writer *writer, uint64_t id);
void bitstream_end_block(struct bitstream_writer *writer, size_t block);

void bitstream_write_record(struct bitstream_writer *writer, uint64_t code,
			    const uint64_t *operands, size_t count);
