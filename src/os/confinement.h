/* What a process can be confined to, as plain values. They cross the wire in a set-up, so their numbers stay. */
#pragma once

#include <stdint.h>

enum path_right {
    PATH_LIST = 1 << 0,
    PATH_READ = 1 << 1, /* and execute */
    PATH_WRITE = 1 << 2,
    PATH_DEVICE = 1 << 3,  /* read, write and control existing devices */
    PATH_CONNECT = 1 << 4, /* to socket files that were made outside the guest, as by a stack's service */
};

/* Grants rights beneath a path, as the confined process sees it. No link in it is followed. */
struct path_rule {
    const char *path;
    uint8_t rights;
};

/* Filters of system calls. */
enum filter {
    FILTER_NONE,
    FILTER_NAMESPACED,         /* the allow-list */
    FILTER_SHARED_ONLINE,      /* without namespaces: also no System V IPC, and nothing that adjusts another process */
    FILTER_SHARED_OFFLINE,     /* and no internet sockets */
    FILTER_NAMESPACED_OFFLINE, /* the allow-list without internet sockets, for a namespace that has a network */
    FILTER_NESTED,             /* the allow-list with namespaces and mounts: see guest/linux/nested.h */
    FILTER_PRIVATE_ROOT,       /* the allow-list with what sudo needs, for a sandbox with many accounts */
};
