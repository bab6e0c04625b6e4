/* cordon-pod: the one program of Cordon's in a pod, beside the guest. See providers/kubernetes/pod.h. */
#pragma once

#include "os/usage.h"
#include "providers/kubernetes/pod.h"

#include <stdatomic.h>

#define JOIN_SOCKET POD_RUN "/join" /* in a volume that the sandbox does not have */
#define DOOR_SOCKET "@cordon-door"  /* closed before any command runs */

/* What the service's thread shares with the session's. */
struct post {
    struct files_link service;
    int guest;                    /* the guest's stream, or -1 in the loader */
    uint64_t patience_ms;         /* how long to last with nobody attached, while there is no deadline */
    _Atomic uint64_t deadline_ms; /* by clock_now_ms; 0 for none */
    _Atomic bool loaded;
    /* From the sandbox's container. */
    int cgroups;
    struct buffer report;
};

/* post.c: holds the session, with `serve` on a thread, until it ends or the time is up. */
int post_hold(struct post *post, int (*serve)(struct post *, cordon_error *), cordon_error *error);
/* Gives this process's stdin and stdout to that session, and returns when they are no longer in use. */
int post_join(cordon_error *error);
/* A leading "@" is the abstract namespace. */
int local_listen(const char *name, cordon_error *error);
int local_connect(const char *name, uint64_t patience_ms, cordon_error *error);

int loader_run(uint64_t patience_ms, cordon_error *error);
int relay_run(uint64_t patience_ms, cordon_error *error);
/* In the sandbox's container: meets the relay, and becomes the guest. */
int relay_enter(const char *guest_path, cordon_error *error);

/* meter.c: `cgroups` is a container's /sys/fs/cgroup. */
void meter_put_limits(int cgroups, struct buffer *body);
struct usage meter_usage(int cgroups);

/* knock.c: whether the network lets one pod reach another. The listener runs on a thread of its own. */
int knock_listen(cordon_error *error);
int knock(const char *address, cordon_error *error);
