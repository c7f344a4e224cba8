/* What a service tells systemd, by the protocol of sd_notify(3). libsystemd has no static form. */
#pragma once

#include <stdint.h>

/* Does nothing unless a manager listens. */
__attribute__((format(printf, 1, 2))) void notify_manager(const char *format, ...);

/* How soon the manager expects each "WATCHDOG=1". 0 if it expects none. */
uint64_t notify_watchdog_us(void);
