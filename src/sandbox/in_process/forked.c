/* The function runs in a child that confines itself, and the calling thread is its keeper.
 *
 *   caller ── control socket ── child (Landlock, seccomp, one process)
 *          ◄─ what it gives back, and what it prints
 *
 * Another thread's fork may hold a copy of any of these, so the child's end is learnt from a pidfd and never from the
 * end of a pipe. */
#include "base/scope.h"
#include "os/linux/landlock.h"
#include "os/program.h"
#include "sandbox/in_process/forked_child.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

/* P_PIDFD, which older C libraries lack. */
enum { WAIT_BY_PIDFD = 3 };

enum { CHUNK_BYTES = 64 * 1024, DEFAULT_MAX_OUTPUT_BYTES = 256 << 20 };

struct intake {
    struct supervisor *supervisor;
    int fd;
    struct watch watch;
};

struct supervisor {
    struct function_call *call;
    struct loop loop;
    pid_t pid;
    int pidfd, control;
    struct intake intakes[2];
    struct watch end_watch;
    struct timer deadline;
    bool ended, reaped;
};

/* The first reason given is the outcome. */
static void end_child(struct supervisor *supervisor, const char *outcome, const char *limit)
{
    if (!supervisor->call->outcome) {
        supervisor->call->outcome = outcome;
        supervisor->call->limit_hit = limit;
    }
    syscall(SYS_pidfd_send_signal, supervisor->pidfd, SIGKILL, NULL, 0);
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
    ((struct supervisor *)owner)->ended = true;
}

static int64_t child_cpu_us(void *owner)
{
    struct supervisor *supervisor = owner;
    struct timespec used;
    clockid_t clock;
    if (!supervisor->reaped && clock_getcpuclockid(supervisor->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        supervisor->call->cpu_us = (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
    return supervisor->call->cpu_us;
}

/* Returns whether there may be more. */
static bool take_in(struct intake *intake)
{
    struct function_call *call = intake->supervisor->call;
    size_t index = (size_t)(intake - intake->supervisor->intakes);
    uint64_t max_bytes = call->max_output_bytes ? call->max_output_bytes : DEFAULT_MAX_OUTPUT_BYTES;
    uint64_t left = max_bytes - call->output[0].size - call->output[1].size;
    char *room = buffer_reserve(&call->output[index], CHUNK_BYTES);
    ssize_t got = room ? recv(intake->fd, room, CHUNK_BYTES, MSG_DONTWAIT) : 0;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return errno == EINTR;
    size_t kept = got <= 0 ? 0 : (size_t)got;
    bool too_much = !room || kept > left;
    kept = kept > left ? (size_t)left : kept;
    witness_see(call->witness, index ? WITNESS_STDERR : WITNESS_STDOUT, room, kept);
    if (room)
        buffer_commit(&call->output[index], kept);
    if (too_much)
        end_child(intake->supervisor, "output_limit", "max_output");
    if (too_much || got <= 0)
        watch_stop(&intake->watch);
    return !too_much && got > 0;
}

static void on_output(void *owner, short revents)
{
    (void)revents;
    take_in(owner);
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
static int start_child(struct supervisor *supervisor, struct forked_child *child, cordon_error *error)
{
    sigset_t all;
    sigset_t before;
    if (connect_pair(&supervisor->control, &child->control) < 0 ||
        connect_pair(&supervisor->intakes[0].fd, &child->output) < 0 ||
        connect_pair(&supervisor->intakes[1].fd, &child->printed) < 0)
        return fail_errno(error, "connect to the function");
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    supervisor->pid = fork();
    if (supervisor->pid == 0)
        forked_child_run(child);
    int status = supervisor->pid < 0 ? fail_errno(error, "fork") : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0)
        return status;
    /* The child waits for its byte, so that until now the id cannot have passed to another process. */
    supervisor->pidfd = (int)syscall(SYS_pidfd_open, supervisor->pid, 0);
    if (supervisor->pidfd >= 0 && send(supervisor->control, "", 1, MSG_NOSIGNAL) == 1)
        return 0;
    status = fail_errno(error, "watch the function's process");
    kill(supervisor->pid, SIGKILL);
    program_wait(supervisor->pid);
    return status;
}

static void supervise(struct supervisor *supervisor)
{
    struct function_call *call = supervisor->call;
    watch_set(&supervisor->loop, &supervisor->end_watch, supervisor->pidfd, POLLIN);
    for (size_t i = 0; i < COUNT_OF(supervisor->intakes); i++) {
        struct intake *intake = &supervisor->intakes[i];
        intake->supervisor = supervisor;
        intake->watch = (struct watch){ .ready = on_output, .owner = intake };
        watch_set(&supervisor->loop, &intake->watch, intake->fd, POLLIN);
    }
    if (call->timeout_ms)
        timer_start(&supervisor->loop, &supervisor->deadline, call->timeout_ms);
    witness_watch(call->witness, supervisor->pid, false);
    while (!supervisor->ended) {
        if (loop_turn(&supervisor->loop, NULL) < 0) {
            end_child(supervisor, "failed", NULL);
            break;
        }
    }
    for (size_t i = 0; i < COUNT_OF(supervisor->intakes); i++)
        while (take_in(&supervisor->intakes[i]))
            continue;
}

/* A host program that ignores SIGCHLD or reaps every child takes the status away. The child's own word is then all
 * there is, and without that it did not return. */
static void reap(struct supervisor *supervisor)
{
    struct function_call *call = supervisor->call;
    siginfo_t end = { 0 };
    uint8_t said = 0;
    int status;
    child_cpu_us(supervisor);
    do
        status = waitid((idtype_t)WAIT_BY_PIDFD, (id_t)supervisor->pidfd, &end, WEXITED);
    while (status < 0 && errno == EINTR);
    supervisor->reaped = true;
    if (status == 0 && end.si_code == CLD_EXITED)
        call->exit_code = end.si_status;
    else if (status == 0)
        call->signal_number = end.si_status;
    else if (recv(supervisor->control, &said, 1, MSG_DONTWAIT) == 1)
        call->exit_code = said;
    if (!call->outcome)
        call->outcome = call->exit_code >= 0 ? "exited" : status == 0 ? "signaled" : "failed";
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

static int conclude(struct supervisor *supervisor, cordon_error *error)
{
    struct function_call *call = supervisor->call;
    struct forked_report report;
    bool reported = recv(supervisor->control, &report, sizeof(report), MSG_DONTWAIT) == (ssize_t)sizeof(report);
    bool cut_short = call->outcome != NULL;
    reap(supervisor);
    if (reported && report.error.code)
        return fail(error, report.error.code, "%s", report.error.message);
    if (!reported && !cut_short)
        return fail(error, CORDON_ERROR_SYSTEM, "the function's process ended before it was confined");
    if (reported)
        record_enforcement(call, report.landlock_abi);
    return 0;
}

static int open_witness(struct supervisor *supervisor, cordon_error *error)
{
    struct witness_request request = { .loop = &supervisor->loop,
                                       .energy = supervisor->call->energy,
                                       .hashes = true,
                                       .cpu_us = child_cpu_us,
                                       .budget_spent = on_budget_spent,
                                       .owner = supervisor };
    supervisor->call->witness = witness_open(&request, error);
    return supervisor->call->witness ? 0 : -error->code;
}

static int call_forked(struct function_call *call, cordon_error *error)
{
    struct supervisor supervisor = {
        .call = call, .pidfd = -1, .control = -1, .intakes = { { .fd = -1 }, { .fd = -1 } }
    };
    struct forked_child child = { .call = call, .control = -1, .output = -1, .printed = -1 };
    supervisor.end_watch = (struct watch){ .ready = on_end, .owner = &supervisor };
    supervisor.deadline = (struct timer){ .due = on_deadline, .owner = &supervisor };
    int status = forked_child_prepare(&child, error);
    if (status == 0)
        status = open_witness(&supervisor, error);
    if (status == 0)
        status = start_child(&supervisor, &child, error);
    forked_child_free(&child);
    if (status == 0) {
        supervise(&supervisor);
        status = conclude(&supervisor, error);
    }
    call->starved = status == 0 && witness_report(call->witness, call->fields) < 0;
    witness_close(call->witness);
    close_fd(&supervisor.pidfd);
    close_fd(&supervisor.control);
    close_fd(&supervisor.intakes[0].fd);
    close_fd(&supervisor.intakes[1].fd);
    loop_free(&supervisor.loop);
    return status;
}

const struct runtime runtime_forked = { .name = "forked", .tier = TIER_BASIC, .memory = "copied", .call = call_forked };
