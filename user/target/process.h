/* What /proc says about a process. One that has just gone is an ordinary result. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

#define DELETED_SUFFIX " (deleted)"

/* Fails, saying why, unless this is a live 64-bit user process that we may look into. */
bool process_check(pid_t pid, GError **error);

/* The ids, as pid_t, of all processes, and of the threads of one. */
GArray *process_list(void);
GArray *process_threads(pid_t pid);

/* False for a thread other than the main one. */
bool process_exists(pid_t pid);

/* The id that the kernel last gave to a process or thread, or 0. */
pid_t process_newest_pid(void);

/* 0 if it has none, or is gone. */
pid_t process_parent(pid_t pid);

/* A thread whose /proc folder shows the memory: the main one unless that has exited. 0 if none. */
pid_t process_live_thread(pid_t pid);

/* The process that a thread belongs to, or 0. */
pid_t process_of_thread(pid_t thread);

/* The process that traces its main thread, or 0. */
pid_t process_tracer(pid_t pid);

/* The pid by which it knows itself, in its own namespace. */
pid_t process_inner_pid(pid_t pid);

/* Of all its threads, past ones too; 0 once it is gone. */
uint64_t process_cpu_ns(pid_t pid);

/* The content of /proc/PID/NAME, or NULL. */
char *process_file(pid_t pid, const char *name);

/*
 * The path of its executable, even if that was deleted since, or NULL. Under "ld.so PROGRAM" this
 * is the program, once that is mapped.
 */
char *process_executable(pid_t pid);

/* A link in /proc that leads to that file. */
char *process_executable_link(pid_t pid);

/* Its short name, or NULL. */
char *process_name(pid_t pid);

/*
 * The kernel cuts the short name at 15 characters. This gives all of it, if the command line has
 * it.
 */
char *process_whole_name(pid_t pid);
