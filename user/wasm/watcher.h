/*
 * Watches the WebAssembly modules of Node processes, from GLib's default main loop. It only reads:
 * nothing in a process is written, trapped or stopped.
 */
#pragma once

#include "profile/profile.h"
#include "target/mappings.h"

struct wasm_watcher;

/* Fails, saying why, unless the process has a V8 that can be read. */
bool wasm_check_process(pid_t pid, GError **error);

/*
 * Called when a process has mapped new code. BPF cannot tell, since the kernel's count of
 * executable pages leaves out writable ones, such as V8's.
 */
typedef void new_code_observer(void *data, pid_t pid);

struct wasm_watcher *wasm_watcher_new(new_code_observer *observer, void *data);
void wasm_watcher_free(struct wasm_watcher *watcher);

/* Call it with each reading of a process's mappings. `generated` may be NULL. */
void wasm_watcher_see(struct wasm_watcher *watcher, pid_t pid, GArray *mappings,
		      struct image *generated);

/* Reads everything now. Call it before the last samples of a window are drained. */
void wasm_watcher_update(struct wasm_watcher *watcher);

/* Completes the sorted profile of a window. */
void wasm_watcher_take(struct wasm_watcher *watcher, struct profile *profile);
