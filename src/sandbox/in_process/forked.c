/* The function runs in a child that confines itself, and the calling thread is its keeper.
 *
 *   caller ── control socket ── child (Landlock, seccomp, one process)
 *          ◄─ what it gives back, and what it prints
 *
 * Another thread's fork may hold a copy of any of these, so the child's end is learnt from its handle and never from
 * the end of a pipe. */
#include "base/scope.h"
#include "os/confined_process.h"
#include "os/kernel.h"
#include "os/process.h"
#include "os/program.h"
#include "sandbox/in_process/forked_child.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <time.h>

enum { CHUNK_BYTES = 64 * 1024, DEFAULT_MAX_OUTPUT_BYTES = 256 << 20 };

struct child_output {
    struct parent *parent;
    int fd;
    struct watch watch;
};

struct parent {
    struct function_call *call;
    struct loop loop;
    pid_t pid;
    int handle, control;
    struct child_output outputs[2];
    struct watch end_watch;
    struct timer deadline;
    bool ended, reaped;
};

/* The first reason given is the outcome. */
static void end_child(struct parent *parent, const char *outcome, const char *limit)
{
    if (!parent->call->outcome) {
        parent->call->outcome = outcome;
        parent->call->limit_hit = limit;
    }
    process_signal(parent->handle, SIGKILL);
}

static void on_deadline(void *owner)
{
    end_child(owner, "timeout", "timeout");
}

static void on_budget_spent(void *owner)
{
    end_child(owner, "energy_limit", "energy");
}

static void on_end(void *owner, short revents)
{
    (void)revents;
    ((struct parent *)owner)->ended = true;
}

static int64_t child_cpu_us(void *owner)
{
    struct parent *parent = owner;
    struct timespec used;
    clockid_t clock;
    if (!parent->reaped && clock_getcpuclockid(parent->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        parent->call->cpu_us = (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
    return parent->call->cpu_us;
}

/* Returns whether there may be more. */
static bool read_output(struct child_output *output)
{
    struct function_call *call = output->parent->call;
    size_t index = (size_t)(output - output->parent->outputs);
    uint64_t max_bytes = call->max_output_bytes ? call->max_output_bytes : DEFAULT_MAX_OUTPUT_BYTES;
    uint64_t left = max_bytes - call->output[0].size - call->output[1].size;
    char *room = buffer_reserve(&call->output[index], CHUNK_BYTES);
    ssize_t got = room ? recv(output->fd, room, CHUNK_BYTES, MSG_DONTWAIT) : 0;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return errno == EINTR;
    size_t kept = got <= 0 ? 0 : (size_t)got;
    bool too_much = !room || kept > left;
    kept = kept > left ? (size_t)left : kept;
    observer_add_bytes(call->observer, index ? OBSERVED_STDERR : OBSERVED_STDOUT, room, kept);
    if (room)
        buffer_commit(&call->output[index], kept);
    if (too_much)
        end_child(output->parent, "output_limit", "max_output");
    if (too_much || got <= 0)
        watch_stop(&output->watch);
    return !too_much && got > 0;
}

static void on_output(void *owner, short revents)
{
    (void)revents;
    read_output(owner);
}

static int connect_pair(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    *ours = pair[0];
    *theirs = pair[1];
    return 0;
}

/* It is fork() and not clone(), so that the handlers run which keep malloc usable and the signing key out. */
static int start_child(struct parent *parent, struct forked_child *child, cordon_error *error)
{
    sigset_t all;
    sigset_t before;
    if (connect_pair(&parent->control, &child->control) < 0 ||
        connect_pair(&parent->outputs[0].fd, &child->output) < 0 ||
        connect_pair(&parent->outputs[1].fd, &child->printed) < 0)
        return fail_errno(error, "connect to the function");
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    parent->pid = fork();
    if (parent->pid == 0)
        forked_child_run(child);
    int status = parent->pid < 0 ? fail_errno(error, "fork") : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0)
        return status;
    /* The child waits for its byte, so that until now the id cannot have passed to another process. */
    parent->handle = process_open(parent->pid);
    if (parent->handle >= 0 && send(parent->control, "", 1, MSG_NOSIGNAL) == 1)
        return 0;
    status = fail_errno(error, "watch the function's process");
    kill(parent->pid, SIGKILL);
    program_wait(parent->pid);
    return status;
}

static void supervise(struct parent *parent)
{
    struct function_call *call = parent->call;
    watch_set(&parent->loop, &parent->end_watch, parent->handle, POLLIN);
    for (size_t i = 0; i < COUNT_OF(parent->outputs); i++) {
        struct child_output *output = &parent->outputs[i];
        output->parent = parent;
        output->watch = (struct watch){ .ready = on_output, .owner = output };
        watch_set(&parent->loop, &output->watch, output->fd, POLLIN);
    }
    if (call->timeout_ms)
        timer_start(&parent->loop, &parent->deadline, call->timeout_ms);
    observer_watch_devices(call->observer, parent->pid, false);
    while (!parent->ended) {
        if (loop_turn(&parent->loop, NULL) < 0) {
            end_child(parent, "failed", NULL);
            break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(parent->outputs); i++)
        while (read_output(&parent->outputs[i]))
            continue;
}

/* A host program that ignores SIGCHLD or reaps every child takes the status away. The child's own report is then all
 * there is, and without that it did not return. */
static void reap(struct parent *parent)
{
    struct function_call *call = parent->call;
    uint8_t said = 0;
    child_cpu_us(parent);
    bool has_status = confined_process_wait(parent->handle, &call->exit_code, &call->signal_number);
    parent->reaped = true;
    if (!has_status && recv(parent->control, &said, 1, MSG_DONTWAIT) == 1)
        call->exit_code = said;
    if (!call->outcome)
        call->outcome = call->exit_code >= 0 ? "exited" : has_status ? "signaled" : "failed";
}

static void record(struct function_call *call, enum area area, bool active, const char *detail)
{
    call->enforcement[area].status = active ? "active" : "ready";
    call->enforcement[area].detail = detail;
}

static void record_enforcement(struct function_call *call, int abi)
{
    record(call, AREA_FILESYSTEM, true,
           "Landlock: only libraries and the granted devices; files' modes and times are not protected");
    record(call, AREA_NETWORK, true, "seccomp: no sockets but pairs");
    record(call, AREA_PROCESSES, true,
           abi >= LANDLOCK_ABI_SCOPES
               ? "one process, which cannot signal or trace another; the caller's memory is not hidden from it"
               : "one process, which cannot trace another; the caller's memory is not hidden from it");
    record(call, AREA_SYSCALLS, true, "seccomp allow-list");
    record(call, AREA_LIMITS, true, call->energy.budget_uj ? "energy and output" : "output");
    record(call, AREA_WATCHDOG, call->timeout_ms, call->timeout_ms ? "timeout" : "no timeout was set");
}

static int collect_result(struct parent *parent, cordon_error *error)
{
    struct function_call *call = parent->call;
    struct forked_report report;
    bool reported = recv(parent->control, &report, sizeof(report), MSG_DONTWAIT) == (ssize_t)sizeof(report);
    bool cut_short = call->outcome != NULL;
    reap(parent);
    if (reported && report.error.code)
        return fail(error, report.error.code, "%s", report.error.message);
    if (!reported && !cut_short)
        return fail(error, CORDON_ERROR_SYSTEM, "the function's process ended before it was confined");
    if (reported)
        record_enforcement(call, report.landlock_abi);
    return 0;
}

static int open_observer(struct parent *parent, cordon_error *error)
{
    struct observer_request request = { .loop = &parent->loop,
                                        .energy = parent->call->energy,
                                        .hashes = true,
                                        .cpu_us = child_cpu_us,
                                        .budget_spent = on_budget_spent,
                                        .owner = parent };
    parent->call->observer = observer_open(&request, error);
    return parent->call->observer ? 0 : -error->code;
}

static int call_forked(struct function_call *call, cordon_error *error)
{
    struct parent parent = { .call = call, .handle = -1, .control = -1, .outputs = { { .fd = -1 }, { .fd = -1 } } };
    struct forked_child child = { .call = call, .control = -1, .output = -1, .printed = -1 };
    parent.end_watch = (struct watch){ .ready = on_end, .owner = &parent };
    parent.deadline = (struct timer){ .due = on_deadline, .owner = &parent };
    int status = forked_child_prepare(&child, error);
    if (status == 0)
        status = open_observer(&parent, error);
    if (status == 0)
        status = start_child(&parent, &child, error);
    forked_child_free(&child);
    if (status == 0) {
        supervise(&parent);
        status = collect_result(&parent, error);
    }
    call->out_of_memory = status == 0 && observer_report(call->observer, call->fields) < 0;
    observer_close(call->observer);
    close_fd(&parent.handle);
    close_fd(&parent.control);
    close_fd(&parent.outputs[0].fd);
    close_fd(&parent.outputs[1].fd);
    loop_free(&parent.loop);
    return status;
}

const struct runtime runtime_forked = { .name = "forked", .tier = TIER_BASIC, .memory = "copied", .call = call_forked };
