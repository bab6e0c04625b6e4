#include "os/cleaner.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "os/process.h"
#include "os/program.h"
#include "os/socket.h"

#include <string.h>
#include <sys/socket.h>

int cleaner_start(struct cleaner *cleaner, cordon_error *error)
{
    if (cleaner->pid > 0)
        return 0;
    const struct helper helper = { .job = CLEANER_JOB, .clears_environment = true };
    pid_t pid;
    int socket = helper_connect(&helper, SOCK_SEQPACKET, &pid, error);
    if (socket < 0)
        return socket;
    *cleaner = (struct cleaner){ .pid = pid, .fd = socket };
    return 0;
}

/* Needs no answer: a packet that has been sent is read even if its sender is dead by then. */
int cleaner_register(struct cleaner *cleaner, enum leftover kind, const char *path, cordon_error *error)
{
    char packet[1 + PATH_MAX] = { (char)kind };
    if (path[0] != '/' || !path[1] || !text_print(packet + 1, PATH_MAX, "%s", path))
        return fail(error, CORDON_ERROR_INVALID, "cannot arrange for '%s' to be removed later", path);
    int status = cleaner_start(cleaner, error);
    if (status < 0)
        return status;
    if (TEMP_FAILURE_RETRY(send(cleaner->fd, packet, 1 + strlen(path), MSG_NOSIGNAL)) < 0)
        return fail_errno(error, "arrange for '%s' to be removed later", path);
    return 0;
}

static int register_process(struct cleaner *cleaner, enum leftover kind, int handle, pid_t pid, cordon_error *error)
{
    char packet[1 + sizeof(pid)] = { (char)kind };
    memcpy(packet + 1, &pid, sizeof(pid));
    int status = cleaner_start(cleaner, error);
    if (status == 0 && socket_send(cleaner->fd, packet, sizeof(packet), &handle, 1) < 0)
        return fail_errno(error, "arrange for the sandbox to be ended later");
    return status;
}

int cleaner_register_guest(struct cleaner *cleaner, int handle, pid_t pid, cordon_error *error)
{
    return register_process(cleaner, LEFTOVER_GUEST, handle, pid, error);
}

int cleaner_register_helper(struct cleaner *cleaner, pid_t pid, cordon_error *error)
{
    AUTO_CLOSE int handle = process_open(pid);
    if (handle < 0)
        return errno == ENOSYS ? 0 : fail_errno(error, "arrange for the sandbox to be ended later");
    return register_process(cleaner, LEFTOVER_HELPER, handle, pid, error);
}

int cleaner_register_job(struct cleaner *cleaner, const char *job, const char *path, int folder, cordon_error *error)
{
    char packet[1 + PATH_MAX] = { LEFTOVER_JOB };
    if (path[0] != '/' || !text_print(packet + 1, PATH_MAX, "%s%c%s", path, '\0', job))
        return fail(error, CORDON_ERROR_INVALID, "cannot arrange for '%s' to be used later", path);
    int status = cleaner_start(cleaner, error);
    if (status == 0 && socket_send(cleaner->fd, packet, 2 + strlen(path) + strlen(job), &folder, 1) < 0)
        return fail_errno(error, "arrange for '%s' to be used later", path);
    return status;
}

/* Unlike closing, this reaches it even if a child of ours has a copy of the descriptor. */
void cleaner_release(struct cleaner *cleaner)
{
    if (cleaner->pid > 0)
        shutdown(cleaner->fd, SHUT_WR);
}

/* It is reaped rather than orphaned, because in many containers nothing else would ever reap it. */
void cleaner_stop(struct cleaner *cleaner)
{
    if (cleaner->pid <= 0)
        return;
    cleaner_release(cleaner);
    close(cleaner->fd);
    program_wait(cleaner->pid);
    *cleaner = (struct cleaner){ 0 };
}

void cleaner_stop_forked(int *socket)
{
    struct cleaner cleaner = { .fd = take_fd(socket) };
    if (cleaner.fd >= 0 && recv(cleaner.fd, &cleaner.pid, sizeof(cleaner.pid), MSG_DONTWAIT) > 0)
        cleaner_stop(&cleaner);
    else
        close_fd(&cleaner.fd);
}
