/* Sends stacks and heap events to user space. stack_events.h describes the records. */
#pragma once

#include "stack_events.h"
#include "unwind.h"

/* A reserved record's size must be a constant, so there are two: this one, and the maximum. */
#define SHALLOW_STACK_DEPTH 64

/* User space is asked to drain the buffer each time that this much more is in it. */
#define BYTES_PER_NOTICE (STACK_BUFFER_SIZE / 8)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* User space gives the shared map STACK_BUFFER_SIZE. */
} stack_buffer SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, STACK_LOSS_KINDS);
	__type(key, __u32);
	__type(value, __u64);
} stack_losses SEC(".maps");

static __always_inline void lose_event(enum stack_event_kind kind)
{
	__u32 is_of_heap = kind != EVENT_TIME;
	__u64 *lost = bpf_map_lookup_elem(&stack_losses, &is_of_heap);

	if (lost)
		atomic_add(*lost, 1);
}

static __always_inline void watch_buffer(__u64 added)
{
	if (bpf_ringbuf_query(&stack_buffer, BPF_RB_AVAIL_DATA) % BYTES_PER_NOTICE < added)
		notify(NOTICE_STACKS_FILLING, 0);
}

static __always_inline bool send_event(struct stack_event *event, __u64 size)
{
	if (bpf_ringbuf_output(&stack_buffer, event, size, BPF_RB_NO_WAKEUP) != 0) {
		lose_event(event->kind);
		return false;
	}
	watch_buffer(size + BPF_RINGBUF_HDR_SZ);
	return true;
}

struct stack_copy {
	struct cursor cursor;
	struct stack_event *event;
	__u64 room;
	bool has_more;
};

static long copy_frame(__u64 depth, struct stack_copy *copy)
{
	barrier_var(depth);
	if (depth >= copy->room)
		return 1;
	((__u64 *)(copy->event + 1))[depth] = copy->cursor.at;
	copy->event->address_count = depth + 1;
	cursor_examine(&copy->cursor);
	copy->event->is_complete = copy->cursor.rule.kind == FRAME_OUTERMOST;
	copy->has_more = cursor_step(&copy->cursor);
	return !copy->has_more;
}

enum copy_result {
	COPY_SENT,
	COPY_TOO_DEEP,
	COPY_LOST,
};

static __always_inline enum copy_result copy_stack(const struct stack_event *header,
						   const struct cursor *cursor, __u64 room)
{
	__u64 size = sizeof(*header) + room * sizeof(__u64);
	struct stack_copy copy = {*cursor, bpf_ringbuf_reserve(&stack_buffer, size, 0), room,
				  false};

	if (!copy.event) {
		lose_event(header->kind);
		return COPY_LOST;
	}
	watch_buffer(size + BPF_RINGBUF_HDR_SZ);
	*copy.event = *header;
	bpf_loop(room, copy_frame, &copy, 0);
	if (copy.has_more && room < MAX_STACK_DEPTH) {
		bpf_ringbuf_discard(copy.event, BPF_RB_NO_WAKEUP);
		return COPY_TOO_DEEP;
	}
	bpf_ringbuf_submit(copy.event, BPF_RB_NO_WAKEUP);
	return COPY_SENT;
}

/* Sends the event with the stack from the cursor outward. False if it was lost. */
static __always_inline bool send_stack(const struct stack_event *header,
				       const struct cursor *cursor)
{
	enum copy_result result = copy_stack(header, cursor, SHALLOW_STACK_DEPTH);

	if (result == COPY_TOO_DEEP)
		result = copy_stack(header, cursor, MAX_STACK_DEPTH);
	return result == COPY_SENT;
}
