/* The pod's end of the resumable stream, for the loader and the relay alike. Each `kubectl exec` starts a process that
 * hands its stdio to the server as the stream's next wire. */
#pragma once

#include "providers/kubernetes/pod.h"

#include <stdatomic.h>

/* What the thread that serves requests shares with the one that runs the stream. */
struct pod_server {
    struct files_link service;
    int guest;                    /* the guest's stream, or -1 in the loader */
    uint64_t timeout_ms;          /* how long to last with nobody attached, while there is no deadline */
    _Atomic uint64_t deadline_ms; /* by clock_now_ms; 0 for none */
    _Atomic bool loaded;
    /* From the sandbox's container. */
    int cgroups;
    struct buffer report;
};

/* Runs the stream, and `serve` over and over on a thread, until the stream ends or the time is up. */
int pod_server_run(struct pod_server *server, int (*serve)(struct pod_server *, cordon_error *), cordon_error *error);
/* Gives this process's stdin and stdout to the server, and returns when they are no longer in use. */
int pod_server_join(cordon_error *error);
