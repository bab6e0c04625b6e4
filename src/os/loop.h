/* One thread's event loop, over poll(2). Watches and timers live inside their owners, so adding one cannot fail, and
 * any of them may be stopped and freed from any callback. With no timer running, an idle loop never wakes. */
#pragma once

#include "base/error.h"

#include <poll.h>
#include <stdbool.h>

struct watch {
    void (*ready)(void *owner, short revents);
    void *owner;
    bool is_urgent; /* it may fire within another callback (see loop_await), and then stops no watch but itself */
    /* The rest is the loop's. Zeroed is stopped. */
    struct loop *loop;
    struct watch *next, **link;
    size_t slot;
    int fd;
    short events;
};

struct timer {
    void (*due)(void *owner);
    void *owner;
    bool is_urgent; /* it may fire within another callback: see loop_await */
    /* The rest is the loop's. Zeroed is stopped. */
    struct timer *next, **link;
    uint64_t due_us;
};

/* Zeroed is ready for use. */
struct loop {
    struct watch *watches;
    struct timer *timers; /* soonest first */
    struct pollfd *polled;
    struct watch **polled_watches;
    size_t polled_count, capacity, watch_count;
};

/* Starts or changes a watch. POLLHUP alone waits for just a hang-up or an error; no events at all stops it. */
void watch_set(struct loop *loop, struct watch *watch, int fd, short events);
void watch_stop(struct watch *watch);

/* Starts or restarts a timer, which fires once. A delay of 0 puts work off until the current callback has returned. */
void timer_start(struct loop *loop, struct timer *timer, uint64_t delay_ms);
void timer_stop(struct timer *timer);
/* A callback whose owner is a bool, which it makes true. */
void loop_set_flag(void *flag);

/* Waits for something to happen, and runs its callbacks. Not to be called from one. */
int loop_turn(struct loop *loop, cordon_error *error);
/* Turns until *done; CORDON_ERROR_TIMEOUT after `timeout_ms`. */
int loop_until(struct loop *loop, const bool *done, uint64_t timeout_ms, cordon_error *error);
/* For a callback that must block: fires the urgent timers and watches until `fd` is readable, or none is left. */
void loop_await(struct loop *loop, int fd);
void loop_free(struct loop *loop);
