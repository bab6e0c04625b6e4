#include "os/cleaner_process.h"

#include "base/scope.h"
#include "os/cleaner.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/helper.h"
#include "os/locate.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/program.h"
#include "os/resource_group.h"
#include "os/socket.h"
#include "os/wait.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

enum { PAUSE_US = 50000, SETTLE_MS = 100 };
/* How long a killed sandbox's last processes may go on writing. An owner may be waiting for the first to pass. */
enum { TREE_TIMEOUT_MS = 1000, SHARED_TREE_TIMEOUT_MS = 5000 };
/* How long a job waits for the sandbox to be dead. An engine can be slow to remove a container. */
enum { GUEST_TIMEOUT_MS = 5000, HELPER_TIMEOUT_MS = 120000 };

/* The process does nothing else, so there is one of these. */
static struct {
    int socket;
    int guest_handle;
    pid_t guest_pid;
    int helper_handle;
    int job_folder;
    struct strings paths[LEFTOVER_KINDS]; /* for a job, its path and then its name */
    const char *tree;                     /* given at the fork, or NULL */
    const struct shared_tree *shared;     /* or NULL */
} work = { .guest_handle = -1, .helper_handle = -1, .job_folder = -1 };

static bool owner_is_done(void)
{
    return wait_ready(work.socket, socket_peer_closed, 0);
}

static void note_packet(const unsigned char *packet, const int *fds, size_t fd_count)
{
    const char *path = (const char *)packet + 1;
    if (packet[0] == LEFTOVER_GUEST && fd_count == 1) {
        work.guest_handle = fds[0];
        memcpy(&work.guest_pid, path, sizeof(work.guest_pid));
    }
    if (packet[0] == LEFTOVER_HELPER && fd_count == 1)
        work.helper_handle = fds[0];
    if (packet[0] == LEFTOVER_JOB && fd_count == 1) {
        work.job_folder = fds[0];
        strings_add(&work.paths[LEFTOVER_JOB], path);
        strings_add(&work.paths[LEFTOVER_JOB], path + strlen(path) + 1);
    }
    if (packet[0] == LEFTOVER_GUEST || packet[0] > LEFTOVER_KEEPER_GROUP || path[0] != '/')
        return;
    strings_add(&work.paths[packet[0]], path);
    /* A keeper that was killed together with its cleaner leaves groups, which the next cleaner in that place removes.
     * Among very many live ones it gives up rather than hold up a keeper that wants to exit. */
    if (packet[0] == LEFTOVER_RESOURCE_GROUP)
        resource_group_sweep_beside(path, owner_is_done);
}

/* Returns whether the socket ended in good order. An owner that is killed with a packet unread resets it. */
static bool listen_to_owner(void)
{
    for (;;) {
        unsigned char packet[3 + PATH_MAX];
        int fds[SOCKET_MAX_FDS];
        size_t fd_count = 0;
        if (!wait_ready(work.socket, POLLIN, SETTLE_MS)) {
            process_release_code();
            wait_ready(work.socket, POLLIN, -1);
        }
        ssize_t size = socket_receive(work.socket, packet, sizeof(packet) - 2, fds, &fd_count);
        /* A shortage is no reason to begin: an owner that lives still needs what it made. */
        if (size < 0 && (errno == ENOMEM || errno == ENOBUFS || errno == EAGAIN || errno == EMFILE)) {
            wait_us(PAUSE_US);
            continue;
        }
        if (size <= 0)
            return size == 0;
        packet[size] = packet[size + 1] = '\0';
        note_packet(packet, fds, fd_count);
    }
}

static bool remove_leftover(enum leftover kind, const char *path)
{
    if (kind == LEFTOVER_RESOURCE_GROUP)
        return resource_group_remove(path);
    if (kind == LEFTOVER_TREE)
        return remove_busy_tree(path, TREE_TIMEOUT_MS) == 0;
    resource_group_leave(path);
    return true;
}

/* False if it cannot be told whether the lock is free. */
static bool await_lock(const char *path)
{
    AUTO_CLOSE int folder = open_folder(AT_FDCWD, path);
    return folder < 0 ? errno == ENOENT : TEMP_FAILURE_RETRY(flock(folder, LOCK_SH)) == 0;
}

static bool remove_shared_tree(const struct shared_tree *tree)
{
    return await_lock(tree->user_lock) &&
           (tree->is_kept(tree->folder) || remove_busy_tree(tree->path, SHARED_TREE_TIMEOUT_MS) == 0);
}

static bool run_job(void)
{
    const struct strings *words = &work.paths[LEFTOVER_JOB];
    if (words->count != 2 || access(words->items[0], F_OK) < 0)
        return true;
    if (work.guest_handle >= 0)
        wait_ready(work.guest_handle, POLLIN, GUEST_TIMEOUT_MS);
    if (work.helper_handle >= 0)
        wait_ready(work.helper_handle, POLLIN, HELPER_TIMEOUT_MS);
    const int fds[] = { -1, -1, -1, [CLEANER_JOB_FOLDER_FD] = work.job_folder };
    const struct helper job = { words->items[1], (const char *const[]){ words->items[0], NULL }, fds,
                                .fd_count = COUNT_OF(fds) };
    pid_t pid;
    return helper_start(&job, &pid, NULL) == 0 && program_wait(pid) == 0;
}

/* Returns the exit status. */
static int serve(int socket)
{
    /* What politely ends a whole session or service ends the owner too, which is when there is work to do. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    work.socket = socket;
    bool clean = chdir("/") == 0;
    clean &= listen_to_owner();
    if (work.guest_handle >= 0)
        processes_kill_tree(work.guest_handle, work.guest_pid);
    for (enum leftover kind = LEFTOVER_RESOURCE_GROUP; kind <= LEFTOVER_KEEPER_GROUP; kind++) {
        for (size_t i = work.paths[kind].count; i-- > 0;)
            clean &= remove_leftover(kind, work.paths[kind].items[i]);
        strings_free(&work.paths[kind]);
    }
    clean &= !work.tree || remove_leftover(LEFTOVER_TREE, work.tree);
    clean &= !work.shared || remove_shared_tree(work.shared);
    clean &= run_job();
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}

int cleaner_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return serve(HELPER_SOCKET_FD);
}

static _Noreturn void serve_forked(int socket)
{
    const int kept[] = { socket, work.shared ? work.shared->folder : -1 };
    close_all_but(kept, COUNT_OF(kept));
    setsid();
    process_set_name(CLEANER_JOB);
    _exit(serve(socket));
}

int cleaner_process_fork_sibling(int socket, const char *tree)
{
    AUTO_CLOSE int ours = socket;
    pid_t pid = process_fork_sibling();
    if (pid == 0) {
        work.tree = tree;
        serve_forked(ours);
    }
    return pid < 0 || send(ours, &pid, sizeof(pid), MSG_NOSIGNAL) < 0 ? -1 : 0;
}

/* Whoever reads the maker's output must see it end when the maker does. */
static void leave_stdio(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            close(fd);
}

int cleaner_process_fork(const struct shared_tree *tree, cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "arrange for '%s' to be removed later", tree->path);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        /* A maker that was started without stdio has its descriptors there. */
        struct shared_tree moved = *tree;
        moved.folder = fcntl(tree->folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        int socket = fcntl(theirs, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (moved.folder < 0 || socket < 0)
            _exit(EXIT_FAILURE);
        work.shared = &moved;
        leave_stdio();
        serve_forked(socket);
    }
    if (pid < 0)
        return fail_errno(error, "arrange for '%s' to be removed later", tree->path);
    take_fd(&ours); /* it stays open for as long as this process lives */
    return 0;
}
