/* The files in the roots that commands may still have open for writing. Writes are not seen, so the log learns what
 * became of a file only here. That is done as soon as it is closed, so that what the host does to it afterwards is not
 * taken for the command's. */
#pragma once

#include "guest/linux/broker/steps.h"

/* The target has just been opened for writing. */
void open_files_add(struct step *step, const struct target *target);
/* Whether the step's log is still waiting for the file's last state; with NULL, whether any is. */
bool open_files_has(const struct step *step, const struct file_identity *file);
/* Logs those that have been closed, of the ones whose turn it is. Returns the time until the next turn, or -1. */
int open_files_settle_due(void);
/* Logs the state of all the step's files. With `forget`, for the last time. */
void open_files_settle(const struct step *step, bool forget);

/* Whether anything may have the file open or mapped for writing. `fd` is open for reading only. */
bool open_files_has_writer(int fd);
