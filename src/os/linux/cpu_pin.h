/* Keeps a thread, and so a child that it starts with CLONE_VFORK, on the CPU where it is. That CPU is about to be free,
 * but the scheduler counts the parent as running, and would queue the child behind other work or wake an idle CPU. */
#pragma once

#include <sched.h>
#include <stdbool.h>

struct cpu_pin {
    cpu_set_t allowed;
    bool is_set;
};

void cpu_pin_set(struct cpu_pin *pin);
/* Gives the calling thread the CPUs that there were before. Leaves errno alone, and is safe between clone and exec. */
void cpu_pin_release(const struct cpu_pin *pin);
