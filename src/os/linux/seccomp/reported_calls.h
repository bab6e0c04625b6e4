/* Lets the guest see a few refused calls, so that it can report them (see guest/linux/refused_calls.h).
 *
 * A filter's error outranks a notification, so the allow-list has to leave these calls to the commands' own filter, and
 * a guest that was taken over could let them run. That is why it is done only for calls that the kernel then refuses by
 * itself: each takes a capability, which nothing inside has, or makes a user namespace, of which the sandbox must have
 * been allowed none. With no listener they fail too. */
#pragma once

#include "os/linux/seccomp/assembler.h"

#include <linux/sched.h>

enum {
    NEW_NAMESPACES =
        CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET,
};

/* Puts that, for this machine's own ABI, before the program in `code`. */
void reported_calls_write(struct assembly *code);
