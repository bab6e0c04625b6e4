/* Keeps hold of all that a process starts: reaps it, reports it, and can end it. For a process with one thread, in
 * which every signal is blocked. */
#pragma once

#include "os/loop.h"

#include <sys/types.h>

struct reaper {
    /* A child has ended or stopped. */
    void (*changed)(void *owner, pid_t pid, int wait_status);
    void *owner;
    pid_t group; /* the command's process group, which is all of its tree that is known unless `adopts` */
    /* The rest is the reaper's. */
    bool adopts; /* orphans come to this process */
    struct watch watch;
};

int reaper_start(struct reaper *reaper, struct loop *loop, cordon_error *error);
/* Kills and reaps every descendant. `changed` hears of each. */
void reaper_end_all(struct reaper *reaper);
bool reaper_has_any(struct reaper *reaper);
