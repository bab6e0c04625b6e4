#include "sandbox/core/file_api.h"

#include "base/scope.h"
#include "protocol/file_api.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/root_use.h"

/* What a worker writes to a private folder is memory, which must count against the sandbox as a command's does. */
static int add_join_fds(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (!keeper_group_has(keeper, RESOURCE_MEMORY) && !keeper_group_has(keeper, RESOURCE_CPUS))
        return 0;
    if (!keeper->files_group && !(keeper->files_group = resource_group_create_child(keeper->group, error)))
        return -CORDON_ERROR_SYSTEM;
    int fds[RESOURCE_GROUP_MAX_JOIN_FDS];
    int count = resource_group_open_join_fds(keeper->files_group, fds, error);
    for (int i = 0; i < count; i++)
        message_add_fd(message, fds[i]);
    return count;
}

int file_api_forward(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (message->type != FILES_CONNECT || message->fd_count != 1)
        return files_unexpected(message, error);
    AUTO(message_close_fds) struct message passed = { .type = FILES_CONNECT };
    message_add_fd(&passed, message_take_fd(message, 0));
    keeper->file_operation_count++;
    cordon_error cause;
    int status =
        keeper->lost ? fail(&cause, CORDON_ERROR_GONE, "the sandbox has gone") : add_join_fds(keeper, &passed, &cause);
    if (status >= 0)
        status = protection_audit_begin_for_good(keeper, &cause);
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, keeper->plan->user);
    buffer_put_string(&body, root_use_gap(keeper));
    if (status < 0)
        files_refuse(passed.fds[0], &cause, 0);
    else
        channel_send(keeper->channel, &passed, &body);
    return 0;
}
