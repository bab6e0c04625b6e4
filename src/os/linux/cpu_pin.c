#include "os/linux/cpu_pin.h"

#include <errno.h>

void cpu_pin_set(struct cpu_pin *pin)
{
    cpu_set_t here;
    int cpu = sched_getcpu();
    CPU_ZERO(&here);
    CPU_SET((size_t)cpu, &here);
    pin->is_set = cpu >= 0 && sched_getaffinity(0, sizeof(pin->allowed), &pin->allowed) == 0 &&
                  sched_setaffinity(0, sizeof(here), &here) == 0;
}

void cpu_pin_release(const struct cpu_pin *pin)
{
    int saved_errno = errno;
    if (pin->is_set)
        sched_setaffinity(0, sizeof(pin->allowed), &pin->allowed);
    errno = saved_errno;
}
