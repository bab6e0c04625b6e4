#include "os/vfork.h"

#include "os/cpu_pin.h"

#include <sched.h>
#include <signal.h>

enum { STACK_BYTES = 64 * 1024 };

struct child {
    int (*run)(void *argument);
    void *argument;
    struct cpu_pin pin;
};

static int run_unpinned(void *argument)
{
    const struct child *child = argument;
    cpu_pin_release(&child->pin);
    return child->run(child->argument);
}

pid_t vfork_run(int (*run)(void *argument), void *argument)
{
    static _Alignas(16) char stack[STACK_BYTES];
    struct child child = { run, .argument = argument };
    cpu_pin_set(&child.pin, 0);
    pid_t pid = clone(run_unpinned, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    cpu_pin_release(&child.pin);
    return pid;
}
