#include "sandbox/file_api.h"

#include "base/scope.h"
#include "protocol/file_api.h"

/* What a worker writes to a private folder is memory, which must count against the sandbox as a command's does. */
static int add_join_fds(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (!keeper_has_cgroup(keeper, CGROUP_MEMORY) && !keeper_has_cgroup(keeper, CGROUP_CPUS))
        return 0;
    if (!keeper->files_cgroup && !(keeper->files_cgroup = cgroup_create_child(keeper->cgroup, error)))
        return -CORDON_ERROR_SYSTEM;
    int fds[CGROUP_MAX_JOIN_FDS];
    int count = cgroup_open_join_fds(keeper->files_cgroup, fds, error);
    for (int i = 0; i < count; i++)
        message_add_fd(message, fds[i]);
    return count;
}

int keeper_pass_files(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (message->type != FILES_CONNECT || message->fd_count != 1)
        return files_unexpected(message, error);
    AUTO(message_close_fds) struct message passed = { .type = FILES_CONNECT };
    message_add_fd(&passed, message_take_fd(message, 0));
    cordon_error cause;
    int status =
        keeper->lost ? fail(&cause, CORDON_ERROR_GONE, "the sandbox has gone") : add_join_fds(keeper, &passed, &cause);
    if (status < 0)
        files_refuse(passed.fds[0], &cause, 0);
    else
        channel_send(keeper->channel, &passed, NULL);
    return 0;
}
