/* Work that blocks, on a thread of its own while the keeper's loop turns. */
#pragma once

#include "os/loop.h"

#include <pthread.h>

/* The owner fills in the first group, and zeroes the rest. */
struct thread_task {
    int (*run)(void *owner, cordon_error *error);
    /* From the loop, once the thread has ended. `failure` is NULL if there was none. */
    void (*ended)(void *owner, const cordon_error *failure);
    void *owner;

    bool is_running;
    pthread_t thread;
    int wakeup, status;
    struct watch watch;
    cordon_error failure;
};

int thread_task_start(struct thread_task *task, struct loop *loop, cordon_error *error);
/* Waits for one that is running, whose `ended` is then not called. */
void thread_task_stop(struct thread_task *task);
