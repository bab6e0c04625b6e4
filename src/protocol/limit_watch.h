/* What a keeper tells its guest of the limits that the kernel does not enforce, so that the guest watches them. */
#pragma once

#include "protocol/guest.h"

/* An older guest ignores these. */
enum {
    GUEST_WATCH = RANGE_GUEST + 0x40, /* keeper: struct watch_request; a command runs */
    GUEST_REST,                       /* keeper: none does any more */
    GUEST_REACHED,                    /* guest: u32 enum ceiling; sent before anything is killed for it */
};

enum ceiling { CEILING_MEMORY, CEILING_PIDS, CEILING_DISK, CEILING_COUNT };

/* A limit of 0 is not watched. */
struct watch_request {
    uint64_t memory_bytes, disk_bytes;
    uint64_t tasks;         /* the guest's own included */
    bool tasks_are_capped;  /* by an rlimit, so that reaching them is only to be reported */
    bool has_slots;         /* the guest's children are its own, and not a command's */
    bool own_ipc;           /* every System V object in sight is the sandbox's */
    bool own_file_systems;  /* each folder is on a file system that holds nothing of the host's */
    struct strings folders; /* the private ones */
    uint64_t volume_bytes;
    struct strings volumes;
};

void watch_request_put(struct buffer *body, const struct watch_request *request);
void watch_request_get(struct cursor *body, struct watch_request *request);
void watch_request_free(struct watch_request *request);
