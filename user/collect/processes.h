/*
 * Keeps track of a followed process through fork, exec and exit, from the notices that BPF sends.
 */
#pragma once

#include "collect/core/recording.h"

/* The recording owns the result. */
struct member *member_follow(struct recording *recording, pid_t pid, GError **error);
void member_free(struct member *member);

/* Call it when notices were lost, to find the processes whose exit was among them. */
void members_find_exited(struct recording *recording);

/* Handles a notice about this process. */
void member_handle(struct member *member, const struct notice *notice);
