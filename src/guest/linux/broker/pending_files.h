/* A command that opens a guarded file for writing gets a file in memory, which is judged once it has been closed.
 *
 * Git reads such a file back at once, and notes what fstat says of it. So the descriptor gets a number on which the
 * filter shows close and fstat, and contents that pass are put in place before either returns. */
#pragma once

#include "guest/linux/broker/context.h"

/* Answers an open. Returns ANSWER_GIVEN or an errno. */
int pending_files_open(const struct request *request, struct target *target);
/* For close and fstat. Returns what a handler does. */
int pending_files_on_watched_call(const struct notification *call);
bool pending_files_has(uint32_t slot, const char *path);
/* The file is to be judged under another guarded name. Returns 0 or an errno. */
int pending_files_rename(uint32_t slot, const char *from, const char *to);
/* Judges those that have been closed. Returns the time after which to look again, or -1. */
int pending_files_settle_closed(void);
/* Judges all of a slot's as they are now. With `forget`, for the last time. */
void pending_files_settle(uint32_t slot, bool forget);
