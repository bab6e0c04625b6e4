/* Threads that are safe to start inside another program. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* The thread has every signal blocked, so that it takes none of the host program's, and a closed pipe is just an error.
 */
int thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument, cordon_error *error);
/* The same, but at first on another CPU. Left alone, the scheduler often makes brief work wait behind its creator. */
int thread_start_beside(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *argument,
                        cordon_error *error);
