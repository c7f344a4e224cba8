/* The files that user space already has open. A process that maps only those need not wake it. */
#pragma once

#include "common.h"
#include "tracking.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_KNOWN_FILES);
	__type(key, __u64);
	__type(value, __u8);
} known_files SEC(".maps");
