/* Splicing spares a busy connection two copies of every byte. But splice heeds only the socket's O_NONBLOCK, which the
 * guest shares and can clear, so the keeper never calls it. Such a connection is relayed by a process of its own,
 * cordon-splicer, which holds up nothing else if it blocks, and can be killed. */
#pragma once

#include "os/loop.h"

#include <stdint.h>
#include <sys/types.h>

enum splicer_fd { SPLICER_REPORTS = 1, SPLICER_INSIDE = 3, SPLICER_OUTSIDE, SPLICER_FD_COUNT };

/* Written whole, whenever a flag changes and at most every SPLICER_REPORT_MS while bytes move. */
struct splicer_report {
    uint64_t bytes_moved; /* since the last report */
    bool outward_ended, done, failed;
};

enum { SPLICER_REPORT_MS = 100 };

/* Zeroed but for the callback and its owner is stopped. */
struct splicer {
    /* From the loop. A splicer that dies is reported as done and failed. Stop it once it is done. */
    void (*reported)(void *owner, const struct splicer_report *report);
    void *owner;
    /* The rest is the splicer's. */
    pid_t pid;
    struct watch reports;
};

/* The sockets stay the caller's, who must not read or write them from here on. False if it could not be started. */
bool splicer_start(struct splicer *splicer, struct loop *loop, int inside, int outside);
/* When this returns, the caller is again the only one outside the sandbox to hold the sockets. */
void splicer_stop(struct splicer *splicer);
