#include "fleet/serve/worker.h"

#include "base/scope.h"

#include <string.h>

int worker_reply(struct worker *worker, json_t *reply, cordon_error *error)
{
    AUTO_FREE char *text = json_finish(reply ? reply : json_object(), error);
    return text ? files_send(&worker->link, FILES_DONE, text, strlen(text), error) : -CORDON_ERROR_SYSTEM;
}

void worker_notify(void *worker, const char *text)
{
    struct message message = { .type = REMOTE_NOTICE, .body = cursor_over(text, strlen(text) + 1) };
    message_send(((struct worker *)worker)->link.socket, &message, NULL, -1, NULL);
}

bool worker_handle_disconnect(struct worker *worker, int type)
{
    if (type != REMOTE_DISCONNECT && type != REMOTE_KEEP)
        return false;
    if (type == REMOTE_DISCONNECT && worker->disconnect_frees)
        work_folder_release(&worker->work);
    worker->disconnect_frees = false;
    return true;
}
