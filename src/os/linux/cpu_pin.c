#include "os/linux/cpu_pin.h"

#include <errno.h>

void cpu_pin_set(struct cpu_pin *pin, pid_t thread)
{
    cpu_set_t here;
    size_t cpu = (size_t)sched_getcpu();
    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    pin->thread = thread;
    pin->is_set = sched_getaffinity(thread, sizeof(pin->allowed), &pin->allowed) == 0 &&
                  CPU_ISSET(cpu, &pin->allowed) && sched_setaffinity(thread, sizeof(here), &here) == 0;
}

void cpu_pin_release(const struct cpu_pin *pin)
{
    int saved_errno = errno;
    if (pin->is_set)
        sched_setaffinity(pin->thread, sizeof(pin->allowed), &pin->allowed);
    errno = saved_errno;
}
