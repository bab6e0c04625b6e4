/* A guest without namespaces: an ordinary child process, with a scratch folder in place of private mounts. */
#pragma once

#include "providers/common/host_kernel.h"
#include "store/scratch_folder.h"

#include <pthread.h>

struct bare {
    char scratch[SCRATCH_PATH_SIZE]; /* holds the folders "tmp" and "home" */
    struct strings paths;            /* those that the set-up points to */

    /* The rest is bare.c's. */
    pthread_t thread;
    bool joined;
    pid_t pid;
    int channel, guest_channel;
    int scratch_lock;
    int cleaner; /* see os/cleaner/scratch.h */
    cordon_error failure;
};

/* Starts the guest and makes the scratch folder on a thread of its own. */
void *bare_anticipate(const cordon_policy *policy);
/* The same, unless it has been done. The instance's state is then a struct bare, of which `paths` may be used. */
int bare_begin(struct instance *instance, cordon_error *error);
/* Waits for that, and gives an empty workspace its folder. */
int bare_start(struct instance *instance, cordon_error *error);
/* Lets commands write `name` in the scratch folder. The path lives as long as the state; NULL when out of memory. */
const char *bare_grant(struct instance *instance, const char *name);
void bare_destroy(struct instance *instance);
