#include "os/loop.h"

#include "os/clock.h"
#include "os/wait.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { MAX_AWAITED_WATCHES = 64 };

void watch_set(struct loop *loop, struct watch *watch, int fd, short events)
{
    if (events == 0 || watch->fd != fd)
        watch_stop(watch);
    watch->fd = fd;
    watch->events = events;
    if (events == 0 || watch->loop)
        return;
    watch->loop = loop;
    watch->slot = SIZE_MAX;
    watch->link = &loop->watches;
    watch->next = loop->watches;
    if (watch->next)
        watch->next->link = &watch->next;
    loop->watches = watch;
    loop->watch_count++;
}

void watch_stop(struct watch *watch)
{
    struct loop *loop = watch->loop;
    if (!loop)
        return;
    if (watch->slot < loop->polled_count)
        loop->polled_watches[watch->slot] = NULL;
    *watch->link = watch->next;
    if (watch->next)
        watch->next->link = watch->link;
    loop->watch_count--;
    watch->loop = NULL;
}

void timer_start(struct loop *loop, struct timer *timer, uint64_t delay_ms)
{
    timer_stop(timer);
    timer->due_us = delay_ms > UINT64_MAX / 2000 ? UINT64_MAX / 2 : clock_now_us() + delay_ms * 1000;
    struct timer **link = &loop->timers;
    while (*link && (*link)->due_us <= timer->due_us)
        link = &(*link)->next;
    timer->link = link;
    timer->next = *link;
    if (timer->next)
        timer->next->link = &timer->next;
    *link = timer;
}

void timer_stop(struct timer *timer)
{
    if (!timer->link)
        return;
    *timer->link = timer->next;
    if (timer->next)
        timer->next->link = timer->link;
    timer->link = NULL;
}

static int gather(struct loop *loop)
{
    if (loop->watch_count > loop->capacity) {
        size_t capacity = 2 * loop->watch_count + 8;
        loop_free(loop);
        loop->polled = calloc(capacity, sizeof(struct pollfd));
        loop->polled_watches = calloc(capacity, sizeof(struct watch *));
        if (!loop->polled || !loop->polled_watches)
            return -1;
        loop->capacity = capacity;
    }
    loop->polled_count = 0;
    for (struct watch *watch = loop->watches; watch; watch = watch->next) {
        watch->slot = loop->polled_count++;
        loop->polled[watch->slot] = (struct pollfd){ .fd = watch->fd, .events = watch->events };
        loop->polled_watches[watch->slot] = watch;
    }
    return 0;
}

static int wait_ms(const struct timer *timer)
{
    if (!timer)
        return -1;
    uint64_t now_us = clock_now_us();
    uint64_t left_ms = timer->due_us > now_us ? (timer->due_us - now_us + 999) / 1000 : 0;
    return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

int loop_turn(struct loop *loop, cordon_error *error)
{
    if (gather(loop) < 0)
        return fail_memory(error);
    if (poll(loop->polled, loop->polled_count, wait_ms(loop->timers)) < 0 && errno != EINTR)
        return fail_errno(error, "wait for events");
    for (size_t i = 0; i < loop->polled_count; i++) {
        struct watch *watch = loop->polled_watches[i];
        short revents = (short)(watch ? loop->polled[i].revents & (watch->events | POLLHUP | POLLERR | POLLNVAL) : 0);
        if (revents)
            watch->ready(watch->owner, revents);
    }
    loop->polled_count = 0;
    for (uint64_t now_us = loop->timers ? clock_now_us() : 0; loop->timers && loop->timers->due_us <= now_us;) {
        struct timer *timer = loop->timers;
        timer_stop(timer);
        timer->due(timer->owner);
    }
    return 0;
}

void loop_await(struct loop *loop, int fd)
{
    for (;;) {
        struct timer *timer = loop->timers;
        while (timer && !timer->is_urgent)
            timer = timer->next;
        struct pollfd polled[1 + MAX_AWAITED_WATCHES] = { { .fd = fd, .events = POLLIN } };
        struct watch *watches[1 + MAX_AWAITED_WATCHES];
        size_t count = 1;
        for (struct watch *watch = loop->watches; watch && count <= MAX_AWAITED_WATCHES; watch = watch->next) {
            if (!watch->is_urgent)
                continue;
            watches[count] = watch;
            polled[count++] = (struct pollfd){ .fd = watch->fd, .events = watch->events };
        }
        if ((!timer && count == 1) || wait_any(polled, count, wait_ms(timer)) < 0 || polled[0].revents)
            return;
        for (size_t i = 1; i < count; i++) {
            if (!polled[i].revents)
                continue;
            /* What the interrupted turn has found for it is out of date now. */
            if (watches[i]->slot < loop->polled_count)
                loop->polled[watches[i]->slot].revents = 0;
            watches[i]->ready(watches[i]->owner, polled[i].revents);
        }
        if (timer && timer->link && wait_ms(timer) == 0) {
            timer_stop(timer);
            timer->due(timer->owner);
        }
    }
}

void loop_set_flag(void *flag)
{
    *(bool *)flag = true;
}

int loop_until(struct loop *loop, const bool *done, uint64_t timeout_ms, cordon_error *error)
{
    bool late = false;
    struct timer deadline = { .due = loop_set_flag, .owner = &late };
    timer_start(loop, &deadline, timeout_ms);
    int status = 0;
    while (status == 0 && !*done)
        status = late ? fail(error, CORDON_ERROR_TIMEOUT, "no answer within %g s", (double)timeout_ms / 1000)
                      : loop_turn(loop, error);
    timer_stop(&deadline);
    return status;
}

void loop_free(struct loop *loop)
{
    free(loop->polled);
    free(loop->polled_watches);
    loop->polled = NULL;
    loop->polled_watches = NULL;
    loop->polled_count = loop->capacity = 0;
}
