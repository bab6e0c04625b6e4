#include "api/foreground.h"

#include "api/foreground_terminal.h"
#include "api/hidden_paths.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/inherit.h"
#include "client/receipt.h"
#include "client/sandbox.h"
#include "client/summary.h"
#include "os/hardening.h"
#include "os/process.h"
#include "os/wakeup.h"
#include "policy/policy.h"
#include "policy/profile_program.h"
#include "store/receipt/key.h"
#include "workspace/stage/stage.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* For the last of what a stopped command wrote to reach the screen, before the shell writes there. */
enum { SETTLE_MS = 20 };
enum { TRIM_AFTER_MS = 20, TERMINAL_RECHECK_MS = 500 };

struct attachment {
    cordon_exec *exec;
    struct loop loop;
    struct foreground_terminal terminal;
    struct watch exec_events, signals;
    struct timer suspension, terminal_check;
    int signal_fd;
    int stop_signal;
    bool asked_to_stop, ended;
    int status;
    cordon_error *error;
};

/* What a terminal sends goes to the command's whole process group, as it would outside; the rest to the command. */
static const struct {
    int number;
    bool whole_group;
} relayed[] = { { SIGHUP, true },   { SIGINT, true },   { SIGQUIT, true },  { SIGTSTP, true },  { SIGTERM, false },
                { SIGUSR1, false }, { SIGUSR2, false }, { SIGALRM, false }, { SIGWINCH, true }, { SIGCONT, true } };

static sigset_t relayed_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&set, relayed[i].number);
    return set;
}

/* Not sooner, so that Ctrl-C still ends a slow start, such as an image's download. */
static void hold_signals(void)
{
    sigset_t set = relayed_set();
    struct rlimit files;
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    /* For the gate's connections. The sandbox has the caller's own limit by now. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static uint64_t ignored_signals(void)
{
    uint64_t ignored = 0;
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= (uint64_t)1 << (number - 1);
    }
    return ignored;
}

static void resume(struct attachment *attachment)
{
    timer_stop(&attachment->suspension);
    foreground_terminal_pass_size(&attachment->terminal, attachment->exec);
    exec_resume(attachment->exec, foreground_terminal_take(&attachment->terminal), NULL);
}

static void suspend(void *owner)
{
    struct attachment *attachment = owner;
    int number = attachment->stop_signal == SIGSTOP ? SIGTSTP : attachment->stop_signal;
    bool typed = attachment->terminal.taken && attachment->terminal.typed_suspend;
    sigset_t set;
    sigset_t before;
    sigemptyset(&set);
    sigaddset(&set, number);
    attachment->terminal.typed_suspend = false;
    foreground_terminal_release(&attachment->terminal);
    /* A typed Ctrl-Z is for the whole job. Nothing that the command does by itself may signal any process but this. */
    kill(typed ? 0 : getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &set, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* No SIGCONT follows where the stop was discarded, as it is in a group that no shell looks after. */
    sigpending(&set);
    if (!sigismember(&set, SIGCONT) && number == SIGTSTP)
        resume(attachment);
}

static void on_stop(struct attachment *attachment, int number)
{
    struct foreground_terminal *terminal = &attachment->terminal;
    bool wants_terminal = terminal->socket >= 0 && (number == SIGTTIN || number == SIGTTOU);
    terminal->wanted |= wants_terminal;
    if (wants_terminal && foreground_terminal_take(terminal)) {
        resume(attachment);
    } else if (wants_terminal || terminal->taken || attachment->asked_to_stop) {
        attachment->asked_to_stop = false;
        attachment->stop_signal = number;
        timer_start(&attachment->loop, &attachment->suspension, SETTLE_MS);
    }
}

static void offer_terminal(void *owner)
{
    struct attachment *attachment = owner;
    if (foreground_terminal_is_free(&attachment->terminal))
        exec_free_terminal(attachment->exec, NULL);
    else
        timer_start(&attachment->loop, &attachment->terminal_check, TERMINAL_RECHECK_MS);
}

static void on_exec_event(void *owner, short revents)
{
    struct attachment *attachment = owner;
    (void)revents;
    attachment->status = exec_next_stop(attachment->exec, attachment->error);
    if (attachment->status == EXEC_GOES_ON)
        return;
    if (attachment->status == EXEC_WANTS_TERMINAL) {
        offer_terminal(attachment);
        return;
    }
    if (attachment->status > 0) {
        on_stop(attachment, attachment->status);
        return;
    }
    attachment->ended = true;
    watch_stop(&attachment->exec_events);
    timer_stop(&attachment->suspension);
    timer_stop(&attachment->terminal_check);
    pump_stop(&attachment->terminal.keys);
    pump_finish(&attachment->terminal.screen, UINT32_MAX);
}

static void on_signal(void *owner, short revents)
{
    struct attachment *attachment = owner;
    int number = wakeup_read_signal(attachment->signal_fd);
    (void)revents;
    if (!number)
        return;
    attachment->asked_to_stop |= number == SIGTSTP;
    if (number == SIGCONT) {
        resume(attachment);
    } else if (number == SIGWINCH && attachment->terminal.taken) {
        foreground_terminal_pass_size(&attachment->terminal, attachment->exec); /* which raises it inside */
    } else {
        if (number == SIGWINCH)
            foreground_terminal_pass_size(&attachment->terminal, attachment->exec);
        for (size_t i = 0; i < COUNT_OF(relayed); i++)
            if (relayed[i].number == number)
                (relayed[i].whole_group ? exec_signal_group : cordon_exec_signal)(attachment->exec, number, NULL);
    }
}

/* The launch has touched much that is not needed again. */
static void on_trim_due(void *owner)
{
    (void)owner;
    process_release_code();
}

static int follow(struct attachment *attachment)
{
    sigset_t set = relayed_set();
    AUTO_CLOSE int signal_fd = attachment->signal_fd = wakeup_open_signals(&set);
    if (signal_fd < 0)
        return fail_errno(attachment->error, "watch for signals");
    attachment->exec_events = (struct watch){ .ready = on_exec_event, .owner = attachment };
    attachment->signals = (struct watch){ .ready = on_signal, .owner = attachment };
    attachment->suspension = (struct timer){ .due = suspend, .owner = attachment };
    attachment->terminal_check = (struct timer){ .due = offer_terminal, .owner = attachment };
    watch_set(&attachment->loop, &attachment->exec_events, cordon_exec_fd(attachment->exec), POLLIN);
    watch_set(&attachment->loop, &attachment->signals, signal_fd, POLLIN);
    foreground_terminal_connect(&attachment->terminal, &attachment->loop, attachment->exec);
    foreground_terminal_take(&attachment->terminal);
    struct timer trim = { .due = on_trim_due };
    timer_start(&attachment->loop, &trim, TRIM_AFTER_MS);
    int status = 0;
    while (status == 0 && (!attachment->ended || pump_running(&attachment->terminal.screen)))
        status = loop_turn(&attachment->loop, attachment->error);
    foreground_terminal_release(&attachment->terminal);
    pump_stop(&attachment->terminal.screen);
    timer_stop(&trim);
    loop_free(&attachment->loop);
    return status < 0 ? status : attachment->status;
}

static void tell_lines(const struct foreground *foreground, const char *text)
{
    for (; text && *(text += strspn(text, "\n")); text += strcspn(text, "\n")) {
        AUTO_FREE char *line = strndup(text, strcspn(text, "\n"));
        foreground->notice(line ? line : "out of memory");
    }
}

/* `told` is NULL for a long-lived sandbox, whose notices are not its commands'. */
static void tell_later_notices(const struct foreground *foreground, const cordon_result *result, const char *told)
{
    const json_t *notices = result ? json_object_get(result_fields(result), "notices") : NULL;
    for (size_t i = 0; i < json_array_size(notices); i++) {
        const char *notice = json_string_value(json_array_get(notices, i));
        if (notice && told && !strstr(told, notice))
            foreground->notice(notice);
    }
}

static void tell_summary(const struct foreground *foreground, const cordon_result *result)
{
    AUTO(strings_free) struct strings lines = { 0 };
    result_summarize(result_fields(result), &lines);
    for (size_t i = 0; i < lines.count; i++)
        foreground->notice(lines.items[i]);
}

static void tell_progress(void *foreground, const char *line)
{
    ((const struct foreground *)foreground)->notice(line);
}

/* This process is a fresh sandbox's keeper, so it gives up what a keeper does. */
static void harden(void)
{
    hardening_drop_privileges(HARDEN_FOR_KEEPER);
    hardening_filter_system_calls();
}

static void suggest_profile(const struct foreground *foreground, const cordon_command *command)
{
    const char *program = command->wire.argv.items[0];
    if (foreground->policy->profile || !profile_program_is_known(program))
        return;
    const char *name = path_name(program);
    AUTO_FREE char *line = text_format(
        "to give %s its API, your key and a login that stays: cordon run --profile %s -- %s", name, name, name);
    foreground->notice(line ? line : "out of memory");
}

static cordon_exec *start(const struct foreground *foreground, cordon_command *command, cordon_error *error)
{
    if (foreground->sandbox) {
        AUTO_SANDBOX cordon_sandbox *sandbox = cordon_sandbox_open(foreground->sandbox, error);
        return sandbox ? cordon_sandbox_exec(sandbox, command, error) : NULL;
    }
    suggest_profile(foreground, command);
    command->after_start = harden;
    command->may_wait_briefly = !command->wire.terminal.wanted;
    stage_set_progress(foreground->copy_progress);
    progress_listen(tell_progress, (void *)foreground);
    return cordon_spawn(foreground->policy, command, error);
}

static const char *result_path_of(const struct foreground *foreground)
{
    return foreground->policy ? foreground->policy->result : foreground->result_path;
}

static void check_hidden_paths(const struct foreground *foreground, const cordon_command *command, cordon_exec *exec)
{
    const cordon_policy *policy = foreground->policy;
    const char *receipt = command->receipt_path || !policy ? command->receipt_path : policy->receipt;
    hidden_paths_check(exec_fields(exec), policy, (const char *const[]){ result_path_of(foreground), receipt });
}

static cordon_result *run(const struct foreground *foreground, cordon_command *command, cordon_error *error)
{
    struct attachment attachment = { .error = error };
    cordon_result *result = NULL;
    command->wire.job_control = true;
    command->wire.tell_denials = true;
    command->wire.ignored_signals = ignored_signals();
    command->wire.umask = (uint16_t)umask(0); /* quicker than the library's way, and there is no other thread yet */
    command->wire.has_umask = true;
    umask(command->wire.umask);
    command->before_start = hold_signals;
    if (foreground_terminal_prepare(&attachment.terminal, command, error) < 0 ||
        !(attachment.exec = start(foreground, command, error)))
        return NULL;
    tell_lines(foreground, cordon_exec_text(attachment.exec, "notices"));
    if (command->receipt_path || (command->policy && command->policy->receipt))
        key_warm_up();
    if (follow(&attachment) == 0) {
        check_hidden_paths(foreground, command, attachment.exec);
        result = cordon_exec_wait(attachment.exec, error);
    }
    result = result ? result : exec_failure(attachment.exec, error);
    tell_later_notices(foreground, result, cordon_exec_text(attachment.exec, "notices"));
    cordon_exec_free(attachment.exec);
    /* The raw terminal kept a typed Ctrl-C from the script that runs Cordon, which should stop too. */
    if (result && attachment.terminal.typed_interrupt && cordon_result_number(result, "signal") == SIGINT)
        kill(0, SIGINT);
    return result;
}

static int open_result_file(const struct foreground *foreground, struct report_file *file, cordon_error *error)
{
    const char *path = result_path_of(foreground);
    return path ? report_path_open(file, path, foreground->policy, error) : 0;
}

static int write_result(const struct foreground *foreground, struct report_file *file, const cordon_result *result)
{
    cordon_error error;
    if (!file->path || !result || report_file_write(file, cordon_result_json(result), &error) == 0)
        return 0;
    foreground->notice(error.message);
    return -1;
}

int foreground_pass_descriptors(const struct foreground *foreground, cordon_command *command, cordon_error *error)
{
    command->policy = foreground->policy;
    int status = inherit_policy_descriptors(command, error);
    return status < 0 ? status : inherit_named_descriptors(command, error);
}

int foreground_run(const struct foreground *foreground, cordon_command *command)
{
    AUTO(report_file_close) struct report_file file = { 0 };
    cordon_error error;
    command->policy = foreground->policy;
    cordon_result *result = open_result_file(foreground, &file, &error) == 0 ? run(foreground, command, &error) : NULL;
    if (!result && !(result = result_of_refusal(command, &error))) {
        foreground->notice(error.message);
        return EXIT_REFUSED;
    }
    tell_summary(foreground, result);
    if (foreground->result_fields)
        *foreground->result_fields = json_incref(result_fields(result));
    int status = write_result(foreground, &file, result) < 0 ? EXIT_REFUSED : cordon_result_status(result);
    cordon_result_free(result);
    return status;
}

void foreground_report_refusal(const struct foreground *foreground, const struct strings *argv, const char *label,
                               const char *receipt_path, const cordon_error *cause)
{
    AUTO(report_file_close) struct report_file file = { 0 };
    const cordon_command command = { .wire = { .argv = *argv, .label = (char *)label },
                                     .receipt_path = (char *)receipt_path,
                                     .policy = foreground->policy };
    cordon_result *result = result_of_refusal(&command, cause);
    if (open_result_file(foreground, &file, NULL) == 0)
        write_result(foreground, &file, result);
    cordon_result_free(result);
}
