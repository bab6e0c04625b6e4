#include "os/cpu_pin.h"

#include <errno.h>
#include <sched.h>

static void pin_at(struct cpu_pin *pin, pid_t thread, unsigned place)
{
    cpu_set_t *allowed = (cpu_set_t *)pin->allowed;
    cpu_set_t only;
    size_t cpu = place - 1;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    pin->thread = thread;
    pin->place = place && sched_getaffinity(thread, sizeof(pin->allowed), allowed) == 0 &&
                         CPU_ISSET_S(cpu, sizeof(pin->allowed), allowed) &&
                         sched_setaffinity(thread, sizeof(only), &only) == 0
                     ? place
                     : 0;
}

void cpu_pin_set(struct cpu_pin *pin, pid_t thread)
{
    pin_at(pin, thread, (unsigned)(sched_getcpu() + 1));
}

void cpu_pin_follow(struct cpu_pin *pin, unsigned place)
{
    if (pin->place == place)
        return;
    cpu_pin_release(pin);
    pin_at(pin, 0, place);
}

void cpu_pin_release(const struct cpu_pin *pin)
{
    int saved_errno = errno;
    if (pin->place)
        sched_setaffinity(pin->thread, sizeof(pin->allowed), (const cpu_set_t *)pin->allowed);
    errno = saved_errno;
}
