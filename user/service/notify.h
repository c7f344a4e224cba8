/*
 * Sends systemd the messages of sd_notify(3). libsystemd is not used because it cannot be linked
 * statically.
 */
#pragma once

#include <stdint.h>

/* Does nothing unless a service manager has set NOTIFY_SOCKET. */
__attribute__((format(printf, 1, 2))) void notify_manager(const char *format, ...);

/* How soon the manager expects each "WATCHDOG=1". 0 if it expects none. */
uint64_t notify_watchdog_us(void);
