#include "providers/vm/qemu_control.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/socket.h"
#include "os/wait.h"
#include "providers/vm/qemu_stream.h"
#include "providers/vm/qmp.h"

#include <sys/socket.h>
#include <sys/time.h>

enum { ASK_EVERY_US = 5000, MAX_ASKS = 10 * 60 * 200, STREAM_TIMEOUT_S = 60, STREAM_BUFFER_BYTES = 256 << 10 };

#define MERGE_JOB "merge"

/* The machine's own file system has no journal, so a flush would protect nothing. */
json_t *qemu_control_describe_layer(const char *name, const char *path, const char *below, bool is_top)
{
    return json_pack("{ss ss ss* sb s{sb} s{ss ss ss}}", "driver", below ? "qcow2" : "raw", "node-name", name,
                     "backing", below, "read-only", !is_top, "cache", "no-flush", true, "file", "driver", "file",
                     "filename", path, "locking", "off");
}

static int stop(struct monitor_control *control, cordon_error *error)
{
    return qmp_call(control, "stop", NULL, NULL, error);
}

static int go_on(struct monitor_control *control, cordon_error *error)
{
    return qmp_call(control, "cont", NULL, NULL, error);
}

/* Repeats a query until `is_done` holds for the "status" of its answer, or of the first in a list. */
static int await_status(struct monitor_control *control, const char *query, bool (*is_done)(const char *status),
                        json_t **report, cordon_error *error)
{
    for (int i = 0; i < MAX_ASKS; i++, wait_us(ASK_EVERY_US)) {
        AUTO_JSON json_t *answer = NULL;
        int status = qmp_call(control, query, NULL, &answer, error);
        if (status < 0)
            return status;
        json_t *first = json_is_array(answer) ? json_array_get(answer, 0) : answer;
        if (is_done(json_member_text(first, "status"))) {
            *report = json_incref(first);
            return 0;
        }
    }
    return fail(error, CORDON_ERROR_TIMEOUT, "QEMU did not finish within 10 minutes");
}

static int add_layer(struct monitor_control *control, const char *top, const char *name, cordon_error *error)
{
    char folder[DESCRIPTOR_PATH_SIZE];
    AUTO_FREE char *path = text_format("%s/%s", descriptor_path(MACHINE_FOLDER, folder), name);
    json_t *layer = qemu_control_describe_layer(name, path, top, true);
    json_object_set_new(layer, "backing", json_null()); /* the next command sets it */
    int status = qmp_call(control, "blockdev-add", layer, NULL, error);
    return status < 0 ? status
                      : qmp_call(control, "blockdev-snapshot", json_pack("{ss ss}", "node", top, "overlay", name), NULL,
                                 error);
}

static bool has_concluded(const char *status)
{
    return text_equal(status, "concluded");
}

static int merge_layers(struct monitor_control *control, const char *lowest, const char *top, cordon_error *error)
{
    AUTO_JSON json_t *job = NULL;
    json_t *arguments =
        json_pack("{ss ss ss sb}", "job-id", MERGE_JOB, "device", top, "base-node", lowest, "auto-dismiss", false);
    int status = qmp_call(control, "block-stream", arguments, NULL, error);
    if (status < 0 || (status = await_status(control, "query-jobs", has_concluded, &job, error)) < 0 ||
        (status = qmp_call(control, "job-dismiss", json_pack("{ss}", "id", MERGE_JOB), NULL, error)) < 0)
        return status;
    const char *cause = json_member_text(job, "error");
    return cause ? fail(error, CORDON_ERROR_SYSTEM, "cannot merge the virtual machine's disks: %.300s", cause) : 0;
}

static void forget_layer(struct monitor_control *control, const char *name)
{
    qmp_call(control, "blockdev-del", json_pack("{ss}", "node-name", name), NULL, NULL);
}

/* Has `command` use one end of a new socket, and returns the other. */
static int open_stream(struct monitor_control *control, const char *command, cordon_error *error)
{
    const struct timeval timeout = { .tv_sec = STREAM_TIMEOUT_S };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the virtual machine's state");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    int status = qmp_pass_descriptor(control, "state", theirs, error);
    if (status < 0 || (status = qmp_call(control, command, json_pack("{ss}", "uri", "fd:state"), NULL, error)) < 0)
        return status;
    return take_fd(&ours);
}

static int receive_state(int socket, FILE *state, struct saved_memory *memory, cordon_error *error)
{
    AUTO_FREE char *buffer = malloc(STREAM_BUFFER_BYTES);
    FILE *from = buffer ? fdopen(socket, "r") : NULL;
    if (!from) {
        close(socket);
        return fail_memory(error);
    }
    (void)setvbuf(from, buffer, _IOFBF, STREAM_BUFFER_BYTES);
    int status = qemu_stream_split(from, state, memory, error);
    (void)fclose(from);
    return status;
}

static bool has_migrated(const char *status)
{
    return text_equal(status, "completed") || text_equal(status, "failed") || text_equal(status, "cancelled");
}

static bool is_settled(const char *status)
{
    return !text_equal(status, "inmigrate") && !text_equal(status, "finish-migrate");
}

/* Until a machine that has migrated runs again, QEMU writes to no disk and would not migrate it a second time. */
static int end_migration(struct monitor_control *control, cordon_error *error)
{
    AUTO_JSON json_t *migration = NULL;
    AUTO_JSON json_t *machine = NULL;
    int status = await_status(control, "query-migrate", has_migrated, &migration, error);
    if (status < 0 || (status = await_status(control, "query-status", is_settled, &machine, error)) < 0 ||
        (status = go_on(control, error)) < 0 || (status = stop(control, error)) < 0)
        return status;
    const char *cause = json_member_text(migration, "error-desc");
    if (!text_equal(json_member_text(migration, "status"), "completed"))
        return fail(error, CORDON_ERROR_SYSTEM, "QEMU could not save the machine: %.300s", cause ? cause : "cancelled");
    return 0;
}

static int save(struct monitor_control *control, FILE *state, struct saved_memory *memory, cordon_error *error)
{
    int status = qmp_call(control, "migrate-set-parameters", json_pack("{sI}", "max-bandwidth", (json_int_t)1 << 40),
                          NULL, error);
    int socket = status < 0 ? status : open_stream(control, "migrate", error);
    if (socket < 0)
        return socket;
    status = receive_state(socket, state, memory, error);
    int ending = end_migration(control, status < 0 ? NULL : error);
    return status < 0 ? status : ending;
}

static int load(struct monitor_control *control, struct cursor state, cordon_error *error)
{
    AUTO_JSON json_t *machine = NULL;
    AUTO_CLOSE int socket = open_stream(control, "migrate-incoming", error);
    if (socket < 0)
        return socket;
    while (state.left && wait_ready(socket, POLLOUT, STREAM_TIMEOUT_S * 1000)) {
        ssize_t sent = socket_send(socket, state.at, state.left, NULL, 0);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            break;
        cursor_bytes(&state, sent > 0 ? (size_t)sent : 0);
    }
    close_fd(&socket);
    return await_status(control, "query-status", is_settled, &machine, error);
}

const struct monitor_commands qemu_commands = {
    .connect = qmp_connect,
    .stop = stop,
    .go_on = go_on,
    .add_layer = add_layer,
    .merge_layers = merge_layers,
    .forget_layer = forget_layer,
    .save = save,
    .load = load,
};
