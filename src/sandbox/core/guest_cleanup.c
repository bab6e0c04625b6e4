#include "sandbox/core/guest_cleanup.h"

#include "base/scope.h"
#include "os/process.h"

enum { REGISTER_AFTER_MS = 15 };

/* Should this fail, the guest still ends with its channel. */
static void register_guest(void *owner)
{
    struct keeper *keeper = owner;
    AUTO_CLOSE int process = take_fd(&keeper->guest_cleanup.process);
    const struct instance *instance = &keeper->instance;
    if (process >= 0)
        cleaner_register_guest(&keeper->cleaner, process,
                               instance->guest.walls & WALL_PID_NAMESPACE ? 0 : instance->local.guest_pid, NULL);
}

void guest_cleanup_open(struct keeper *keeper)
{
    if (keeper->provider->local)
        keeper->guest_cleanup = (struct guest_cleanup){
            .timer = { .due = register_guest, .owner = keeper },
            .process = process_open(keeper->instance.local.guest_pid),
        };
}

void guest_cleanup_schedule(struct keeper *keeper)
{
    if (keeper->provider->local)
        timer_start(keeper->loop, &keeper->guest_cleanup.timer, REGISTER_AFTER_MS);
}

void guest_cleanup_hasten(struct keeper *keeper)
{
    if (keeper->guest_cleanup.timer.link)
        register_guest(keeper);
}

void guest_cleanup_close(struct keeper *keeper)
{
    timer_stop(&keeper->guest_cleanup.timer);
    if (keeper->guest_cleanup.timer.due)
        close_fd(&keeper->guest_cleanup.process);
}
