/* A command, or its log, may be silent for days. So a thread asks its keeper now and then, on another connection,
 * whether that still answers. If not, it shuts the socket down, which wakes whoever reads or polls it. */
#pragma once

#include "client/sandbox.h"

enum { KEEPER_STOPPED_AFTER_MS = 1000 };

struct watchdog;

/* The socket stays the caller's, and must outlive the watchdog. `timeout_ms` is the command's, or 0. */
struct watchdog *watchdog_start(const cordon_sandbox *sandbox, int socket, uint64_t timeout_ms, cordon_error *error);
/* Returns the status of a read from the socket, or a timeout if the watchdog is why it failed. Both accept NULL. */
int watchdog_explain(const struct watchdog *watchdog, int status, cordon_error *error);
void watchdog_stop(struct watchdog *watchdog);

/* Does nothing unless the socket leads straight to a keeper on this host. */
void signal_keeper(int socket, int signal_number);
/* For a socket on which an answer is due: if none comes within a second, continues a keeper that has been stopped. */
void continue_keeper_if_silent(int socket);
