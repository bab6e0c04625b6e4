#include "sandbox/supervisor/exec_checkpoint.h"

#include "base/scope.h"
#include "sandbox/checkpoint/checkpoint_file.h"
#include "sandbox/checkpoint/job_checkpoint.h"
#include "sandbox/checkpoint/keeper_checkpoint.h"
#include "sandbox/supervisor/detached.h"
#include "store/snapshot/snapshot.h"

#define EXECS_FILE "execs"

enum saved_exec { SAVED_NO_MORE, SAVED_WITH_JOB, SAVED_FINISHED };

/* Whether the logs have all the output that has left the tunnel. */
static bool is_ready(void *owner)
{
    const struct supervisor *supervisor = owner;
    for (const struct exec *exec = supervisor->execs; exec; exec = exec->next)
        if (exec->job && exec->detached && !job_checkpoint_is_ready(exec->job))
            return false;
    return true;
}

static void put_json(struct buffer *out, json_t *value)
{
    AUTO_FREE char *text = value ? json_finish(json_incref(value), NULL) : NULL;
    buffer_put_string(out, text);
    out->failed |= value && !text;
}

static json_t *get_json(struct cursor *saved)
{
    return json_loads(cursor_string(saved), JSON_ALLOW_NUL, NULL);
}

static void put_log(const struct output_buffer *log, struct buffer *out)
{
    buffer_put_u64(out, log->start);
    for (uint64_t position = log->start; position < log->end;) {
        enum cordon_stream stream;
        const char *bytes;
        size_t size = output_buffer_peek(log, position, log->end - position, &stream, &bytes);
        buffer_put_u8(out, (uint8_t)stream);
        buffer_put_sized(out, bytes, size);
        position += size;
    }
    buffer_put_u8(out, CORDON_STDIN);
}

static int get_log(struct output_buffer *log, struct cursor *saved, cordon_error *error)
{
    log->start = log->end = cursor_u64(saved);
    if (log->end > INT64_MAX)
        return fail(error, CORDON_ERROR_PROTOCOL, "the snapshot's record of a command's output is damaged");
    for (enum cordon_stream stream; (stream = cursor_u8(saved)) != CORDON_STDIN;) {
        struct cursor bytes = cursor_sized(saved);
        if (!output_buffer_add(log, stream, (const char *)bytes.at, bytes.left))
            return fail_memory(error);
    }
    return 0;
}

static void put_exec(struct exec *exec, struct buffer *out)
{
    bool has_processes = exec->job && job_checkpoint_has_processes(exec->job);
    if (!has_processes && !(exec->detached && exec->result))
        return;
    buffer_put_u8(out, has_processes ? SAVED_WITH_JOB : SAVED_FINISHED);
    if (has_processes) {
        buffer_put_u8(out, exec->detached && exec->detached->input >= 0);
        job_checkpoint_put(exec->job, out);
    } else {
        AUTO_JSON json_t *description = exec_table_describe(exec);
        buffer_put_u64(out, exec->number);
        put_json(out, description);
    }
    buffer_put_u64(out, (uint64_t)exec->started_at_ms);
    buffer_put_u8(out, exec->from_profile);
    put_json(out, exec->result);
    if (exec->detached)
        detached_take_waiting_output(exec->detached);
    put_log(exec->detached ? &exec->detached->output : &(struct output_buffer){ 0 }, out);
}

static int write_execs(void *owner, int files, cordon_error *error)
{
    const struct supervisor *supervisor = owner;
    AUTO(buffer_free) struct buffer out = { 0 };
    for (struct exec *exec = supervisor->execs; exec; exec = exec->next)
        put_exec(exec, &out);
    buffer_put_u8(&out, SAVED_NO_MORE);
    return checkpoint_file_write(files, EXECS_FILE, &out, error);
}

struct checkpoint_part exec_checkpoint_part(struct supervisor *supervisor)
{
    return (struct checkpoint_part){ is_ready, write_execs, supervisor };
}

static struct exec *get_with_job(struct supervisor *supervisor, struct cursor *saved, cordon_error *error)
{
    AUTO(command_free) struct command command = { 0 };
    int fds[JOB_FD_COUNT] = { -1, -1, -1, -1 };
    bool has_input = cursor_u8(saved);
    if (job_checkpoint_get_command(saved, &command, error) < 0)
        return NULL;
    command.keep_stdin &= has_input;
    struct detached *detached = detached_stand_in(&command, fds, error);
    struct job *job =
        detached ? job_checkpoint_get(supervisor->keeper, saved, &command, fds, &detached_listener, detached, error)
                 : NULL;
    struct exec *exec = job ? exec_table_find(supervisor, job_number(job)) : NULL;
    if (exec) {
        detached_adopt(exec, detached);
        return exec;
    }
    if (job) {
        job_release(job);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    }
    detached_free(detached);
    return NULL;
}

static struct exec *get_finished(struct supervisor *supervisor, struct cursor *saved, cordon_error *error)
{
    int fds[JOB_FD_COUNT] = { -1, -1, -1, -1 };
    struct detached *detached = detached_stand_in(&(struct command){ 0 }, fds, error);
    struct exec *exec = detached ? exec_table_add_finished(supervisor, cursor_u64(saved)) : NULL;
    if (!exec) {
        detached_free(detached);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    exec->description = get_json(saved);
    detached_adopt(exec, detached);
    return exec;
}

static int get_exec(struct supervisor *supervisor, enum saved_exec kind, struct cursor *saved, cordon_error *error)
{
    struct exec *exec = (kind == SAVED_WITH_JOB ? get_with_job : get_finished)(supervisor, saved, error);
    if (!exec)
        return -error->code;
    exec->started_at_ms = (int64_t)cursor_u64(saved);
    exec->from_profile = cursor_u8(saved);
    exec->result = get_json(saved);
    return get_log(&exec->detached->output, saved, error);
}

int exec_checkpoint_read(struct supervisor *supervisor, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct keeper *keeper = supervisor->keeper;
    struct cursor saved;
    if (!keeper_checkpoint_is_restoring(keeper))
        return 0;
    int status = checkpoint_file_read(keeper->plan->restored->files, EXECS_FILE, &storage, &saved, error);
    for (enum saved_exec kind; status == 0 && (kind = cursor_u8(&saved)) != SAVED_NO_MORE;)
        status = get_exec(supervisor, kind, &saved, error);
    keeper_checkpoint_go_on(keeper);
    return status == 0 && saved.failed ? checkpoint_file_fail_damaged(EXECS_FILE, error) : status;
}
