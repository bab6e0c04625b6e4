#include "os/wakeup.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

int wakeup_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void wakeup_send(int wakeup)
{
    eventfd_write(wakeup, 1);
}

void wakeup_clear(int wakeup)
{
    eventfd_t count;
    eventfd_read(wakeup, &count);
}

int wakeup_open_signals(const sigset_t *signals)
{
    return signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int wakeup_read_signal(int wakeup)
{
    struct signalfd_siginfo received;
    return read(wakeup, &received, sizeof(received)) == sizeof(received) ? (int)received.ssi_signo : 0;
}

int wakeup_open_alarm(enum alarm_clock clock)
{
    return timerfd_create(clock == ALARM_BOOT_CLOCK ? CLOCK_BOOTTIME : CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
}

void wakeup_set_alarm(int wakeup, uint64_t due_ms)
{
    struct itimerspec due = { .it_value = { (time_t)(due_ms / 1000), (long)(due_ms % 1000) * 1000000 } };
    timerfd_settime(wakeup, TFD_TIMER_ABSTIME, &due, NULL);
}
