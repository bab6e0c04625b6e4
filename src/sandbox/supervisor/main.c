#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "sandbox/supervisor/connection.h"
#include "sandbox/supervisor/reachability.h"

#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

enum { TRIMMED_STACK_BYTES = 512 * 1024 };

void resident_end(struct resident *resident, enum sandbox_state state, const char *actor, const char *cause)
{
    if (!resident->ending)
        resident->fate = (struct fate){ state, actor, record_hold(&resident->record, cause) };
    resident->ending = true;
}

void resident_notify(struct resident *resident, const char *text)
{
    for (struct connection *connection = resident->connections; connection; connection = connection->next)
        if (connection == resident->creator || connection->purpose == PURPOSE_DESTROY)
            connection_say(connection, SANDBOX_NOTICE, text);
}

void resident_warn(struct resident *resident, const char *format, ...)
{
    char text[sizeof(((cordon_error *)NULL)->message)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    strings_add(&resident->warnings, text);
    resident_notify(resident, text);
}

int resident_check_open(const struct resident *resident, cordon_error *error)
{
    const struct fate *fate = &resident->fate;
    if (resident->ending) {
        struct record ending = { .state = fate->state, .end_reason = state_names[fate->state], .cause = fate->cause };
        memcpy(ending.id, resident->record.id, sizeof(ending.id));
        return record_fail_gone(&ending, error);
    }
    if (!record_reachable(&resident->record))
        return fail(error, CORDON_ERROR_CONFLICT, "sandbox %s is not ready yet", resident->record.id);
    return reachability_check(resident, error);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

bool resident_await(struct resident *resident, bool (*condition)(const struct resident *), uint64_t timeout_ms)
{
    bool late = false;
    struct timer patience = { .due = set_flag, .owner = &late };
    timer_start(&resident->loop, &patience, timeout_ms);
    while (!late && !condition(resident))
        late |= loop_turn(&resident->loop, NULL) < 0;
    timer_stop(&patience);
    return condition(resident);
}

/* The stack beyond this frame holds nothing any more. Where the range passes its end, the rest is still dropped: the
 * kernel keeps a gap of 1 MiB there. */
__attribute__((noinline)) void resident_trim(void)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *frame = __builtin_frame_address(0);
    char *unused = frame - (uintptr_t)frame % page - page;
    malloc_trim(0);
    madvise(unused - TRIMMED_STACK_BYTES, TRIMMED_STACK_BYTES, MADV_DONTNEED);
}

static void on_signal(void *owner, short revents)
{
    struct resident *resident = owner;
    struct signalfd_siginfo received;
    char cause[64];
    (void)revents;
    if (read(resident->signals, &received, sizeof(received)) != sizeof(received))
        return;
    text_print(cause, sizeof(cause), "its keeper got SIG%s", sigabbrev_np((int)received.ssi_signo));
    resident_end(resident, STATE_DESTROYING, ACTOR_AUTOMATION, cause);
}

/* A request to stop, as at shutdown, destroys the sandbox in good order. */
static int catch_signals(struct resident *resident, cordon_error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    resident->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    if (resident->signals < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
        return fail_errno(error, "catch signals");
    resident->signal_watch = (struct watch){ .ready = on_signal, .owner = resident };
    watch_set(&resident->loop, &resident->signal_watch, resident->signals, POLLIN);
    return 0;
}

static void serve(struct resident *resident)
{
    cordon_error cause;
    connection_done(take_pointer(&resident->creator), resident->record.id);
    resident_trim();
    while (!resident->ending)
        if (loop_turn(&resident->loop, &cause) < 0)
            resident_end(resident, STATE_FAILED, ACTOR_AUTOMATION, cause.message);
}

/* Those who wait for the end learn of it last. Their sockets close as the process ends, which is their cue. */
static void take_leave(struct resident *resident, const cordon_error *failure)
{
    for (struct connection *connection = resident->connections; connection; connection = connection->next)
        if (connection == resident->creator)
            connection_fail(connection, failure);
        else if (connection->purpose == PURPOSE_DESTROY)
            connection_done(connection, NULL);
}

int keeper_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static struct resident resident = { .state = -1, .folder = -1, .listener = -1 };
    cordon_error error = { 0 };
    if (catch_signals(&resident, &error) == 0 && resident_start(&resident, &error) == 0)
        serve(&resident);
    else
        resident_end(&resident, STATE_FAILED, resident.record.actor, error.message);
    resident_finish(&resident);
    take_leave(&resident, &error);
    return 0;
}
