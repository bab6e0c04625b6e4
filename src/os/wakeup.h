/* Descriptors that become readable when something happens, so that a loop or a poll can wait for it among its other
 * work. None of them blocks. Opening one returns -1 with errno set on failure. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* Readable from wakeup_send until wakeup_clear. Any thread or process that has the descriptor may call either. */
int wakeup_open(void);
void wakeup_send(int wakeup);
void wakeup_clear(int wakeup);

/* Readable while one of `signals` is pending. The caller blocks them. */
int wakeup_open_signals(const sigset_t *signals);
/* Takes one pending signal and returns its number, or 0 if there is none. */
int wakeup_read_signal(int wakeup);

enum alarm_clock {
    ALARM_BOOT_CLOCK, /* that of clock_boot_ms */
    ALARM_WALL_CLOCK, /* that of clock_wall_ms */
};

/* Readable once the clock has reached the time last set. Unlike a loop's timer, it counts a suspend of the machine. */
int wakeup_open_alarm(enum alarm_clock clock);
/* A time of 0 is never. */
void wakeup_set_alarm(int wakeup, uint64_t due_ms);
