/* Keeps a thread on the caller's CPU for a moment. Where one thread wakes or starts another and then waits for it, the
 * scheduler still counts the first as running, and so queues the second behind other work or wakes an idle CPU for it.
 * In a virtual machine that can cost more than what the two have to do. */
#pragma once

#include <sys/types.h>

enum { CPU_PIN_MAX_CPUS = 1024 };

/* Zeroed is "not pinned". */
struct cpu_pin {
    pid_t thread;
    unsigned place; /* the CPU's number plus one, or 0 */
    unsigned long allowed[CPU_PIN_MAX_CPUS / (8 * sizeof(unsigned long))];
};

/* A `thread` of 0 is the caller, and then also a child that it starts. Does nothing to one that may not run here. */
void cpu_pin_set(struct cpu_pin *pin, pid_t thread);
/* Keeps the caller at another pin's place from now on; with 0, nowhere. It costs nothing if that is so already. */
void cpu_pin_follow(struct cpu_pin *pin, unsigned place);
/* Gives back the CPUs that there were before. Leaves errno alone, and is safe between clone and exec. */
void cpu_pin_release(const struct cpu_pin *pin);
