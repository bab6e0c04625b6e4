/* Notices the changes that the kernel is about to refuse, since they lie in no writable place. It decides nothing. */
#pragma once

#include "guest/linux/calls/target.h"

/* For each path of a change, with the outcome of resolving it. This only compares text. */
void refused_writes_note(int cause, const struct target *target);
/* After the handler, and before its `answer` is given. */
void refused_writes_report(const struct request *request, int answer);
