/* Writes a command's denials into its stderr as they happen, for a caller who asked for that.
 *
 * The keeper does it, and not the caller, because it relays the stream and holds the terminal's master: it alone can
 * put a line between two of the command's. A line waits for as long as it would garble something. The result says how
 * many were written, and the caller tells the rest at the end.
 *
 * A question of --ask goes the same way, and first. It does not wait for a line to end, since the command waits for it.
 */
#pragma once

#include <stddef.h>

struct job;

/* The job has a new denial, or the gate a new question. */
void denial_lines_update(struct job *job);
/* Bytes of the command's stderr are about to be passed on. */
void denial_lines_follow(struct job *job, const char *bytes, size_t size);
/* The answer to job_listener.wants_terminal. */
void denial_lines_clear(struct job *job);
void denial_lines_stop(struct job *job);
