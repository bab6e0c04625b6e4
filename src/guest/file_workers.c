#include "guest/file_workers.h"

#include "base/scope.h"
#include "guest/accounts.h"
#include "guest/file_account.h"
#include "guest/file_operations.h"
#include "guest/guest.h"
#include "guest/intercept.h"
#include "os/descriptors.h"
#include "os/process.h"

#include <signal.h>
#include <sys/wait.h>

/* The guest has one thread. */
static pid_t workers[FILES_MAX_WORKERS];
static uint32_t workers_started;

static bool is_running(pid_t pid)
{
    siginfo_t ended = { 0 };
    return pid > 0 && waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

static pid_t *free_place(void)
{
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        if (!is_running(workers[i]))
            return &workers[i];
    return NULL;
}

/* Leaves the worker with its socket and nothing else of the guest's, inside the sandbox's limits. */
static int isolate(const struct message *message, const struct command_walls *walls, pid_t guest, cordon_error *error)
{
    if (process_end_with_parent(guest) < 0)
        return fail_errno(error, "tie a file operation to the sandbox");
    if (guest_join_limits(message->fds + 1, message->fd_count - 1U) < 0)
        return fail_errno(error, "put a file operation under the sandbox's limits");
    if (intercept_enter_file_worker(workers_started, walls) < 0)
        return fail_errno(error, "put a file operation under the workspace's guard");
    close_all_but(message->fds, 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    /* A file that outgrows its rlimit is an error to report. */
    (void)signal(SIGXFSZ, SIG_IGN);
    return 0;
}

static _Noreturn void work(const struct message *message, const struct command_walls *walls, pid_t guest)
{
    cordon_error error;
    struct files_link link = { .socket = message->fds[0], .timeout_ms = -1 };
    struct files_request request;
    int status = isolate(message, walls, guest, &error);
    if (status == 0)
        status = files_receive(&link, &error);
    if (status >= 0)
        status = files_request_get(&link.message, &request, &error);
    link.storage = (struct buffer){ 0 }; /* the request points into it until the end */
    if (status == 0)
        status = file_account_enter(message->body, &request, &error);
    /* A change of user undoes that tie. */
    if (status == 0 && accounts_are_many() && process_end_with_parent(guest) < 0)
        status = fail_errno(&error, "tie a file operation to the sandbox");
    if (status == 0)
        status = file_operations_serve(&link, &request, &error);
    if (status < 0)
        files_refuse(link.socket, &error, -1);
    _exit(status < 0);
}

static int start_worker(const struct message *message, const struct command_walls *walls, cordon_error *error)
{
    pid_t *place = free_place();
    if (!place)
        return fail(error, CORDON_ERROR_LIMIT, "%d file operations and watches are under way, which is the limit",
                    FILES_MAX_WORKERS);
    pid_t guest = getpid();
    workers_started++;
    *place = fork();
    if (*place == 0)
        work(message, walls, guest);
    return *place < 0 ? fail_errno(error, "start a file operation") : 0;
}

int file_workers_handle(struct loop *loop, const struct command_walls *walls, struct message *message,
                        cordon_error *error)
{
    if (message->type == FILES_EMULATE_RENAMES)
        return intercept_renames(loop, error);
    if (message->type != FILES_CONNECT || message->fd_count == 0)
        return files_unexpected(message, error);
    cordon_error cause;
    if (start_worker(message, walls, &cause) < 0)
        files_refuse(message->fds[0], &cause, 0);
    message_close_fds(message);
    return 0;
}

size_t file_workers_list(pid_t pids[FILES_MAX_WORKERS])
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        if (is_running(workers[i]))
            pids[count++] = workers[i];
    return count;
}
