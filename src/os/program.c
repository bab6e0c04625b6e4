#include "os/program.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/apparmor.h"
#include "os/places.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

enum { OUTPUT_MAX_BYTES = 1 << 20 };

/* Sources are first copied above every number in play, so that no move overwrites a later one's source. */
static int arrange_fds(const struct program *program, posix_spawn_file_actions_t *actions)
{
    int count = program->fd_count < 3 ? 3 : (int)program->fd_count;
    int spare = count;
    int cause = 0;
    for (size_t i = 0; i < program->fd_count; i++)
        if (program->fds[i] >= spare)
            spare = program->fds[i] + 1;
    for (int i = 0; !cause && i < (int)program->fd_count; i++)
        if (program->fds[i] >= 0)
            cause = posix_spawn_file_actions_adddup2(actions, program->fds[i], spare + i);
    for (int i = 0; !cause && i < count; i++)
        cause = i < (int)program->fd_count && program->fds[i] >= 0
                    ? posix_spawn_file_actions_adddup2(actions, spare + i, i)
                    : posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
    return cause ? cause : posix_spawn_file_actions_addclosefrom_np(actions, count);
}

static const char *path_of(const struct program *program)
{
    return program->path ? program->path : program->argv[0];
}

static int spawn(const struct program *program, const posix_spawn_file_actions_t *actions, pid_t *pid)
{
    posix_spawnattr_t attributes;
    sigset_t signals;
    int cause = posix_spawnattr_init(&attributes);
    if (cause)
        return cause;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (program->own_session ? POSIX_SPAWN_SETSID : 0)));
    cause = posix_spawn(pid, path_of(program), actions, &attributes, (char *const *)program->argv,
                        program->envp ? (char *const *)program->envp : environ);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static int start(const struct program *program, pid_t *pid, cordon_error *error)
{
    if (program->fd_count > PROGRAM_MAX_FDS)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' would need over %d descriptors", program->argv[0],
                    PROGRAM_MAX_FDS);
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return fail_memory(error);
    int cause = arrange_fds(program, &actions);
    if (!cause)
        cause = spawn(program, &actions, pid);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause ? fail_errno(error, "start '%s'", path_of(program)) : 0;
}

int program_start(const struct program *program, pid_t *pid, cordon_error *error)
{
    if (!apparmor_in_own_profile())
        return start(program, pid, error);
    char path[PATH_MAX];
    int status = place_program(STATIC_HELPER_PROGRAM, path, error);
    if (status < 0)
        return status;
    if (access(path_of(program), X_OK) < 0)
        return fail_errno(error, "start '%s'", path_of(program));
    AUTO(strings_free) struct strings argv = { 0 };
    strings_add(&argv, APPARMOR_EXIT_JOB);
    strings_add(&argv, path_of(program));
    for (const char *const *word = program->argv; *word; word++)
        strings_add(&argv, *word);
    struct program wrapped = *program;
    wrapped.path = path;
    wrapped.argv = (const char *const *)argv.items;
    return argv.failed ? fail_memory(error) : start(&wrapped, pid, error);
}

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
