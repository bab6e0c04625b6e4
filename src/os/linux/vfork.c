#include "os/vfork.h"

#include <sched.h>
#include <signal.h>

enum { STACK_BYTES = 64 * 1024 };

pid_t vfork_run(int (*run)(void *argument), void *argument)
{
    static _Alignas(16) char stack[STACK_BYTES];
    return clone(run, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
}
