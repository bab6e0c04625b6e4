/* A session runs up to three programs, one after the other: ssh; cert_command, if there is no fresh certificate or the
 * host has turned that down; and ssh again. */
#include "fleet/ssh/session.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "fleet/ssh/certificate.h"
#include "fleet/ssh/settings.h"
#include "os/process.h"
#include "os/program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    SSH_FAILED = 255,
    SHELL_NOT_FOUND = 127,
    MAX_NOISE_BYTES = 64 * 1024,
    MAX_ERROR_BYTES = 64 * 1024,
    STEP_BYTES = 4096,
    REASON_SIZE = 240,
    GRACE_MS = 500, /* ssh's own timeout comes first, as it can say more */
};

/* An empty line stands for the usual places. */
static const char cordon_line[] = SHELL_LINE(
    "IFS= read -r p || exit; PATH=$PATH:/usr/local/bin:$HOME/.local/bin; exec \"${p:-cordon}\" " REMOTE_FLAG);

struct ssh_session {
    struct loop *loop;
    const struct host *host;
    const struct ssh_session_handler *handler;
    void *owner;
    const char *line;
    struct buffer opening;
    struct ssh_settings settings;
    bool certifying, certified, greeted;

    pid_t pid;
    int process, input, output, errors;
    struct watch process_watch, output_watch, errors_watch;
    struct timer timeout;
    struct buffer stdout_text, stderr_text;
};

int ssh_session_fail_silent(const struct host *host, uint64_t timeout_ms, cordon_error *error)
{
    char text[QUANTITY_TEXT_SIZE];
    return fail(error, CORDON_ERROR_UNAVAILABLE, "host '%s' is unreachable: no answer within %s", host->name,
                format_duration(timeout_ms, text));
}

/* The group holds a ProxyCommand too. A shared connection has left it by the time that it is shared. */
static void stop_program(struct ssh_session *session)
{
    if (session->pid > 0) {
        kill(-session->pid, SIGKILL);
        program_wait(session->pid);
    }
    session->pid = 0;
    watch_stop(&session->process_watch);
    watch_stop(&session->output_watch);
    watch_stop(&session->errors_watch);
    timer_stop(&session->timeout);
    close_fd(&session->process);
    close_fd(&session->input);
    close_fd(&session->output);
    close_fd(&session->errors);
}

static void end(struct ssh_session *session, int status, const cordon_error *cause)
{
    stop_program(session);
    session->handler->ended(session->owner, status, cause);
}

static int start_program(struct ssh_session *session, const char *const *argv, cordon_error *error)
{
    int *const ours[] = { &session->input, &session->output, &session->errors };
    int theirs[] = { -1, -1, -1 };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(ours); i++) {
        int ends[2] = { -1, -1 };
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            status = fail_errno(error, "make a socket for ssh");
        *ours[i] = ends[0];
        theirs[i] = ends[1];
    }
    /* With no terminal of its own, nothing that ssh starts can prompt, and Ctrl-C does not cut the connection. */
    const struct program program = { .argv = argv, .fds = theirs, .fd_count = COUNT_OF(theirs), .own_session = true };
    if (status == 0)
        status = program_start(&program, &session->pid, error);
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        close_fd(&theirs[i]);
    if (status < 0)
        return status;
    if ((session->process = process_open(session->pid)) < 0)
        return fail_errno(error, "watch '%s'", argv[0]);
    buffer_free(&session->stdout_text);
    buffer_free(&session->stderr_text);
    watch_set(session->loop, &session->process_watch, session->process, POLLIN);
    watch_set(session->loop, &session->output_watch, session->output, POLLIN);
    watch_set(session->loop, &session->errors_watch, session->errors, POLLIN);
    timer_start(session->loop, &session->timeout, session->host->timeout_ms + GRACE_MS);
    return 0;
}

static int start_ssh(struct ssh_session *session, cordon_error *error)
{
    char path[PATH_MAX];
    char here[PATH_MAX];
    int status = program_find("ssh", getcwd(here, sizeof(here)), path, error);
    const char *const argv[] = { path, "-F", session->settings.config, "--", session->host->ssh, session->line, NULL };
    session->certifying = false;
    if (status < 0 || (status = start_program(session, argv, error)) < 0)
        return status;
    /* If ssh has gone already, its exit says why. */
    (void)send(session->input, session->opening.data, session->opening.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    return 0;
}

/* It starts in the home, so that a relative name never finds a program in the workspace. */
static int start_cert_command(struct ssh_session *session, cordon_error *error)
{
    const struct strings *command = &session->host->cert_command;
    AUTO(strings_free) struct strings argv = { 0 };
    strings_add(&argv, "/bin/sh");
    strings_add(&argv, "-c");
    strings_add_format(&argv, "cd || cd /; export CORDON_CERT_HOST=\"$0\"; %s",
                       command->count == 1 ? "exec /bin/sh -c \"$1\"" : "exec \"$@\"");
    strings_add(&argv, session->host->name);
    strings_add_all(&argv, command);
    session->certifying = session->certified = true;
    int status = argv.failed ? fail_memory(error) : start_program(session, (const char *const *)argv.items, error);
    close_fd(&session->input);
    return status;
}

/* Appends what is ready, and returns how much; 0 at the end, and -1 if there is nothing yet. */
static ssize_t read_available(int fd, struct buffer *buffer, size_t size, int flags)
{
    char *room = buffer_reserve(buffer, size);
    ssize_t got = room ? recv(fd, room, size, MSG_DONTWAIT | flags) : 0;
    if (got > 0 && !(flags & MSG_PEEK))
        buffer_commit(buffer, (size_t)got);
    return got < 0 && errno != EAGAIN && errno != EINTR ? 0 : got;
}

static bool read_stderr(struct ssh_session *session)
{
    ssize_t got = read_available(session->errors, &session->stderr_text, MAX_ERROR_BYTES, 0);
    if (got == 0)
        watch_stop(&session->errors_watch);
    if (session->stderr_text.size > MAX_ERROR_BYTES)
        buffer_drop_front(&session->stderr_text, session->stderr_text.size - MAX_ERROR_BYTES);
    return got > 0;
}

static void on_errors(void *owner, short revents)
{
    (void)revents;
    read_stderr(owner);
}

/* Reads no further than the end of a line, since what follows the greeting is the owner's. */
static ssize_t read_line(struct ssh_session *session)
{
    ssize_t ready = read_available(session->output, &session->stdout_text, STEP_BYTES, MSG_PEEK);
    if (ready <= 0)
        return ready;
    const char *start = session->stdout_text.data + session->stdout_text.size;
    const char *newline = memchr(start, '\n', (size_t)ready);
    return read_available(session->output, &session->stdout_text,
                          newline ? (size_t)(newline + 1 - start) : (size_t)ready, 0);
}

/* Returns 1 once the greeting has come. */
static int read_greeting(struct ssh_session *session, cordon_error *error)
{
    static const char start[] = "\n" REMOTE_GREETING;
    const struct buffer *stdout_text = &session->stdout_text;
    const char *name = session->host->name;
    ssize_t got;
    while ((got = read_line(session)) > 0) {
        if (stdout_text->size > MAX_NOISE_BYTES)
            return fail(error, CORDON_ERROR_LIMIT, "host '%s': %s printed over 64 KiB", name,
                        session->certifying ? "its cert_command" : "the account's start-up files");
        const char *greeting =
            session->certifying ? NULL : memmem(stdout_text->data, stdout_text->size, start, strlen(start));
        if (!greeting || stdout_text->data[stdout_text->size - 1] != '\n')
            continue;
        if (text_equal(greeting + strlen(start), REMOTE_VERSION "\n"))
            return 1;
        return fail(error, CORDON_ERROR_PROTOCOL,
                    "the Cordon on host '%s' speaks another protocol: install the same version on both", name);
    }
    if (got == 0)
        watch_stop(&session->output_watch);
    return 0;
}

/* False if a handler was called. */
static bool read_stdout(struct ssh_session *session)
{
    cordon_error error;
    int status = read_greeting(session, &error);
    if (status < 0)
        end(session, status, &error);
    if (status <= 0)
        return status == 0;
    session->greeted = true;
    timer_stop(&session->timeout);
    watch_stop(&session->output_watch);
    session->handler->greeted(session->owner, take_fd(&session->output), take_fd(&session->input));
    return false;
}

static void on_output(void *owner, short revents)
{
    (void)revents;
    read_stdout(owner);
}

static bool stderr_has(const struct ssh_session *session, const char *words)
{
    return session->stderr_text.size &&
           memmem(session->stderr_text.data, session->stderr_text.size, words, strlen(words));
}

static const char *last_stderr_line(const struct ssh_session *session, const char *otherwise, char out[REASON_SIZE])
{
    const char *text = session->stderr_text.data;
    size_t end = session->stderr_text.size;
    while (end && strchr("\r\n .", text[end - 1]))
        end--;
    size_t start = end;
    while (start && text[start - 1] != '\n')
        start--;
    if (start == end)
        return otherwise;
    text_print(out, REASON_SIZE, "%.*s", (int)(end - start), text + start);
    return out;
}

static int explain_exit(const struct ssh_session *session, int status, cordon_error *error)
{
    const struct host *host = session->host;
    char storage[REASON_SIZE];
    const char *reason = last_stderr_line(session, "the connection was lost", storage);
    if (session->greeted && status >= 0 && status != SSH_FAILED)
        return status;
    if (!session->greeted && stderr_has(session, "Host key verification failed"))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "host '%s' is unreachable: %s; check it with `ssh %s`", host->name,
                    stderr_has(session, "HAS CHANGED") ? "its host key has changed" : "its host key is not known",
                    host->ssh);
    if (status < 0 || status == SSH_FAILED || session->line != cordon_line)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "host '%s' is unreachable: %s", host->name, reason);
    if (status == SHELL_NOT_FOUND)
        return fail(error, CORDON_ERROR_NOT_FOUND,
                    "Cordon is not installed on host '%s' (%s): install it, or give its path as `cordon:`", host->name,
                    reason);
    return fail(error, CORDON_ERROR_PROTOCOL, "the Cordon on host '%s' is too old or does not start: %s", host->name,
                last_stderr_line(session, "it said nothing", storage));
}

static int use_certificate(struct ssh_session *session, int status, cordon_error *error)
{
    char storage[REASON_SIZE];
    if (status != 0)
        status = fail(error, CORDON_ERROR_UNAVAILABLE, "its cert_command failed with status %d: %s", status,
                      last_stderr_line(session, "it said nothing", storage));
    else
        status = certificate_keep(session->settings.certificate, &session->stdout_text, error);
    if (status < 0)
        error_prefix(error, "host '%s' is unreachable", session->host->name);
    return status < 0 ? status : start_ssh(session, error);
}

static void on_program_end(void *owner, short revents)
{
    struct ssh_session *session = owner;
    cordon_error error = { 0 };
    (void)revents;
    /* If the greeting was still waiting, the loop comes back here. */
    if (!session->greeted && !read_stdout(session))
        return;
    read_stderr(session);
    int status = program_wait(session->pid);
    session->pid = 0;
    stop_program(session);
    bool denied = !session->greeted && status == SSH_FAILED && stderr_has(session, "Permission denied");
    if (session->certifying)
        status = use_certificate(session, status, &error);
    else if (denied && session->host->cert_command.count && !session->certified)
        status = start_cert_command(session, &error);
    else
        status = explain_exit(session, status, &error);
    if (status < 0 || !session->pid)
        end(session, status, &error);
}

static void on_timeout(void *owner)
{
    struct ssh_session *session = owner;
    cordon_error error;
    int status = ssh_session_fail_silent(session->host, session->host->timeout_ms, &error);
    if (session->certifying)
        error_set(&error, CORDON_ERROR_UNAVAILABLE, "host '%s' is unreachable: its cert_command did not end in time",
                  session->host->name);
    end(session, status, &error);
}

static int begin(struct ssh_session *session, const struct buffer *opening, cordon_error *error)
{
    const struct host *host = session->host;
    const char *program = host->cordon ? host->cordon : "";
    if (host->production)
        return fail(error, CORDON_ERROR_REFUSED, "host '%s' is marked as production, and so is never used", host->name);
    if (session->line == cordon_line)
        buffer_add_format(&session->opening, "%s%s\n", program[0] && program[0] != '/' ? "./" : "", program);
    if (opening)
        buffer_add(&session->opening, opening->data, opening->size);
    int status = session->opening.failed ? fail_memory(error) : ssh_settings_write(host, &session->settings, error);
    if (status < 0)
        return status;
    bool needs_certificate = host->cert_command.count && access(session->settings.socket, F_OK) < 0 &&
                             !certificate_is_fresh(session->settings.certificate);
    return needs_certificate ? start_cert_command(session, error) : start_ssh(session, error);
}

struct ssh_session *ssh_session_start(struct loop *loop, const struct host *host, const char *line,
                                      const struct buffer *opening, const struct ssh_session_handler *handler,
                                      void *owner, cordon_error *error)
{
    struct ssh_session *session = calloc(1, sizeof(*session));
    if (!session) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    session->loop = loop;
    session->host = host;
    session->handler = handler;
    session->owner = owner;
    session->line = line ? line : cordon_line;
    session->process = session->input = session->output = session->errors = -1;
    session->process_watch = (struct watch){ .ready = on_program_end, .owner = session };
    session->output_watch = (struct watch){ .ready = on_output, .owner = session };
    session->errors_watch = (struct watch){ .ready = on_errors, .owner = session };
    session->timeout = (struct timer){ .due = on_timeout, .owner = session };
    if (begin(session, opening, error) == 0)
        return session;
    ssh_session_free(session);
    return NULL;
}

bool ssh_session_dup_early(const struct ssh_session *session, int *read_fd, int *write_fd)
{
    if (session->host->cert_command.count || access(session->settings.socket, F_OK) < 0)
        return false;
    AUTO_CLOSE int reader = fcntl(session->output, F_DUPFD_CLOEXEC, 0);
    if (reader < 0 || (*write_fd = fcntl(session->input, F_DUPFD_CLOEXEC, 0)) < 0)
        return false;
    *read_fd = take_fd(&reader);
    return true;
}

const struct buffer *ssh_session_errors(const struct ssh_session *session)
{
    return &session->stderr_text;
}

void ssh_session_free(struct ssh_session *session)
{
    if (!session)
        return;
    stop_program(session);
    buffer_free(&session->opening);
    buffer_free(&session->stdout_text);
    buffer_free(&session->stderr_text);
    free(session);
}
