#include "sandbox/pty.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/linux/descriptors.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* It has to be one of the sandbox's own /dev/pts, for the command to find its name. */
static int open_inside(const struct instance *instance, int *master, int *slave)
{
    char path[64];
    text_print(path, sizeof(path), "/proc/%d/root/dev/pts/ptmx", (int)instance->local.guest_pid);
    AUTO_CLOSE int near = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (near < 0)
        return errno == EACCES || errno == EPERM || errno == ENOENT ? 0 : -1; /* /proc does not show the guest */
    AUTO_CLOSE int far = unlockpt(near) < 0 ? -1 : ioctl(near, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (far < 0)
        return errno == ENOTTY ? 0 : -1;
    if (instance->local.host_uid != instance->plan->uid && fchown(far, instance->local.host_uid, (gid_t)-1) < 0)
        return -1;
    *master = take_fd(&near);
    *slave = take_fd(&far);
    return 1;
}

int pty_open_for(const struct instance *instance, int *master, int *slave)
{
    if (instance->local.shares_terminals)
        return pty_open(master, slave) < 0 ? -1 : 1;
    /* Through a tunnel the keeper gets a stand-in of its own. */
    return instance->guest.tunnelled || instance->local.guest_pid <= 0 ? 0 : open_inside(instance, master, slave);
}
