#include "os/linux/held_thread.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { STATUS_MAX_BYTES = 1 << 20 }; /* it lists up to 65,536 groups */
/* Debuggers pass it on without a word, and a program that does not know it ignores it. */
enum { HARMLESS_SIGNAL = SIGURG };

struct thread_status {
    char state; /* as in ps; 0 if it has gone */
    pid_t parent;
    bool has_debugger, blocks_harmless_signal;
    uint64_t switches, threads;
};

static struct thread_status read_status(pid_t id)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char path[48];
    text_print(path, sizeof(path), "/proc/%d/status", id);
    if (file_read(AT_FDCWD, path, STATUS_MAX_BYTES, &text) < 0 || !text.size)
        return (struct thread_status){ 0 };
    const char *state = text_after(strstr(text.data, "\nState:\t") ?: "", "\nState:\t");
    const char *blocked = text_after(strstr(text.data, "\nSigBlk:") ?: "", "\nSigBlk:");
    return (struct thread_status){
        .state = (char)(state ? *state : 0),
        .parent = (pid_t)proc_figure(text.data, "\nPPid:"),
        .threads = proc_figure(text.data, "\nThreads:"),
        .has_debugger = proc_figure(text.data, "\nTracerPid:") != 0,
        .blocks_harmless_signal = !blocked || (strtoull(blocked, NULL, 16) >> (HARMLESS_SIGNAL - 1) & 1),
        .switches = proc_figure(text.data, "\nvoluntary_ctxt_switches:") +
                    proc_figure(text.data, "\nnonvoluntary_ctxt_switches:"),
    };
}

pid_t held_thread_find_parent(pid_t pid)
{
    return read_status(pid).parent;
}

uint64_t held_thread_count_in(pid_t pid)
{
    return read_status(pid).threads;
}

static bool has_ended(const struct thread_status *status)
{
    return !status->state || strchr("ZX", status->state);
}

/* After vfork it waits for its child, which is held, and stops before it runs anything more. */
static bool waits_for_child(pid_t id)
{
    char path[48];
    char text[256];
    text_print(path, sizeof(path), "/proc/%d/syscall", id);
    long call = file_read_line(AT_FDCWD, path, text, sizeof(text)) < 0 ? -1 : strtol(text, NULL, 10);
#ifdef SYS_vfork
    if (call == SYS_vfork)
        return true;
#endif
    return call == SYS_clone || call == SYS_clone3;
}

static void signal_untraceable(struct held_thread *thread, const struct thread_status *status)
{
    bool harmless = status->has_debugger && !status->blocks_harmless_signal;
    if (syscall(SYS_tgkill, thread->pid, thread->id, harmless ? HARMLESS_SIGNAL : SIGSTOP) == 0 &&
        thread->hold != HOLD_STOPPED)
        thread->hold = harmless ? HOLD_SIGNALLED : HOLD_STOPPED;
}

void held_thread_advance(struct held_thread *thread, struct hold_rules rules)
{
    siginfo_t stop;
    if (thread->hold != HOLD_TRACED && thread->hold != HOLD_STOPPED && ptrace(PTRACE_SEIZE, thread->id, 0, 0) == 0)
        thread->hold = HOLD_TRACED;
    /* Only a thread that has stopped has a reason to give. */
    if (thread->hold == HOLD_TRACED && (thread->is_still = ptrace(PTRACE_GETSIGINFO, thread->id, 0, &stop) == 0))
        return;
    if (thread->hold == HOLD_TRACED)
        ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
    struct thread_status status = read_status(thread->id);
    bool is_stopped = thread->hold != HOLD_TRACED && (status.state == 'T' || status.state == 't');
    if (is_stopped && status.state == 'T' && thread->hold == HOLD_NONE)
        thread->hold = HOLD_WAS_STOPPED;
    else if (!is_stopped && !has_ended(&status) && thread->hold != HOLD_TRACED && rules.may_signal)
        signal_untraceable(thread, &status);
    bool is_in_call = status.state == 'D' && thread->hold != HOLD_NONE;
    thread->is_still =
        is_stopped || has_ended(&status) || (is_in_call && (rules.may_be_in_call || waits_for_child(thread->id)));
    thread->is_over = has_ended(&status) && status.threads <= 1;
    thread->switches = status.state == 'T' ? status.switches : 0;
}

bool held_thread_has_run(struct held_thread *thread)
{
    if (thread->hold != HOLD_STOPPED && thread->hold != HOLD_WAS_STOPPED)
        return false;
    struct thread_status status = read_status(thread->id);
    uint64_t before = thread->switches;
    if (has_ended(&status))
        thread->hold = HOLD_NONE; /* its number may be given to another */
    if (has_ended(&status) || status.state == 't' || (status.state == 'D' && !before))
        return false;
    if (!before)
        thread->switches = status.switches;
    /* It shows as stopped just before it leaves the CPU for the last time. */
    return status.state != 'T' || (before && status.switches > before + 1);
}

/* A signal that it had just taken when it stopped is given back. One that has not stopped yet cannot be detached, and
 * goes free when the calling thread ends. */
void held_thread_release(const struct held_thread *thread)
{
    siginfo_t stop;
    if (thread->hold == HOLD_STOPPED)
        kill(thread->pid, SIGCONT);
    else if (thread->hold == HOLD_TRACED && ptrace(PTRACE_GETSIGINFO, thread->id, 0, &stop) == 0)
        ptrace(PTRACE_DETACH, thread->id, 0, (long)(stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo));
}
