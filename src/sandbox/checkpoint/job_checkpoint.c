#include "sandbox/checkpoint/job_checkpoint.h"

#include "base/scope.h"
#include "os/clock.h"
#include "protocol/tunnel_checkpoint.h"
#include "sandbox/core/freeze.h"
#include "sandbox/job/job_end.h"
#include "sandbox/job/job_limits.h"
#include "sandbox/job/job_start.h"
#include "sandbox/job/stream_setup.h"

#include <sys/socket.h>

bool job_checkpoint_has_processes(const struct job *job)
{
    return job->slot != NULL;
}

/* The guest passes the terminal, and the keeper the rest, in their order. */
static struct stream_origin origin_of(const struct job *job, size_t relay)
{
    struct stream_origin origin = { RANGE_COMMAND, job->slot->id, .is_peers = relay == RELAY_TERMINAL_OUTPUT };
    for (size_t i = 0; !origin.is_peers && i < relay; i++)
        origin.position += job->command.streams[i] == STREAM_DESCRIPTOR;
    return origin;
}

static bool is_open_output(const struct job *job, size_t index)
{
    const struct stream_relay *relay = &job->streams.relays[index];
    return relay->output && relay->outer >= 0 && (index != RELAY_TERMINAL_OUTPUT || relay->inner >= 0);
}

/* A relay's thread may hold bytes, so they are counted at both of its ends. */
bool job_checkpoint_is_ready(const struct job *job)
{
    if (!job->slot)
        return job->phase == PHASE_FINISHED;
    for (size_t i = 0; i < RELAY_COUNT; i++) {
        const struct pump *pump = &job->streams.relays[i].pump;
        if (is_open_output(job, i) &&
            (pump_held_bytes(pump) ||
             tunnel_checkpoint_delivered_bytes(job->keeper->tunnel, origin_of(job, i)) != (int64_t)pump->bytes_read))
            return false;
    }
    return true;
}

void job_checkpoint_put(const struct job *job, struct buffer *out)
{
    AUTO(buffer_free) struct buffer command = { 0 };
    command_put(&command, &job->command);
    buffer_put_sized(out, command.data, command.size);
    out->failed |= command.failed;
    buffer_put_u32(out, job->slot->id);
    buffer_put_u64(out, job->number);
    buffer_put_u32(out, job->pid);
    buffer_put_u64(out, job->timeout_ms);
    buffer_put_u64(out, freeze_clock_us(job->keeper) - job->unfrozen_start_us);
    buffer_put_u64(out, (uint64_t)job->usage_before.cpu_us);
    buffer_put_u64(out, (uint64_t)job->usage_before.oom_kills);
    buffer_put_u64(out, (uint64_t)job->usage_before.refused_forks);
    buffer_put_u64(out, job->streams.output_bytes);
    buffer_put_u8(out, job->stopped_by_keeper);
    buffer_put_u8(out, (uint8_t)job->stop_reason);
    buffer_put_u8(out, job->phase != PHASE_RUNNING);
    buffer_put_u32(out, job->ending.wait_status);
}

int job_checkpoint_get_command(struct cursor *saved, struct command *command, cordon_error *error)
{
    struct cursor bytes = cursor_sized(saved);
    int status = command_get(&bytes, command, error);
    command->keep_stdin &= command->detach;
    command->detach = true;
    command->captured = command->to_terminal = command->kept_count = 0;
    command->job_control = command->await_reader = command->tell_denials = false;
    command->receipt = false; /* it would have to vouch for output that another sandbox saw */
    return status;
}

static void take_up(struct job *job, size_t relay, int fd)
{
    struct tunnel *tunnel = job->keeper->tunnel;
    int64_t delivered = tunnel_checkpoint_delivered_bytes(tunnel, origin_of(job, relay));
    job->streams.relays[relay].pump.bytes_read = delivered > 0 ? (uint64_t)delivered : 0;
    tunnel_checkpoint_take_up(tunnel, origin_of(job, relay), fd);
}

/* Before COMMAND_STARTED there is none yet, and that message brings it. */
static int take_up_terminal(struct job *job, cordon_error *error)
{
    int ends[2];
    if (!job->command.terminal.wanted || !job->pid)
        return 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "connect a command's terminal");
    take_up(job, RELAY_TERMINAL_OUTPUT, ends[0]);
    stream_setup_attach_terminal(&job->streams, ends[1]);
    return 0;
}

static int take_up_streams(struct job *job, int fds[JOB_FD_COUNT], cordon_error *error)
{
    AUTO(message_close_fds) struct message passed = { 0 };
    struct command connected = job->command;
    if (fds[CORDON_STDIN] < 0)
        connected.streams[CORDON_STDIN] = STREAM_NULL;
    int status = stream_setup_connect(&job->streams, &connected, fds, &passed, error);
    for (size_t i = 0, used = 0; status == 0 && i < COUNT_OF(connected.streams); i++)
        if (connected.streams[i] == STREAM_DESCRIPTOR)
            take_up(job, i, message_take_fd(&passed, used++));
    return status < 0 ? status : take_up_terminal(job, error);
}

static void get_progress(struct job *job, struct cursor *saved)
{
    job->number = cursor_u64(saved);
    job->pid = cursor_u32(saved);
    job->timeout_ms = cursor_u64(saved);
    uint64_t elapsed_us = cursor_u64(saved);
    job->started_us = clock_now_us() - elapsed_us;
    job->unfrozen_start_us = freeze_clock_us(job->keeper) - elapsed_us;
    job->usage_before.cpu_us = (int64_t)cursor_u64(saved);
    job->usage_before.oom_kills = (int64_t)cursor_u64(saved);
    job->usage_before.refused_forks = (int64_t)cursor_u64(saved);
    uint64_t output_bytes = cursor_u64(saved);
    job->streams.output_bytes =
        output_bytes < job->streams.output_limit_bytes ? output_bytes : job->streams.output_limit_bytes;
    job->stopped_by_keeper = cursor_u8(saved);
    job->stop_reason = cursor_u8(saved);
    job->end_was_reported = cursor_u8(saved);
    job->ending.wait_status = cursor_u32(saved);
}

struct job *job_checkpoint_get(struct keeper *keeper, struct cursor *saved, struct command *command,
                               int fds[JOB_FD_COUNT], const struct job_listener *listener, void *owner,
                               cordon_error *error)
{
    struct job *job = job_start_prepare(keeper, command, fds, listener, owner, error);
    if (!job)
        return NULL;
    job->slot = slot_table_find(keeper, cursor_u32(saved));
    get_progress(job, saved);
    if (!job->slot) {
        job_close_fds(fds);
        error_set(error, CORDON_ERROR_PROTOCOL, "the snapshot is damaged: one of its commands has no place to run in");
    }
    if (!job->slot || take_up_streams(job, fds, error) < 0) {
        job_end_free(job);
        return NULL;
    }
    job->slot->job = job;
    job_limits_follow_thaw(job);
    keeper->listener->job_started(keeper->owner, job);
    if (job->end_was_reported)
        job_end(job);
    return job;
}
