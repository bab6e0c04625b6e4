#include "os/helper.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/places.h"
#include "os/process.h"
#include "os/program.h"

#include <sys/socket.h>

#define DETACH_FLAG "--detach"

int helper_program(const char *job, char out[PATH_MAX], cordon_error *error)
{
#define IS(name, function) || text_equal(job, name)
    if (false COMMAND_JOBS(IS))
        return place_command(out, error);
    if (false STATIC_JOBS(IS))
        return place_program(STATIC_HELPER_PROGRAM, out, error);
    return place_program(false TLS_JOBS(IS) ? TLS_HELPER_PROGRAM : DYNAMIC_HELPER_PROGRAM, out, error);
#undef IS
}

struct invocation {
    char path[PATH_MAX];
    struct strings argv;
    struct program program;
};

static void invocation_free(struct invocation *invocation)
{
    strings_free(&invocation->argv);
}

static int prepare(const struct helper *helper, struct invocation *invocation, cordon_error *error)
{
    static const char *const no_variables[] = { NULL };
    strings_add(&invocation->argv, helper->job);
    if (helper->detaches)
        strings_add(&invocation->argv, DETACH_FLAG);
    for (const char *const *word = helper->arguments; word && *word; word++)
        strings_add(&invocation->argv, *word);
    invocation->program = (struct program){ .path = invocation->path,
                                            .argv = (const char *const *)invocation->argv.items,
                                            .envp = helper->clears_environment ? no_variables : NULL,
                                            .fds = helper->fds,
                                            .fd_count = helper->fd_count,
                                            .own_session = true };
    return invocation->argv.failed ? fail_memory(error) : helper_program(helper->job, invocation->path, error);
}

int helper_start(const struct helper *helper, pid_t *pid, cordon_error *error)
{
    AUTO(invocation_free) struct invocation invocation = { .argv = { 0 } };
    pid_t started;
    int status = prepare(helper, &invocation, error);
    if (status < 0 || (status = program_start(&invocation.program, &started, error)) < 0)
        return status;
    if (pid)
        *pid = started;
    else if (program_wait(started) > 0)
        return fail(error, CORDON_ERROR_SYSTEM, "cannot start %s", helper->job);
    return 0;
}

int helper_connect(const struct helper *helper, int type, pid_t *pid, cordon_error *error)
{
    int ends[2];
    if (helper->fd_count > HELPER_MAX_FDS)
        return fail(error, CORDON_ERROR_LIMIT, "%s would need over %d descriptors", helper->job, HELPER_MAX_FDS);
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for %s", helper->job);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    int fds[HELPER_MAX_FDS];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = i < helper->fd_count ? helper->fds[i] : -1;
    fds[HELPER_SOCKET_FD] = theirs;
    struct helper connected = *helper;
    connected.fds = fds;
    connected.fd_count = helper->fd_count > HELPER_SOCKET_FD ? helper->fd_count : HELPER_SOCKET_FD + 1;
    int status = helper_start(&connected, pid, error);
    return status < 0 ? status : take_fd(&ours);
}

int helper_run(const struct helper *helper, uint64_t timeout_ms, struct buffer *output, cordon_error *error)
{
    AUTO(invocation_free) struct invocation invocation = { .argv = { 0 } };
    int status = prepare(helper, &invocation, error);
    invocation.program.own_session = false; /* Ctrl-C is for it too */
    return status < 0 ? status : program_run(&invocation.program, timeout_ms, output, error);
}

int helper_exec(const struct helper *helper, cordon_error *error)
{
    AUTO(invocation_free) struct invocation invocation = { .argv = { 0 } };
    int status = prepare(helper, &invocation, error);
    if (status < 0)
        return status;
    execv(invocation.path, invocation.argv.items);
    return fail_errno(error, "run '%s'", invocation.path);
}

_Noreturn static void run_job(const struct helper_job *job, int argc, char **argv)
{
    process_set_name(job->name);
    if (argc > 1 && text_equal(argv[1], DETACH_FLAG)) {
        pid_t child = fork();
        if (child != 0)
            _exit(child < 0);
        argv[1] = argv[0];
        argv++;
        argc--;
    }
    exit(job->main(argc, argv));
}

void helper_dispatch(const struct helper_job *jobs, size_t count, int argc, char **argv)
{
    for (size_t i = 0; argc > 0 && i < count; i++)
        if (text_ends_with(argv[0], jobs[i].name))
            run_job(&jobs[i], argc, argv);
}
