/* Lets another thread end the calling thread's long waits: see cordon_cancel_on. Only waits that are safe to give up
 * ask here, so that a clean-up always runs to its end. */
#pragma once

#include "base/error.h"

/* `fd` is borrowed. -1 is none, with which every thread starts. */
void cancel_set_fd(int fd);

/* Waits until `fd` has one of `events`. Fails with a timeout, or with ECANCELED if the thread is cancelled. With
 * nothing to cancel it, it returns at once, so the caller must still wait for itself. */
int cancel_wait(int fd, short events, int timeout_ms, cordon_error *error);
