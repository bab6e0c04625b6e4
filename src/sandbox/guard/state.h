/* What the keeper knows of its broker. */
#pragma once

#include "os/loop.h"
#include "sandbox/guard/root_locks.h"
#include "workspace/history/history.h"
#include "workspace/undo/recording.h"

#include <pthread.h>

struct guard_step {
    struct guard_step *next; /* older */
    struct guard_service *service;
    uint32_t slot;
    char *label;
    struct recording_origin origin;
    struct recording *recording; /* from its first change; or NULL */
};

struct guard_service {
    const struct plan *plan;
    bool has_spare_id; /* it is root's sandbox, which sees the roots through id-mapped mounts */
    size_t area_count;
    /* By the index of the area. */
    const struct entry *roots[GUARD_MAX_AREAS]; /* NULL for one that is no root */
    char *root_paths[GUARD_MAX_AREAS];          /* their sources */
    int root_fds[GUARD_MAX_AREAS];              /* -1 until first used */

    int socket;
    struct watch first_request;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;         /* held for a whole request, which may copy a large file */
    pthread_mutex_t list_lock;    /* for the links of `steps` alone, so that a command's start waits for no request */
    struct root_locks root_locks; /* the thread's alone */
    struct guard_step *steps;
    struct recording_origin origin;
    struct history *history; /* or NULL */
};
