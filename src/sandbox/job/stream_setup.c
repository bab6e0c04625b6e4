#include "sandbox/job/stream_setup.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/open_devices.h"
#include "sandbox/job/pty.h"

#include <fcntl.h>

static const char *const stream_names[] = { "stdin", "stdout", "stderr" };

/* A tunnel is a relay in itself, and without walls there is nothing to keep the command from. */
static bool needs_no_relay(const struct stream_relay *relay, const struct stat *status)
{
    const struct keeper *keeper = relay->keeper;
    return (keeper->tunnel || keeper->provider->tier == TIER_NONE) && !stream_relay_is_inspected(relay) &&
           (keeper->plan->one_shot || !relay->output) && S_ISFIFO(status->st_mode) &&
           filesystem_kind(relay->outer) == FILESYSTEM_PIPES;
}

static int connect_relay(struct stream_relay *relay, const struct stat *status, struct message *message)
{
    int far = needs_no_relay(relay, status) ? take_fd(&relay->outer) : stream_relay_open(relay, status);
    if (far >= 0)
        message_add_fd(message, far);
    return far;
}

static bool is_one_stream(const struct streams *streams, const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino && !(streams->hash && S_ISCHR(one->st_mode));
}

static bool carries_errors(const struct streams *streams, int index, const struct command *command,
                           const struct stat *status)
{
    struct stat errors;
    if (index != CORDON_STDOUT)
        return index == CORDON_STDERR;
    return command->streams[CORDON_STDERR] == STREAM_SAME_AS_STDOUT ||
           (fstat(streams->relays[CORDON_STDERR].outer, &errors) == 0 && is_one_stream(streams, status, &errors));
}

static int open_stream(struct streams *streams, int index, struct command *command, struct stat *statuses,
                       struct message *message, cordon_error *error)
{
    struct stream_relay *relay = &streams->relays[index];
    struct stat *status = &statuses[index];
    if (fstat(relay->outer, status) < 0)
        return fail_errno(error, "use %s", stream_names[index]);
    if (S_ISDIR(status->st_mode))
        return fail(error, CORDON_ERROR_INVALID, "%s is a folder, which would open the host's files to the command",
                    stream_names[index]);
    relay->pump.to_terminal = relay->output && command->to_terminal >> index & 1;
    bool shared = index == CORDON_STDERR && command->streams[CORDON_STDOUT] == STREAM_DESCRIPTOR &&
                  is_one_stream(streams, status, &statuses[CORDON_STDOUT]);
    bool null = open_devices_is_null(status) && !relay->hashed && !relay->counted;
    if (shared || null) {
        command->streams[index] = shared ? STREAM_SAME_AS_STDOUT : STREAM_NULL; /* one pipe keeps their order */
        close_fd(&relay->outer);
        return 0;
    }
    if (carries_errors(streams, index, command, status)) {
        streams->errors = relay;
        relay->followed = command->tell_denials && streams->keeper->provider->tier != TIER_NONE;
    }
    return connect_relay(relay, status, message) < 0 ? fail_errno(error, "relay %s", stream_names[index]) : 0;
}

/* A connected Unix socket leads to its peer and nowhere else, and so is passed as it is. */
static int open_kept(struct stream_relay *relay, struct kept_descriptor *kept, struct message *message,
                     cordon_error *error)
{
    struct stat status;
    if (kept->access == KEPT_SOCKET) {
        message_add_fd(message, take_fd(&kept->fd));
        return 0;
    }
    relay->outer = take_fd(&kept->fd);
    relay->pump.to_terminal = relay->output && kept->to_terminal;
    if (fstat(relay->outer, &status) < 0 || connect_relay(relay, &status, message) < 0)
        return fail_errno(error, "relay descriptor %d", kept->number);
    return 0;
}

static int open_terminal(struct streams *streams, struct terminal *terminal, struct message *message,
                         cordon_error *error)
{
    int master;
    int slave;
    int opened = terminal->wanted ? pty_open_for(&streams->keeper->instance, &master, &slave) : 0;
    if (opened < 0)
        return fail_errno(error, "open a terminal");
    terminal->passed = opened;
    if (opened) {
        message_add_fd(message, slave);
        stream_setup_attach_terminal(streams, master);
    }
    return 0;
}

int stream_setup_connect(struct streams *streams, struct command *command, int fds[JOB_FD_COUNT],
                         struct message *message, cordon_error *error)
{
    struct stat statuses[3] = { 0 };
    streams->detached = command->detach;
    if (!(streams->relays = malloc((RELAY_COUNT + command->kept_count) * sizeof(struct stream_relay)))) {
        job_close_fds(fds);
        return fail_memory(error);
    }
    for (int i = 0; i < 3; i++)
        streams_add_relay(streams, i != CORDON_STDIN, take_fd(&fds[i]));
    streams_add_relay(streams, false, -1);
    streams_add_relay(streams, true, take_fd(&fds[JOB_TERMINAL]));
    if (command->streams[CORDON_STDERR] == STREAM_TERMINAL)
        streams->errors = &streams->relays[RELAY_TERMINAL_OUTPUT];
    int status = open_terminal(streams, &command->terminal, message, error);
    for (int i = 0; status == 0 && i < 3; i++)
        if (command->streams[i] == STREAM_DESCRIPTOR)
            status = open_stream(streams, i, command, statuses, message, error);
    for (size_t i = 0; status == 0 && i < command->kept_count; i++) {
        struct stream_relay *relay = streams_add_relay(streams, command->kept[i].access == KEPT_WRITE, -1);
        if (command->kept[i].kind == STREAM_DESCRIPTOR)
            status = open_kept(relay, &command->kept[i], message, error);
    }
    return status;
}

void stream_setup_attach_terminal(struct streams *streams, int master)
{
    struct stream_relay *input = &streams->relays[RELAY_TERMINAL_INPUT];
    struct stream_relay *output = &streams->relays[RELAY_TERMINAL_OUTPUT];
    if (output->outer < 0 || output->inner >= 0 || set_nonblocking(master) < 0) {
        close(master);
        return;
    }
    output->inner = master;
    input->inner = fcntl(master, F_DUPFD_CLOEXEC, 0);
    input->outer = fcntl(output->outer, F_DUPFD_CLOEXEC, 0);
    stream_relay_start(output);
    if (input->inner >= 0 && input->outer >= 0)
        stream_relay_start(input);
}
