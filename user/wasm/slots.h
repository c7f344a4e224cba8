/* The machine code in V8's tables of jumps. Each machine's host/ folder implements this. */
#pragma once

#include "base/byte_cursor.h"
#include "wasm/engine.h"
#include "wasm/memory.h"

/* A far slot holds an indirect jump, and then the address that it jumps to. */
#define FAR_SLOT_SIZE 16
#define FAR_SLOT_TARGET_OFFSET 8

/* Every piece of code, and so every table, starts at a multiple of this. */
extern const unsigned v8_code_alignment;
extern const unsigned lazy_slot_size;

uint64_t jump_slot_offset(const struct engine *engine, uint64_t slot);

/* Reads a jump, from a cursor whose first byte is at `base`. False if there is none. */
bool jump_slot_take(struct byte_cursor *cursor, uint64_t base, uint64_t *target);

bool is_far_slot(const uint8_t bytes[FAR_SLOT_SIZE]);

/* Reads the stub that compiles a function at its first call. False if there is none. */
bool lazy_slot_take(struct byte_cursor *cursor, uint32_t *function);

/* A guess from its first bytes, for code whose WasmCode was not found. */
bool code_looks_optimized(const struct memory *memory, uint64_t entry);
