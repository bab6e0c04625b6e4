#include "providers/compose/helper/compose_cli.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/process.h"
#include "os/wait.h"
#include "providers/compose/helper/stack.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { TAIL_BYTES = 900, RAW_TAIL_BYTES = 64 << 10 };

static uint32_t code_point(const char *bytes, size_t length)
{
    uint32_t point = (unsigned char)bytes[0] & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)bytes[i] & 0x3fU);
    return point;
}

/* JSON is YAML, but for some characters that YAML takes for line breaks or refuses. */
int compose_cli_write(const char *name, json_t *file, cordon_error *error)
{
    AUTO_FREE char *text = json_finish(file, error);
    AUTO_FREE char *path = text_format("%s.json", name);
    AUTO(buffer_free) struct buffer escaped = { 0 };
    for (size_t i = 0, length, size = text ? strlen(text) : 0; i < size; i += length) {
        length = text_utf8_length(text + i, size - i);
        if (code_point(text + i, length) >= 0x7f)
            buffer_add_format(&escaped, "\\U%08x", code_point(text + i, length));
        else
            buffer_add(&escaped, text[i] == '$' ? "$$" : text + i, text[i] == '$' ? 2 : 1);
    }
    if (!text || !path || escaped.failed)
        return fail_memory(error);
    return file_replace(AT_FDCWD, path, escaped.data, escaped.size, 0600) < 0 ? fail_errno(error, "write '%s'", path)
                                                                              : 0;
}

int compose_cli_pause(int timeout_ms, cordon_error *error)
{
    return wait_ready(HELPER_SOCKET_FD, POLLIN, timeout_ms) ? helper_link_fail_closed(error) : 0;
}

/* BuildKit would run whatever frontend a Dockerfile names, which can fetch from the network for it. */
static void make_environment(const struct stack *stack, struct strings *env)
{
    static const char *const fixed[] = { "PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C.UTF-8", "COMPOSE_ANSI=never",
                                         "COMPOSE_HTTP_TIMEOUT=300", "COMPOSE_DOCKER_CLI_BUILD=0" };
    static const char *const passed[] = { "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH" };
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        strings_add(env, fixed[i]);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        if (getenv(passed[i]) && text_after(stack->api->address, "tcp://"))
            strings_add_format(env, "%s=%s", passed[i], getenv(passed[i]));
    strings_add_format(env, "HOME=%s", json_member_text(stack->request, "folder"));
    strings_add_format(env, "DOCKER_HOST=%s", stack->api->address);
    if (!json_is_true(json_object_get(stack->request, "online_builds")))
        strings_add(env, "DOCKER_BUILDKIT=0");
}

/* It must not go on making things once this process, which would remove them, is killed. program_start cannot arrange
 * that before the program runs. */
static pid_t start(const struct strings *argv, const struct strings *env, int output)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (process_end_with_parent(parent) == 0 && setpgid(0, 0) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0) {
        close_all_but(NULL, 0);
        execve(argv->items[0], argv->items, env->items);
    }
    _exit(127);
}

/* Runs of blanks and control characters become one space. */
static void keep_tail(struct buffer *output_tail, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool blank = iscntrl((unsigned char)bytes[i]) || bytes[i] == ' ';
        if (!blank || (output_tail->size && output_tail->data[output_tail->size - 1] != ' '))
            buffer_add(output_tail, blank ? " " : bytes + i, 1);
    }
    if (output_tail->size > TAIL_BYTES)
        buffer_drop_front(output_tail, output_tail->size - TAIL_BYTES);
}

static int read_output(int output, unsigned timeout_s, struct buffer *output_tail, cordon_error *error)
{
    AUTO(buffer_free) struct buffer raw = { 0 };
    const struct read_bounds bounds = { timeout_s * 1000ULL, RAW_TAIL_BYTES, .keeps_tail = true,
                                        .cancel = HELPER_SOCKET_FD };
    int cause = read_until_end(output, &bounds, &raw) < 0 ? errno : 0;
    keep_tail(output_tail, raw.data, raw.size);
    if (cause == ETIMEDOUT)
        return fail(error, CORDON_ERROR_TIMEOUT, "Compose did not finish within %u s", timeout_s);
    if (cause == ECANCELED)
        return helper_link_fail_closed(error);
    errno = cause;
    return cause ? fail_errno(error, "read Compose's output") : 0;
}

static int await(pid_t pid, int output, unsigned timeout_s, struct buffer *output_tail, cordon_error *error)
{
    int status = read_output(output, timeout_s, output_tail, error);
    int ending = -1;
    if (status < 0) {
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL);
    }
    waitpid(pid, &ending, 0);
    if (output_tail->size && output_tail->data[output_tail->size - 1] == ' ')
        buffer_truncate(output_tail, output_tail->size - 1);
    if (status < 0 || ending == 0)
        return status;
    return fail(error, CORDON_ERROR_SYSTEM, "Compose failed: %s",
                output_tail->size ? output_tail->data : "it did not say why");
}

int compose_cli_run(const struct stack *stack, const char *file, const char *const *arguments, unsigned timeout_s,
                    struct buffer *output_tail, cordon_error *error)
{
    AUTO(strings_free) struct strings argv = { 0 };
    AUTO(strings_free) struct strings env = { 0 };
    int ends[2];
    strings_add(&argv, json_member_text(stack->request, "program"));
    strings_add_format(&argv, "--project-name=%s", stack->name);
    strings_add_format(&argv, "--file=%s.json", file);
    for (; *arguments; arguments++)
        strings_add(&argv, *arguments);
    make_environment(stack, &env);
    buffer_free(output_tail);
    if (argv.failed || env.failed)
        return fail_memory(error);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe for Compose");
    AUTO_CLOSE int output = ends[0];
    pid_t pid = start(&argv, &env, ends[1]);
    close_fd(&ends[1]);
    return pid < 0 ? fail_errno(error, "start Compose") : await(pid, output, timeout_s, output_tail, error);
}
