#include "os/poll_set.h"

#include <string.h>
#include <sys/epoll.h>

_Static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLHUP == POLLHUP && EPOLLERR == POLLERR,
               "events pass between poll and epoll as they are");

int poll_set_open(void)
{
    return epoll_create1(EPOLL_CLOEXEC);
}

static int control(int set, int operation, int fd, unsigned events, union poll_tag tag)
{
    struct epoll_event interest = { .events = events & POLL_SET_EDGES ? (events & ~POLL_SET_EDGES) | EPOLLET : events };
    memcpy(&interest.data, &tag, sizeof(tag));
    return epoll_ctl(set, operation, fd, &interest);
}

int poll_set_add(int set, int fd, unsigned events, union poll_tag tag)
{
    return control(set, EPOLL_CTL_ADD, fd, events, tag);
}

int poll_set_change(int set, int fd, unsigned events, union poll_tag tag)
{
    return control(set, EPOLL_CTL_MOD, fd, events, tag);
}

int poll_set_remove(int set, int fd)
{
    return epoll_ctl(set, EPOLL_CTL_DEL, fd, NULL);
}

int poll_set_wait(int set, struct poll_ready *ready, size_t capacity, int timeout_ms)
{
    struct epoll_event events[POLL_SET_MAX_READY];
    int count = epoll_wait(set, events, capacity < POLL_SET_MAX_READY ? (int)capacity : POLL_SET_MAX_READY, timeout_ms);
    for (int i = 0; i < count; i++) {
        ready[i].events = (short)events[i].events;
        memcpy(&ready[i].tag, &events[i].data, sizeof(ready[i].tag));
    }
    return count;
}
