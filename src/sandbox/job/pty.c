#include "sandbox/job/pty.h"

#include "os/confined_process.h"
#include "os/descriptors.h"

int pty_open_for(const struct instance *instance, int *master, int *slave)
{
    const struct local_sandbox *local = &instance->local;
    if (local->shares_terminals)
        return pty_open(master, slave) < 0 ? -1 : 1;
    /* A tunnel gives the keeper a descriptor of its own in the master's place. */
    if (instance->guest.tunnelled || local->guest_pid <= 0)
        return 0;
    /* It has to be one of the sandbox's own, for the command to find its name. */
    uid_t owner = local->host_uid != instance->plan->uid ? local->host_uid : (uid_t)-1;
    return confined_process_open_pty(local->guest_pid, owner, local->host_gid, master, slave);
}
