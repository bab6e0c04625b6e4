/* A one-shot run's keeper is a thread of its caller, and is suspended with it. So where there is a budget of CPU time
 * or energy, cordon-meter keeps the same count in a session of its own, and kills the command if the keeper cannot. */
#pragma once

#include "os/loop.h"
#include "sandbox/job.h"

/* Its arguments: the CPU time in ms and the energy in µJ (0 for no limit), a busy CPU's milliwatts, 1 for cgroup v2,
 * and the device nodes. It ends with the socket, on which it sends an enum outcome before it kills. */
enum { METER_SOCKET_FD = 3, METER_CGROUP_FD, METER_FIXED_ARGUMENTS = 4 };

/* Zeroed has no process. */
struct deputy {
    pid_t pid;
    int fd;
    struct watch watch; /* its owner's callback hears that the process has gone */
};

/* Does nothing where none is needed. */
int deputy_start(struct deputy *deputy, const struct keeper *keeper, cordon_error *error);
/* Whether it has killed the command, and why. */
bool deputy_acted(const struct deputy *deputy, enum outcome *reason);
void deputy_dismiss(struct deputy *deputy);
