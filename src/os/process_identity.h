/* Names a process in a way that can be stored: no other has that name later, even after a restart. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { PROCESS_IDENTITY_SIZE = 96 };

/* False if the process has gone, or cannot be looked at. */
bool process_identity_of(pid_t pid, char out[PROCESS_IDENTITY_SIZE]);
/* Whether that process has ended, or does within the timeout. */
bool process_identity_await_end(const char *identity, int timeout_ms);
bool process_identity_predates_restart(const char *identity);
