/* The life of a followed process, from the notices that BPF sends. */
#pragma once

#include "collect/core/recording.h"

/* The recording owns the result. */
struct member *member_follow(struct recording *recording, pid_t pid, GError **error);
void member_free(struct member *member);

/* For when notices were lost: an exit may have been among them. */
void members_find_exited(struct recording *recording);

/* For the notices that concern one process. */
void member_handle(struct member *member, const struct notice *notice);
