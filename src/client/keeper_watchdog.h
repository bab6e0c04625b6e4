/* A command, or its log, may be silent for days. So a thread asks its keeper now and then, on another connection,
 * whether that still answers. If not, it shuts the socket down, which wakes whoever reads or polls it. */
#pragma once

#include "client/sandbox.h"

struct keeper_watchdog;

/* The socket stays the caller's, and must outlive the watchdog. `timeout_ms` is the command's, or 0. */
struct keeper_watchdog *keeper_watchdog_start(const cordon_sandbox *sandbox, int socket, uint64_t timeout_ms,
                                              cordon_error *error);
/* Returns the status of a read from the socket, or a timeout if the watchdog is why it failed. Both accept NULL. */
int keeper_watchdog_explain(const struct keeper_watchdog *watchdog, int status, cordon_error *error);
void keeper_watchdog_stop(struct keeper_watchdog *watchdog);
