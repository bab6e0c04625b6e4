/* What a shell keeps from one command to the next: its directory, its exported variables and its umask.
 *
 * Each command has a shell process of its own, which reports all three before the command and after it. Only the
 * difference is kept, so commands that run side by side do not take back each other's changes. The reports come from
 * inside the sandbox, and what is kept of them is only ever given back to a shell in there. */
#pragma once

#include "base/buffer.h"

/* Writes one report to stdout, with the builtins of any POSIX shell. */
#define SHELL_STATE_REPORT "pwd; printf '\\0'; umask; printf '\\0'; export -p; printf '\\0'"

/* The script goes into one variable, which Linux limits to 128 KiB. */
enum { SHELL_STATE_MAX_BYTES = 120 << 10, SHELL_STATE_MAX_VARIABLES = 2048 };

/* Zeroed is a new shell's. */
struct shell_state {
    char *directory;        /* absolute; NULL for where the sandbox starts */
    struct strings changes; /* NAME=STATEMENT */
};

/* Keeps what changed between the first of the reports and the last; with fewer than two, nothing. Fails, and leaves the
 * variables as they were, if they are over a limit. */
int shell_state_update(struct shell_state *state, struct cursor reports, bool keep_directory, cordon_error *error);
/* Appends the statements that bring back the variables and the umask. */
void shell_state_write_script(const struct shell_state *state, struct buffer *script);
void shell_state_free(struct shell_state *state);
