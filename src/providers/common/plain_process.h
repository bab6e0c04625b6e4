/* A guest without namespaces: an ordinary child process, with a scratch folder in place of private mounts. */
#pragma once

#include "providers/provider.h"
#include "store/scratch_folder.h"

#include <pthread.h>

struct plain_process {
    char scratch[SCRATCH_PATH_SIZE]; /* holds the folders "tmp" and "home" */
    struct strings paths;            /* those that the set-up points to */

    /* The rest is private. */
    pthread_t thread;
    bool joined;
    pid_t pid;
    int channel, guest_channel;
    int scratch_lock;
    int cleaner; /* see os/cleaner_process.h */
    cordon_error failure;
};

/* Starts the guest and makes the scratch folder on a thread of its own. */
void *plain_process_prestart(const cordon_policy *policy);
/* The same, unless it has been done. The instance's state is then a struct plain_process, of which `paths` may be used.
 */
int plain_process_begin(struct instance *instance, cordon_error *error);
/* Waits for that, and gives an empty workspace its folder. */
int plain_process_start(struct instance *instance, cordon_error *error);
/* Lets commands write `name` in the scratch folder. The path lives as long as the state; NULL when out of memory. */
const char *plain_process_grant(struct instance *instance, const char *name);
void plain_process_destroy(struct instance *instance);
