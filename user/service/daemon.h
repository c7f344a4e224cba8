/* The service's main loop: timers, signals, reloading, and what it tells systemd. */
#pragma once

#include "base/error.h"

/* Returns after SIGTERM or SIGINT, once the last windows are written. */
bool daemon_run(const char *config_path, GError **error);
