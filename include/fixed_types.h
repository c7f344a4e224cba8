/* __u64 and its kin, for headers that both BPF programs and user space include. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif
