#include "os/program.h"

#include "base/scope.h"
#include "os/linux/apparmor.h"
#include "os/places.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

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
