#include "client/file_request.h"

#include "base/json.h"
#include "base/text.h"
#include "client/keeper_socket.h"
#include "client/sandbox_connection.h"
#include "os/wait.h"

#include <signal.h>
#include <string.h>

int cordon_sandbox_set_user(cordon_sandbox *sandbox, const char *user, unsigned flags, cordon_error *error)
{
    if (user && (!user[0] || strlen(user) >= sizeof(sandbox->user)))
        return fail(error, CORDON_ERROR_INVALID, "a user's name has from 1 to %zu bytes", sizeof(sandbox->user) - 1);
    if (flags & ~(unsigned)(CORDON_USER_ANY_PATH | CORDON_USER_AT_HOME))
        return fail(error, CORDON_ERROR_INVALID, "%u is no set of flags for a user", flags);
    text_print(sandbox->user, sizeof(sandbox->user), "%s", user ? user : "");
    sandbox->user_flags = flags;
    return 0;
}

void cordon_file_free(cordon_file *file)
{
    if (!file)
        return;
    files_link_close(&file->link);
    close_fd(&file->keeper);
    free(file->info);
    free(file);
}

int file_request_send_raw(cordon_sandbox *sandbox, struct files_request request, cordon_file **out, cordon_error *error)
{
    cordon_file *file = *out = malloc(sizeof(*file));
    if (!file)
        return fail_memory(error);
    *file = (cordon_file){ .type = request.type, .keeper = -1 };
    AUTO(message_close_fds) struct message connect = { 0 };
    request.user = sandbox->user;
    request.user_flags = sandbox->user_flags;
    int status = files_begin(&request, &file->link, &connect, error);
    if (status < 0)
        return status;
    file->keeper = sandbox_connect(sandbox, error);
    file->link.carrier = sandbox->host[0] ? &file->keeper : NULL;
    return file->keeper < 0 ? file->keeper : message_send(file->keeper, &connect, NULL, FILES_TIMEOUT_MS, error);
}

int file_request_send(cordon_sandbox *sandbox, struct files_request request, cordon_file **out, cordon_error *error)
{
    AUTO_FREE char *path = json_text_decode(request.path ? request.path : "");
    AUTO_FREE char *other = json_text_decode(request.other ? request.other : "");
    request.path = path;
    request.other = other;
    return path && other ? file_request_send_raw(sandbox, request, out, error) : fail_memory(error);
}

int file_request_call(cordon_sandbox *sandbox, struct files_request request, uint16_t expected, cordon_file **file,
                      cordon_error *error)
{
    int status = file_request_send(sandbox, request, file, error);
    if (status == 0 && !wait_ready((*file)->link.socket, POLLIN, KEEPER_STOPPED_AFTER_MS))
        keeper_socket_signal((*file)->keeper, SIGCONT);
    return status < 0 ? status : files_expect(&(*file)->link, expected, error);
}
