#include "fleet/ssh/link_streams.h"

#include "base/scope.h"
#include "sandbox/caller_connection.h"

#include <fcntl.h>
#include <sys/stat.h>

static int check_streams(struct command *command, int fds[JOB_FD_COUNT], cordon_error *error)
{
    static const char *const names[] = { "stdin", "stdout", "stderr" };
    struct stat seen[3] = { 0 };
    for (int i = 0; i < 3; i++) {
        if (fds[i] >= 0 && fstat(fds[i], &seen[i]) < 0)
            return fail_errno(error, "use %s", names[i]);
        if (S_ISDIR(seen[i].st_mode))
            return fail(error, CORDON_ERROR_INVALID, "%s is a folder, which cannot be sent to another host", names[i]);
    }
    if (command->detach && command->kept_count)
        return fail(error, CORDON_ERROR_REFUSED,
                    "descriptor %d cannot be passed to a detached command on another host: leave out --detach",
                    command->kept[0].number);
    const struct stat *out = &seen[CORDON_STDOUT];
    const struct stat *err = &seen[CORDON_STDERR];
    /* A receipt tells the two apart where their order cannot matter, as in /dev/null. */
    if (fds[CORDON_STDOUT] >= 0 && fds[CORDON_STDERR] >= 0 && out->st_dev == err->st_dev &&
        out->st_ino == err->st_ino && !(command->receipt && S_ISCHR(out->st_mode))) {
        command->streams[CORDON_STDERR] = STREAM_SAME_AS_STDOUT;
        close_fd(&fds[CORDON_STDERR]);
    }
    return 0;
}

int link_streams_forward(struct channel *far, struct message *request, cordon_error *error)
{
    AUTO(command_free) struct command command = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    AUTO(message_close_fds) struct message checked = { .type = request->type, .id = request->id };
    int fds[JOB_FD_COUNT];
    if (request->type != CALLER_EXEC) {
        channel_send(far, request, NULL);
        return 0;
    }
    int status = caller_read_exec(request, &command, fds, error);
    if (status == 0)
        status = check_streams(&command, fds, error);
    for (size_t i = 0; i < JOB_FD_COUNT; i++)
        if (fds[i] >= 0)
            message_add_fd(&checked, fds[i]);
    for (size_t i = 0; i < command.kept_count; i++)
        if (command.kept[i].fd >= 0)
            message_add_fd(&checked, take_fd(&command.kept[i].fd));
    if (status < 0)
        return status;
    command_put(&body, &command);
    channel_send(far, &checked, &body);
    return 0;
}

int link_streams_mode(const struct message *message, size_t index)
{
    AUTO(command_free) struct command command = { 0 };
    struct cursor body = message->body;
    if (message->type != CALLER_EXEC || command_get(&body, &command, NULL) < 0)
        return O_RDWR;
    for (int stream = 0; stream < 3; stream++)
        if (command.streams[stream] == STREAM_DESCRIPTOR && index-- == 0)
            return stream == CORDON_STDIN ? O_RDONLY : O_WRONLY;
    if (command.terminal.wanted && index-- == 0)
        return O_RDWR;
    for (const struct kept_descriptor *kept = command.kept; kept < command.kept + command.kept_count; kept++)
        if (kept->kind == STREAM_DESCRIPTOR && index-- == 0 && kept->access != KEPT_SOCKET)
            return kept->access == KEPT_READ ? O_RDONLY : O_WRONLY;
    return O_RDWR;
}
