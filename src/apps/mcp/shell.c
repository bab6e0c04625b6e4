#include "apps/mcp/shell.h"

#include "api/long_lived.h"
#include "apps/common/handles.h"
#include "apps/mcp/shell_state.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

enum { DEFAULT_TIMEOUT_S = 600, MAX_SHELLS = 64, MAX_NAME_BYTES = 128, MAX_REPORTS_BYTES = 8 << 20 };
/* Away from the numbers that scripts choose for themselves. */
enum { FIRST_REPORT_FD = 187 };

/* The script travels in the environment, so that `cordon ps` and the steps show the command and little else. It is one
 * line, or the shell's messages would have the wrong line numbers. The report is made after the command as well as on
 * exit, since the command may set a trap of its own. */
#define RUN_SCRIPT "eval \"$CORDON_SHELL\""
#define RESTORE "eval \"$CORDON_SHELL_STATE\"; unset CORDON_SHELL CORDON_SHELL_STATE; __cordon_command=$1; shift; "
#define RUN_THEN(action)                                                                                               \
    "eval \"$__cordon_command\"; { __cordon_status=$?; set +x; " action "; } 2>/dev/null; exit $__cordon_status"
#define FOREGROUND_SCRIPT                                                                                              \
    RESTORE "__cordon_report() { { %s; } %s%d || :; }; __cordon_report; "                                              \
            "trap '{ __cordon_report; } 2>/dev/null' EXIT; " RUN_THEN("__cordon_report")
#define BACKGROUND_SCRIPT RESTORE RUN_THEN("wait")

struct shell {
    struct shell *next;
    char name[MAX_NAME_BYTES + 1];
    struct shell_state state;
};

/* A command has no terminal, which stops most programs from waiting for one. These stop the rest, such as an editor
 * that opens a window. Git takes ":" for an editor that accepts the message as it is. */
static const char *const unattended[][2] = {
    { "EDITOR", "false" },
    { "VISUAL", "false" },
    { "GIT_EDITOR", ":" },
    { "PAGER", "cat" },
    { "GIT_PAGER", "cat" },
    { "MANPAGER", "cat" },
    { "GIT_TERMINAL_PROMPT", "0" },
    { "SSH_ASKPASS_REQUIRE", "never" },
    { "DEBIAN_FRONTEND", "noninteractive" },
    /* For a Vim that the functions below do not start. */
    { "VIMINIT", "set nomore shortmess+=A updatetime=1000|autocmd CursorHold,CursorHoldI * cquit" },
};

/* At the end of its input Vim goes on to read keys from stderr, and on a pipe it waits there for ever. */
static const char vim_without_keys[] =
    "for __cordon_name in vi vim view vimdiff; do command -v $__cordon_name >/dev/null && "
    "eval \"$__cordon_name() { command $__cordon_name \\\"\\$@\\\" 2<>/dev/null; }\"; done\n";

static bool is_listed(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

/* Models write for bash. */
const char *shell_choose_program(const struct mcp_session *session)
{
    AUTO_FREE char *bash = cordon_sandbox_stat(session->sandbox, "/bin/bash", NULL);
    const json_t *programs = json_object_get(session->policy, "allow_command");
    return bash && (!programs || is_listed(programs, "bash")) ? "/bin/bash" : "/bin/sh";
}

static struct shell *find_shell(struct mcp_session *session, const char *name, cordon_error *error)
{
    size_t count = 0;
    for (struct shell *shell = session->shells; shell; shell = shell->next, count++)
        if (strcmp(shell->name, name) == 0)
            return shell;
    if (count == MAX_SHELLS || strlen(name) > MAX_NAME_BYTES) {
        error_set(error, CORDON_ERROR_LIMIT, "there can be %d shells, with names of up to %d bytes", MAX_SHELLS,
                  MAX_NAME_BYTES);
        return NULL;
    }
    struct shell *shell = calloc(1, sizeof(*shell));
    if (!shell) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    text_print(shell->name, sizeof(shell->name), "%s", name);
    shell->next = session->shells;
    return session->shells = shell;
}

static int set_variable(cordon_command *command, const char *name, const char *value, cordon_error *error)
{
    AUTO_FREE char *assignment = value ? text_format("%s=%s", name, value) : NULL;
    return assignment ? cordon_command_set(command, "env", assignment, error) : fail_memory(error);
}

static int set_state(cordon_command *command, const struct shell_run *run, cordon_error *error)
{
    const struct shell_state *state = &run->shell->state;
    AUTO(buffer_free) struct buffer script = { 0 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(unattended); i++)
        if (!is_listed(json_object_get(run->session->policy, "env"), unattended[i][0]))
            status = set_variable(command, unattended[i][0], unattended[i][1], error);
    buffer_add_text(&script, vim_without_keys);
    shell_state_write_script(state, &script);
    if (status == 0)
        status = set_variable(command, "CORDON_SHELL_STATE", script.failed ? NULL : script.data, error);
    if (status < 0 || !run->follows_directory || !state->directory)
        return status;
    status = set_variable(command, "PWD", state->directory, error); /* so that a link in it is kept */
    return status < 0 ? status : cordon_command_set(command, "cwd", state->directory, error);
}

static int set_options(cordon_command *command, const struct shell_command *wanted, cordon_error *error)
{
    char timeout[32];
    int status = 0;
    text_print(timeout, sizeof(timeout), "%llds",
               wanted->timeout_s ? json_integer_value(wanted->timeout_s) : DEFAULT_TIMEOUT_S);
    if (wanted->timeout_s || !wanted->is_background)
        status = cordon_command_set(command, "timeout", timeout, error);
    if (status == 0 && wanted->cwd)
        status = long_lived_set_listed_cwd(command, wanted->cwd, error);
    if (status == 0 && wanted->input)
        status = cordon_command_set_input(command, json_string_value(wanted->input), json_string_length(wanted->input),
                                          error);
    return status;
}

/* Returns whether there may be more now. */
static bool read_reports(struct shell_run *run)
{
    char piece[CAPTURE_PIECE_BYTES];
    ssize_t size = read(run->pipe, piece, sizeof(piece));
    if (size == 0)
        watch_stop(&run->watch);
    if (size <= 0)
        return false;
    run->reports.failed |= run->reports.size > MAX_REPORTS_BYTES;
    buffer_add(&run->reports, piece, (size_t)size);
    return !run->reports.failed;
}

static void on_report(void *owner, short revents)
{
    (void)revents;
    read_reports(owner);
}

static bool has_bash(const struct mcp_session *session)
{
    return text_ends_with(session->shell_program, "/bash");
}

/* What goes through a pipe counts against --max-output. A socket does not, but only bash can write to it. */
static int open_report_ends(const struct mcp_session *session, int ends[2])
{
    if (!json_object_get(session->policy, "max_output") || !has_bash(session))
        return pipe2(ends, O_CLOEXEC);
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
}

/* Returns the end that the shell writes to, under the number that it will have there. */
static int open_report_pipe(struct shell_run *run, cordon_error *error)
{
    int ends[2];
    if (open_report_ends(run->session, ends) < 0)
        return fail_errno(error, "make a pipe for the shell");
    AUTO_CLOSE int low_end = ends[1];
    run->pipe = ends[0];
    int write_end = set_nonblocking(run->pipe) < 0 ? -1 : fcntl(low_end, F_DUPFD_CLOEXEC, FIRST_REPORT_FD);
    if (write_end < 0)
        return fail_errno(error, "make a pipe for the shell");
    watch_set(&run->session->loop, &run->watch, run->pipe, POLLIN);
    return write_end;
}

static int set_foreground_script(cordon_command *command, const struct mcp_session *session, int report_fd,
                                 cordon_error *error)
{
    char number[DECIMAL_SIZE];
    /* A plain sh knows only descriptors of one digit. */
    const char *redirection = has_bash(session) ? ">&" : ">/dev/fd/";
    AUTO_FREE char *script = text_format(FOREGROUND_SCRIPT, SHELL_STATE_REPORT, redirection, report_fd);
    int status = cordon_command_set(command, "keep_fd", text_decimal((uint64_t)report_fd, number), error);
    return status < 0 ? status : set_variable(command, "CORDON_SHELL", script, error);
}

struct capture *shell_start(struct mcp_session *session, const struct shell_command *command, struct shell_run *run,
                            cordon_error *error)
{
    const char *program = session->shell_program;
    *run = (struct shell_run){ session, find_shell(session, command->shell_name ? command->shell_name : "", error),
                               !command->cwd, -1, .watch = { .ready = on_report, .owner = run } };
    const char *const argv[] = { program, "-c", RUN_SCRIPT, program, command->text, NULL };
    AUTO_COMMAND cordon_command *made = run->shell ? cordon_command_new(argv, error) : NULL;
    if (!made || set_state(made, run, error) < 0 || set_options(made, command, error) < 0)
        return NULL;
    long_lived_tell_denials(made); /* a server may never end, and so never have a result */
    AUTO_CLOSE int report_fd = -1;
    int status;
    if (command->is_background)
        status = set_variable(made, "CORDON_SHELL", BACKGROUND_SCRIPT, error);
    else if ((status = report_fd = open_report_pipe(run, error)) >= 0)
        status = set_foreground_script(made, session, report_fd, error);
    return status < 0 ? NULL : capture_start(session->sandbox, made, error);
}

/* The command was not run. To run it somewhere else instead could do harm. */
static void leave_lost_directory(struct shell_run *run, struct buffer *notes)
{
    struct shell_state *state = &run->shell->state;
    AUTO_FREE char *path = run->follows_directory && state->directory ? text_format("%s/.", state->directory) : NULL;
    AUTO_FREE char *found = path ? cordon_sandbox_stat(run->session->sandbox, path, NULL) : NULL;
    if (!path || found)
        return;
    buffer_add_text(notes, "[cordon: nothing was run, because the shell's directory can no longer be entered; the "
                           "shell is now back where it started]\n");
    free(take_pointer(&state->directory));
}

void shell_finish(struct shell_run *run, const cordon_result *result, struct buffer *notes)
{
    struct shell_state *state = &run->shell->state;
    const char *outcome = cordon_result_text(result, "outcome");
    cordon_error error;
    if (text_equal(outcome, "failed"))
        leave_lost_directory(run, notes);
    if (run->pipe < 0 || !text_equal(outcome, "exited"))
        return;
    while (read_reports(run))
        continue;
    AUTO_FREE char *before = state->directory ? strdup(state->directory) : NULL;
    if (shell_state_update(state, cursor_over(run->reports.data, run->reports.size), run->follows_directory, &error) <
        0)
        buffer_add_format(notes, "[cordon: %s]\n", error.message);
    AUTO_FREE char *shown = text_equal(before, state->directory) ? NULL : text_printable(state->directory);
    if (shown)
        buffer_add_format(notes, "[the shell is now in %s]\n", shown);
}

void shell_run_free(struct shell_run *run)
{
    watch_stop(&run->watch);
    close_fd(&run->pipe);
    buffer_free(&run->reports);
}

void shell_free_all(struct mcp_session *session)
{
    while (session->shells) {
        struct shell *shell = session->shells;
        session->shells = shell->next;
        shell_state_free(&shell->state);
        free(shell);
    }
}

const char *shell_command_of(const char *step_command)
{
    const char *rest = text_after(step_command + strcspn(step_command, " "), " -c " RUN_SCRIPT " ");
    rest = rest ? strchr(rest, ' ') : NULL;
    return rest ? rest + 1 : step_command;
}
