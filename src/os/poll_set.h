/* Many descriptors behind one, which is readable while any of them is ready. Unlike poll, a wait costs nothing for
 * those that are idle. These return -1 with errno set. */
#pragma once

#include <poll.h>
#include <stddef.h>

/* Beside POLLIN and POLLOUT: tells only of a change, and not again for as long as the state lasts. */
enum { POLL_SET_EDGES = 1 << 16 };
enum { POLL_SET_MAX_READY = 64 };

/* The caller's word for a descriptor. */
union poll_tag {
    void *pointer;
    int number;
};

struct poll_ready {
    union poll_tag tag;
    short events; /* POLLHUP and POLLERR come unasked */
};

int poll_set_open(void);
int poll_set_add(int set, int fd, unsigned events, union poll_tag tag);
int poll_set_change(int set, int fd, unsigned events, union poll_tag tag);
/* Closing a descriptor removes it only if no process has a copy. */
int poll_set_remove(int set, int fd);
/* Returns how many of `ready` it filled in, POLL_SET_MAX_READY at most. A negative timeout is none. */
int poll_set_wait(int set, struct poll_ready *ready, size_t capacity, int timeout_ms);
