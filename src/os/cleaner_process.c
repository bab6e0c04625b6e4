/* cordon-cleaner: sleeps on a socket from its keeper, with the keeper's own privileges and out of the sandbox's reach.
 * When that socket ends, however it ends, it removes what it was told of. */
#include "base/memory.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/cleaner/cleaner.h"
#include "os/cleaner/end_guest.h"
#include "os/cleaner/scratch.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/linux/cgroup/subtree.h"
#include "os/wait.h"
#include "protocol/message.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum { CGROUP_WAIT_MS = 30000, PAUSE_US = 50000, SWEEP_STRETCH = 64, SETTLE_MS = 100 };

static struct {
    int pidfd;
    pid_t pid;
} guest = { .pidfd = -1 };

static bool keeper_is_done(void)
{
    return poll(&(struct pollfd){ .fd = CLEANER_FD, .events = POLLRDHUP }, 1, 0) > 0;
}

/* A keeper that was killed together with its cleaner leaves cgroups, which the next cleaner in that place removes.
 * Among very many live ones it gives up rather than hold up a keeper that wants to exit. */
static void sweep_beside(const char *path)
{
    char folder[PATH_MAX];
    if (!text_print(folder, sizeof(folder), "%s", path) || !path_to_parent(folder))
        return;
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, folder);
    unsigned seen = 0;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, path_name(path)))
            continue;
        subtree_remove_if_abandoned(folder, entry->d_name);
        if (++seen % SWEEP_STRETCH == 0 && keeper_is_done())
            return;
    }
}

static bool remove_leftover(enum leftover kind, const char *path)
{
    if (kind == LEFTOVER_CGROUP)
        return subtree_remove(path, CGROUP_WAIT_MS) == 0;
    if (kind == LEFTOVER_TREE)
        return scratch_remove(path);
    subtree_leave_shelter(path);
    return true;
}

static bool listen_to_keeper(struct strings leftover[LEFTOVER_SHELTER + 1])
{
    for (;;) {
        unsigned char packet[2 + PATH_MAX];
        int fds[MESSAGE_MAX_FDS];
        size_t fd_count = 0;
        if (!wait_ready(CLEANER_FD, POLLIN, SETTLE_MS)) {
            harden_code();
            wait_ready(CLEANER_FD, POLLIN, -1);
        }
        ssize_t size = socket_receive(CLEANER_FD, packet, sizeof(packet) - 1, fds, &fd_count);
        /* Only the end is the cue: a keeper that lives still needs its things. */
        if (size < 0 && (errno == ENOMEM || errno == ENOBUFS || errno == EAGAIN || errno == EMFILE)) {
            usleep(PAUSE_US);
            continue;
        }
        if (size <= 0)
            return size == 0;
        packet[size] = '\0';
        const char *path = (const char *)packet + 1;
        if (packet[0] == LEFTOVER_GUEST && fd_count == 1) {
            guest.pidfd = fds[0];
            memcpy(&guest.pid, path, sizeof(guest.pid));
        }
        if (packet[0] == LEFTOVER_GUEST || packet[0] > LEFTOVER_SHELTER || path[0] != '/')
            continue;
        strings_add(&leftover[packet[0]], path);
        if (packet[0] == LEFTOVER_CGROUP)
            sweep_beside(path);
    }
}

int cleaner_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    /* What politely ends a whole session or service ends the keeper too, which is when there is work to do. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    bool clean = chdir("/") == 0;

    struct strings leftover[LEFTOVER_SHELTER + 1] = { 0 };
    clean &= listen_to_keeper(leftover);
    if (guest.pidfd >= 0)
        guest_end(guest.pidfd, guest.pid);
    for (enum leftover kind = LEFTOVER_CGROUP; kind <= LEFTOVER_SHELTER; kind++) {
        for (size_t i = leftover[kind].count; i-- > 0;)
            clean &= remove_leftover(kind, leftover[kind].items[i]);
        strings_free(&leftover[kind]);
    }
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
