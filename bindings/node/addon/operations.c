/* What JavaScript can ask for. Most are the function of that name in cordon.h. */
#include "addon.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/result.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/wait.h"
#include "os/wakeup.h"

#include <fcntl.h>
#include <string.h>

enum { PATCH_MAX_BYTES = 1 << 30 };

#define POINTER(i) in[i].handle->pointer
#define TEXT(i) in[i].text
#define LIST(i) ((const char *const *)in[i].list.items)
#define NUMBER(i) in[i].number
#define BYTES(i) in[i].bytes.data, in[i].bytes.size

static int give_number(struct reply *out, int number)
{
    return out->number = number;
}

static int give_fd(struct reply *out, int fd)
{
    out->number_is_fd = fd >= 0;
    return out->number = fd;
}

static int give_text(struct reply *out, char *text)
{
    return (out->text = text) ? 0 : -1;
}

static int give_copy(struct reply *out, const char *text, cordon_error *error)
{
    return !text || (out->text = strdup(text)) ? 0 : fail_memory(error);
}

static int give_handle(struct reply *out, enum kind kind, void *pointer, cordon_error *error)
{
    return pointer && (out->handle = handle_new(kind, pointer, error)) ? 0 : -1;
}

static int give_sandbox(struct reply *out, cordon_sandbox *sandbox, cordon_error *error)
{
    return give_handle(out, KIND_SANDBOX, sandbox, error) < 0 ? -1 : give_copy(out, cordon_sandbox_id(sandbox), error);
}

static int make_cancel(struct reply *out, cordon_error *error)
{
    if (!(out->handle = handle_new(KIND_CANCEL, NULL, error)))
        return -1;
    return (out->handle->fds[0] = wakeup_open()) < 0 ? fail_errno(error, "prepare a call") : 0;
}

/* `settings` are names and values in turn. */
static int make_policy(const struct strings *settings, bool tied, struct reply *out, cordon_error *error)
{
    int status = give_handle(out, KIND_POLICY, cordon_policy_new(error), error);
    for (size_t i = 0; status == 0 && i + 1 < settings->count; i += 2)
        status = cordon_policy_set(out->handle->pointer, settings->items[i], settings->items[i + 1], error);
    if (status == 0 && tied)
        cordon_policy_tie(out->handle->pointer);
    return status;
}

/* Takes `fd`, which is the command's end. */
static int connect_stream(struct handle *command, int stream, int fd, cordon_error *error)
{
    AUTO_CLOSE int own = fd;
    int status = fd < 0 ? fail_errno(error, "connect the command's streams")
                        : cordon_command_set_descriptor(command->pointer, stream, fd, error);
    if (status == 0) {
        close_fd(&command->fds[stream]);
        command->fds[stream] = take_fd(&own);
    }
    return status;
}

static int connect_pipe(struct handle *command, int stream, struct reply *out, cordon_error *error)
{
    int ends[2] = { -1, -1 };
    if (pipe2(ends, O_CLOEXEC) == 0)
        give_fd(out, ends[stream == CORDON_STDIN]);
    return connect_stream(command, stream, ends[stream != CORDON_STDIN], error);
}

/* A command that has ended already needs no second thread. The number says whether the handle is its result. */
static int start_exec(cordon_sandbox *sandbox, const cordon_command *command, bool may_finish, struct reply *out,
                      cordon_error *error)
{
    cordon_exec *exec = cordon_sandbox_exec(sandbox, command, error);
    if (!exec || !may_finish || cordon_sandbox_host(sandbox) || !wait_ready(cordon_exec_fd(exec), POLLIN, 0))
        return give_handle(out, KIND_EXEC, exec, error);
    cordon_result *result = cordon_exec_wait(exec, error);
    cordon_sandbox_free_exec(sandbox, exec);
    out->number = true;
    return give_handle(out, KIND_RESULT, result, error);
}

static int copy_terminal(const cordon_exec *exec, struct reply *out, cordon_error *error)
{
    int fd = fcntl(cordon_exec_terminal(exec), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? fail_errno(error, "use the command's terminal") : give_fd(out, fd);
}

/* A copy of much output would hold the event loop up. */
static int take_output(cordon_result *result, int stream, struct reply *out)
{
    struct buffer *output = &result->output[stream == CORDON_STDERR];
    out->bytes = *output;
    *output = (struct buffer){ 0 };
    return 0;
}

/* Stops at the end, or once it has more than `max_kib`. */
static int read_file(cordon_file *file, int max_kib, struct reply *out, cordon_error *error)
{
    int got = 1;
    while (got > 0 && out->bytes.size <= (uint64_t)max_kib << 10) {
        char *room = buffer_reserve(&out->bytes, CORDON_FILE_PIECE_BYTES);
        if ((got = room ? cordon_file_read(file, room, CORDON_FILE_PIECE_BYTES, error) : fail_memory(error)) > 0)
            buffer_commit(&out->bytes, (size_t)got);
    }
    return got < 0 ? got : 0;
}

typedef char *diff_function(const char *id, const char *const *paths, unsigned flags, int fd, cordon_error *error);

static int make_diff(diff_function *diff, const struct argument *in, struct reply *out, cordon_error *error)
{
    AUTO_CLOSE int patch = filesystem_open_memory("patch", NULL, 0);
    if (patch >= 0 && give_text(out, diff(TEXT(0), LIST(1), NUMBER(2), patch, error)) < 0)
        return -1;
    if (patch < 0 || lseek(patch, 0, SEEK_SET) < 0 || read_all(patch, PATCH_MAX_BYTES, &out->bytes) < 0)
        return fail_errno(error, "hold the patch in memory");
    return 0;
}

static int check_stream(const struct argument *in, cordon_error *error)
{
    AUTO_CLOSE int output = filesystem_open_memory("output", BYTES(2));
    return output < 0 ? fail_errno(error, "hold the output in memory")
                      : cordon_receipt_check(TEXT(0), TEXT(1), output, error);
}

/* clang-format off */
#define OPERATIONS(ROW) \
    ROW(cancel, "", make_cancel(out, error)) \
    ROW(version, "", give_copy(out, cordon_version(), error)) \
    ROW(policy, "ln", make_policy(&in[0].list, NUMBER(1), out, error)) \
    ROW(explain, "Pl", give_text(out, cordon_explain(POINTER(0), LIST(1), error))) \
    ROW(doctor, "", give_text(out, cordon_doctor(error))) \
    ROW(command_new, "l", give_handle(out, KIND_COMMAND, cordon_command_new(LIST(0), error), error)) \
    ROW(command_set, "Ctt", cordon_command_set(POINTER(0), TEXT(1), TEXT(2), error)) \
    ROW(command_set_input, "Cb", cordon_command_set_input(POINTER(0), BYTES(1), error)) \
    ROW(command_set_descriptor, "Cnn", cordon_command_set_descriptor(POINTER(0), NUMBER(1), NUMBER(2), error)) \
    ROW(command_set_terminal, "Cnn", cordon_command_set_terminal(POINTER(0), NUMBER(1), NUMBER(2), error)) \
    ROW(command_pipe, "Cn", connect_pipe(in[0].handle, NUMBER(1), out, error)) \
    ROW(command_ignore, "Cn", connect_stream(in[0].handle, NUMBER(1), open("/dev/null", O_RDWR | O_CLOEXEC), error)) \
    ROW(spawn, "PC", give_handle(out, KIND_EXEC, cordon_spawn(POINTER(0), POINTER(1), error), error)) \
    ROW(sandbox_spawn, "SC", start_exec(POINTER(0), POINTER(1), false, out, error)) \
    ROW(sandbox_exec, "SC", start_exec(POINTER(0), POINTER(1), true, out, error)) \
    ROW(exec_wait, "E", give_handle(out, KIND_RESULT, cordon_exec_wait(POINTER(0), error), error)) \
    ROW(exec_signal, "En", cordon_exec_signal(POINTER(0), NUMBER(1), error)) \
    ROW(exec_kill, "E", cordon_exec_kill(POINTER(0), error)) \
    ROW(exec_resize, "Enn", cordon_exec_resize(POINTER(0), NUMBER(1), NUMBER(2), error)) \
    ROW(exec_terminal, "E", copy_terminal(POINTER(0), out, error)) \
    ROW(result_status, "R", give_number(out, cordon_result_status(POINTER(0)))) \
    ROW(result_json, "R", give_copy(out, cordon_result_json(POINTER(0)), error)) \
    ROW(result_receipt, "R", give_copy(out, cordon_result_receipt(POINTER(0)), error)) \
    ROW(result_output, "Rn", take_output(POINTER(0), NUMBER(1), out)) \
    ROW(sandbox_create, "Po", give_sandbox(out, cordon_sandbox_create_for(POINTER(0), NULL, TEXT(1), error), error)) \
    ROW(sandbox_open, "t", give_sandbox(out, cordon_sandbox_open(TEXT(0), error), error)) \
    ROW(sandbox_fork, "PS", give_sandbox(out, cordon_sandbox_fork(POINTER(1), POINTER(0), error), error)) \
    ROW(sandbox_release, "S", (cordon_sandbox_release(POINTER(0)), 0)) \
    ROW(sandbox_destroy, "S", cordon_sandbox_destroy(POINTER(0), error)) \
    ROW(sandbox_inspect, "S", give_text(out, cordon_sandbox_inspect(POINTER(0), error))) \
    ROW(sandbox_extend, "St", cordon_sandbox_extend(POINTER(0), TEXT(1), error)) \
    ROW(sandbox_allow, "St", cordon_sandbox_allow(POINTER(0), TEXT(1), error)) \
    ROW(sandbox_revoke, "St", cordon_sandbox_revoke(POINTER(0), TEXT(1), error)) \
    ROW(sandbox_pause, "S", cordon_sandbox_pause(POINTER(0), error)) \
    ROW(sandbox_resume, "S", cordon_sandbox_resume(POINTER(0), error)) \
    ROW(sandbox_connect, "Sn", give_fd(out, cordon_sandbox_connect(POINTER(0), NUMBER(1), error))) \
    ROW(sandbox_snapshot, "So", give_text(out, cordon_sandbox_snapshot(POINTER(0), TEXT(1), error))) \
    ROW(list, "l", give_text(out, cordon_list(LIST(0), error))) \
    ROW(snapshots, "l", give_text(out, cordon_snapshots(LIST(0), error))) \
    ROW(snapshot_remove, "t", cordon_snapshot_remove(TEXT(0), error)) \
    ROW(sandbox_stat, "St", give_text(out, cordon_sandbox_stat(POINTER(0), TEXT(1), error))) \
    ROW(sandbox_list_folder, "St", give_text(out, cordon_sandbox_list_folder(POINTER(0), TEXT(1), error))) \
    ROW(sandbox_make_folder, "Stn", cordon_sandbox_make_folder(POINTER(0), TEXT(1), NUMBER(2), CORDON_FILE_PARENTS, error)) \
    ROW(sandbox_move, "Stt", cordon_sandbox_move(POINTER(0), TEXT(1), TEXT(2), CORDON_FILE_PARENTS, error)) \
    ROW(sandbox_remove, "Stn", cordon_sandbox_remove(POINTER(0), TEXT(1), NUMBER(2), error)) \
    ROW(sandbox_copy_in, "Stt", give_number(out, cordon_sandbox_copy_in(POINTER(0), TEXT(1), TEXT(2), error))) \
    ROW(sandbox_copy_out, "Stt", give_number(out, cordon_sandbox_copy_out(POINTER(0), TEXT(1), TEXT(2), error))) \
    ROW(sandbox_read, "St", give_handle(out, KIND_FILE, cordon_sandbox_read(POINTER(0), TEXT(1), error), error)) \
    ROW(sandbox_write, "Stn", \
        give_handle(out, KIND_FILE, cordon_sandbox_write(POINTER(0), TEXT(1), NUMBER(2), CORDON_FILE_PARENTS, error), error)) \
    ROW(sandbox_watch, "Stn", give_handle(out, KIND_FILE, cordon_sandbox_watch(POINTER(0), TEXT(1), NUMBER(2), error), error)) \
    ROW(file_read, "Fn", read_file(POINTER(0), NUMBER(1), out, error)) \
    ROW(file_write, "Fb", cordon_file_write(POINTER(0), BYTES(1), error)) \
    ROW(file_finish, "F", cordon_file_finish(POINTER(0), error)) \
    ROW(file_event, "F", give_text(out, cordon_file_event(POINTER(0), error))) \
    ROW(stage_diff, "tln", make_diff(cordon_stage_diff_paths, in, out, error)) \
    ROW(stage_commit, "tln", give_text(out, cordon_stage_commit(TEXT(0), LIST(1), NUMBER(2), error))) \
    ROW(stage_discard, "t", cordon_stage_discard(TEXT(0), error)) \
    ROW(steps, "l", give_text(out, cordon_steps(LIST(0), error))) \
    ROW(step_diff, "tln", make_diff(cordon_step_diff, in, out, error)) \
    ROW(step_undo, "tln", give_text(out, cordon_step_undo(TEXT(0), LIST(1), NUMBER(2), error))) \
    ROW(step_commit, "tln", give_text(out, cordon_step_commit(TEXT(0), LIST(1), NUMBER(2), error))) \
    ROW(step_discard, "t", cordon_step_discard(TEXT(0), error)) \
    ROW(public_key, "", give_text(out, cordon_public_key(error))) \
    ROW(receipt_verify, "bo", give_text(out, cordon_receipt_verify(BYTES(0), TEXT(1), error))) \
    ROW(receipt_check, "ttb", check_stream(in, error))
/* clang-format on */

#define DEFINE(name, signature, work)                                                                                  \
    static int run_##name(const struct argument *in, struct reply *out, cordon_error *error)                           \
    {                                                                                                                  \
        (void)in, (void)out, (void)error;                                                                              \
        return work;                                                                                                   \
    }
OPERATIONS(DEFINE)

const struct operation *operation_find(const char *name)
{
#define ENTRY(name, signature, work) { #name, signature, run_##name },
    static const struct operation operations[] = { OPERATIONS(ENTRY) };
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (text_equal(operations[i].name, name))
            return &operations[i];
    return NULL;
}
