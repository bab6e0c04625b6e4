/* A file operation of the keeper's own. Receiving files blocks, so it runs on a thread while the loop turns. */
#pragma once

#include "protocol/file_api.h"
#include "sandbox/core/keeper_state.h"

#include <pthread.h>

/* The owner fills in the first group. */
struct file_task {
    void (*run)(void *owner);   /* on the thread, which has `link` to itself */
    void (*ended)(void *owner); /* from the loop, after `run` has returned */
    void *owner;
    int silence_ms; /* bounds each wait for the guest, unless it is 0 */

    struct files_link link;
    pthread_t thread;
    int wakeup;
    struct watch watch;
};

/* After a failure there is nothing to stop. */
int file_task_start(struct file_task *task, struct keeper *keeper, const struct files_request *request,
                    cordon_error *error);
/* Makes the thread's use of the link fail, so that it ends. */
void file_task_interrupt(struct file_task *task);
/* Follows every start. Interrupts the thread and waits for it; `ended` is not called afterwards. */
void file_task_stop(struct file_task *task);
