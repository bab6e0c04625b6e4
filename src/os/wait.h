/* Waits of a stated length. The host program's signal handlers neither cut them short nor start them afresh. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* As poll(2), but never with EINTR. */
int wait_any(struct pollfd *waits, nfds_t count, int timeout_ms);
/* Whether `fd` has one of `events`, a hang-up or an error in time. A negative timeout is none. */
bool wait_ready(int fd, short events, int timeout_ms);
void wait_us(uint64_t microseconds);
