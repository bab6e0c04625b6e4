#include "providers/vm/qmp.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/socket.h"
#include "os/wait.h"

#include <string.h>

enum { ANSWER_TIMEOUT_MS = 60 * 1000, LINE_MAX_BYTES = 1 << 20, READ_BYTES = 4096 };

static int receive_more(struct monitor_control *control, uint64_t deadline_ms, cordon_error *error)
{
    uint64_t now_ms = clock_now_ms();
    if (control->input.size > LINE_MAX_BYTES)
        return fail(error, CORDON_ERROR_PROTOCOL, "QEMU's answer is too long");
    if (now_ms >= deadline_ms || !wait_ready(control->socket, POLLIN, (int)(deadline_ms - now_ms)))
        return fail(error, CORDON_ERROR_TIMEOUT, "QEMU does not answer");
    char *room = buffer_reserve(&control->input, READ_BYTES);
    if (!room)
        return fail_memory(error);
    ssize_t got = read(control->socket, room, READ_BYTES);
    if (got <= 0)
        return fail(error, CORDON_ERROR_GONE, "the virtual machine has stopped");
    buffer_commit(&control->input, (size_t)got);
    return 0;
}

static int receive(struct monitor_control *control, uint64_t deadline_ms, json_t **message, cordon_error *error)
{
    const char *end;
    while (!control->input.size || !(end = memchr(control->input.data, '\n', control->input.size))) {
        int status = receive_more(control, deadline_ms, error);
        if (status < 0)
            return status;
    }
    size_t size = (size_t)(end + 1 - control->input.data);
    *message = json_loadb(control->input.data, size, 0, NULL);
    buffer_drop_front(&control->input, size);
    return *message ? 0 : fail(error, CORDON_ERROR_PROTOCOL, "QEMU's answer is not JSON");
}

/* Passes over events, and the answers to commands that were given up on. */
static int await_answer(struct monitor_control *control, const char *command, json_t **answer, cordon_error *error)
{
    for (uint64_t deadline_ms = clock_now_ms() + ANSWER_TIMEOUT_MS;;) {
        AUTO_JSON json_t *message = NULL;
        int status = receive(control, deadline_ms, &message, error);
        if (status < 0)
            return status;
        if (json_integer_value(json_object_get(message, "id")) != control->last_id)
            continue;
        const char *cause = json_member_text(json_object_get(message, "error"), "desc");
        if (cause)
            return fail(error, CORDON_ERROR_SYSTEM, "QEMU refused '%s': %.300s", command, cause);
        if (answer)
            *answer = json_incref(json_object_get(message, "return"));
        return 0;
    }
}

static int call(struct monitor_control *control, const char *command, json_t *arguments, int fd, json_t **answer,
                cordon_error *error)
{
    AUTO_FREE char *text = json_finish(
        json_pack("{ss so* sI}", "execute", command, "arguments", arguments, "id", (json_int_t)++control->last_id),
        error);
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    if (socket_send(control->socket, text, strlen(text), &fd, fd >= 0) != (ssize_t)strlen(text))
        return fail(error, CORDON_ERROR_GONE, "the virtual machine has stopped");
    return await_answer(control, command, answer, error);
}

int qmp_connect(struct monitor_control *control, cordon_error *error)
{
    AUTO_JSON json_t *greeting = NULL;
    int major = 0;
    int minor = 0;
    if (control->release[0])
        return 0;
    int status = receive(control, clock_now_ms() + ANSWER_TIMEOUT_MS, &greeting, error);
    if (status < 0)
        return status;
    if (json_unpack(greeting, "{s{s{s{si si}}}}", "QMP", "version", "qemu", "major", &major, "minor", &minor) < 0)
        return fail(error, CORDON_ERROR_PROTOCOL, "QEMU did not tell its version");
    text_print(control->release, sizeof(control->release), "%d.%d", major, minor);
    return call(control, "qmp_capabilities", NULL, -1, NULL, error);
}

int qmp_call(struct monitor_control *control, const char *command, json_t *arguments, json_t **answer,
             cordon_error *error)
{
    int status = qmp_connect(control, error);
    if (status == 0)
        return call(control, command, arguments, -1, answer, error);
    json_decref(arguments);
    return status;
}

int qmp_pass_descriptor(struct monitor_control *control, const char *name, int fd, cordon_error *error)
{
    int status = qmp_connect(control, error);
    return status < 0 ? status : call(control, "getfd", json_pack("{ss}", "fdname", name), fd, NULL, error);
}
