/* The state of a virtual machine's first process. See providers/vm/init_protocol.h. */
#pragma once

#include "os/usage.h"
#include "providers/vm/init_protocol.h"

struct init {
    struct files_link service;
    pid_t relay; /* carries the service's answers to its port */
    int channel;
    int guest_program, scratch, cgroups; /* these lie outside the sandbox's root */
    uid_t uid;
    gid_t gid;
    pid_t guest;
};
