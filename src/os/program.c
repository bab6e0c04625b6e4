#include "os/program.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum { OUTPUT_MAX_BYTES = 1 << 20 };

int program_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int read_output(int fd, const char *name, uint64_t timeout_ms, struct buffer *output, cordon_error *error)
{
    if (read_until_end(fd, &(struct read_bounds){ timeout_ms, .max_bytes = OUTPUT_MAX_BYTES }, output) == 0)
        return 0;
    if (errno == ETIMEDOUT)
        return fail(error, CORDON_ERROR_TIMEOUT, "'%s' did not finish within %g s", name, (double)timeout_ms / 1000);
    if (errno == EFBIG)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' wrote more than 1 MiB", name);
    return errno == ENOMEM ? fail_memory(error) : fail_errno(error, "read from '%s'", name);
}

int program_run(const struct program *program, uint64_t timeout_ms, struct buffer *output, cordon_error *error)
{
    const char *const *argv = program->argv;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe for '%s'", argv[0]);
    AUTO_CLOSE int reader = ends[0];
    const int fds[] = { -1, ends[1], ends[1] };
    pid_t pid;
    struct program piped = *program;
    piped.fds = fds;
    piped.fd_count = COUNT_OF(fds);
    int status = program_start(&piped, &pid, error);
    close(ends[1]);
    if (status < 0)
        return status;
    status = read_output(reader, argv[0], timeout_ms, output, error);
    if (status < 0)
        kill(pid, SIGKILL);
    int exit_status = program_wait(pid);
    if (status < 0)
        return status;
    return exit_status < 0 ? fail_errno(error, "learn how '%s' ended", argv[0]) : exit_status;
}

static bool search(const char *folders, const char *name, const char *untrusted, char out[PATH_MAX])
{
    for (const char *at = folders; at && *(at += strspn(at, ":")); at += strcspn(at, ":")) {
        char real[PATH_MAX];
        if (*at != '/' || !text_print(out, PATH_MAX, "%.*s/%s", (int)strcspn(at, ":"), at, name))
            continue;
        path_clean(out);
        if (access(out, X_OK) == 0 && realpath(out, real) &&
            !(untrusted && (path_within(out, untrusted) || path_within(real, untrusted))))
            return true;
    }
    return false;
}

int program_find(const char *name, const char *untrusted, char out[PATH_MAX], cordon_error *error)
{
    if (search("/usr/bin:/bin:/usr/sbin:/sbin", name, NULL, out) || search(getenv("PATH"), name, untrusted, out))
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "%s is not installed", name);
}

int program_find_chosen(const char *name, const char *untrusted, char out[PATH_MAX], cordon_error *error)
{
    return search(getenv("PATH"), name, untrusted, out) ? 0 : program_find(name, untrusted, out, error);
}
