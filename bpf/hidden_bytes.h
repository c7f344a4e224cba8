/*
 * A uprobe overwrites the first bytes of its instruction, which look-ahead then cannot decode. So
 * each hit saves the original bytes here. Only a trace that reaches a probe before its first hit is
 * cut short.
 */
#pragma once

#include "common.h"
#include "probing.h"
#include "registers.h"
#include "tracking.h"

/* An entry is the hash of process and address, with the byte in place of its lowest 8 bits. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, HIDDEN_BYTE_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} hidden_bytes SEC(".maps");

static __always_inline __u64 *hidden_byte_entry(__u64 space, __u64 address, __u64 *tag)
{
	__u64 hash = mix_bits(mix_bits(mix_bits(address) ^ space));
	__u32 index = hash % HIDDEN_BYTE_SLOTS;

	*tag = hash & ~0xffULL;
	return bpf_map_lookup_elem(&hidden_bytes, &index);
}

static __always_inline void remember_hidden_byte(__u64 space, __u64 address, __u8 byte)
{
	__u64 tag;
	__u64 *entry = hidden_byte_entry(space, address, &tag);

	if (entry && *entry != (tag | byte))
		*entry = tag | byte;
}

static __always_inline void remember_hidden_code(__u64 space, __u64 address, __u32 code)
{
	for (__u32 i = 0; i < BREAKPOINT_SIZE; i++)
		remember_hidden_byte(space, address + i, code >> 8 * i);
}

/* Returns the original byte, or -1 if no probe of ours has been hit there. */
static __always_inline int recall_hidden_byte(__u64 space, __u64 address)
{
	__u64 tag;
	__u64 *entry = hidden_byte_entry(space, address, &tag);
	__u64 byte = entry ? READ_ONCE(*entry) ^ tag : ~0ULL;

	return byte <= 0xff ? (int)byte : -1;
}
