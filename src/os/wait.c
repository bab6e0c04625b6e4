#include "os/wait.h"

#include "os/clock.h"

#include <errno.h>
#include <time.h>

int wait_any(struct pollfd *waits, nfds_t count, int timeout_ms)
{
    uint64_t deadline_us = timeout_ms > 0 ? clock_now_us() + (uint64_t)timeout_ms * 1000 : 0;
    int ready;
    while ((ready = poll(waits, count, timeout_ms)) < 0 && errno == EINTR) {
        uint64_t now_us = clock_now_us();
        if (timeout_ms >= 0 && now_us >= deadline_us)
            return 0;
        if (timeout_ms > 0)
            timeout_ms = (int)((deadline_us - now_us + 999) / 1000);
    }
    return ready;
}

bool wait_ready(int fd, short events, int timeout_ms)
{
    return wait_any(&(struct pollfd){ .fd = fd, .events = events }, 1, timeout_ms) > 0;
}

void wait_us(uint64_t microseconds)
{
    uint64_t end_us = clock_now_us() + microseconds;
    const struct timespec end = { .tv_sec = (time_t)(end_us / 1000000), .tv_nsec = (long)(end_us % 1000000) * 1000 };
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
}
