#include "providers/common/plain_process.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/cleaner.h"
#include "os/file.h"
#include "os/places.h"
#include "os/program.h"
#include "os/thread.h"
#include "providers/common/host_kernel.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { THREAD_STACK_BYTES = 256 * 1024 };

static int start_guest(struct plain_process *process, cordon_error *error)
{
    static const char *const no_variables[] = { NULL };
    char path[PATH_MAX];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the cleaner");
    process->cleaner = ends[0];
    AUTO_CLOSE int cleaner_end = ends[1];
    const int fds[] = { -1, -1, -1, [GUEST_CHANNEL_FD] = process->guest_channel, [GUEST_CLEANER_FD] = cleaner_end };
    const char *const argv[] = { path, "plain", process->scratch, NULL };
    int status = place_program(GUEST_PROGRAM, path, error);
    return status < 0 ? status
                      : program_start(&(struct program){ .argv = argv,
                                                         .envp = no_variables,
                                                         .fds = fds,
                                                         .fd_count = COUNT_OF(fds),
                                                         .own_session = true },
                                      &process->pid, error);
}

static int make_folder(const struct plain_process *process, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    return path_join(path, process->scratch, name) && mkdir(path, 0700) == 0
               ? 0
               : fail_errno(error, "make the private folder '%s'", path);
}

/* The guest comes before the folder, so that there is no moment at which nobody would remove it. */
static void *prepare(void *argument)
{
    static const char *const folders[] = { "tmp", "home" };
    struct plain_process *process = argument;
    int status = scratch_folder_name(process->scratch, &process->failure);
    if (status == 0)
        status = start_guest(process, &process->failure);
    if (status == 0)
        status = process->scratch_lock = scratch_folder_make(process->scratch, &process->failure);
    for (size_t i = 0; status >= 0 && i < COUNT_OF(folders); i++)
        status = make_folder(process, folders[i], &process->failure);
    return NULL;
}

void *plain_process_prestart(const cordon_policy *policy)
{
    struct plain_process *process = calloc(1, sizeof(*process));
    int ends[2] = { -1, -1 };
    (void)policy;
    if (!process)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        error_set_errno(&process->failure, "make a channel");
    process->cleaner = process->scratch_lock = -1;
    process->channel = ends[0];
    process->guest_channel = ends[1];
    process->joined = process->failure.code || thread_start_beside(&process->thread, THREAD_STACK_BYTES, prepare,
                                                                   process, &process->failure) < 0;
    return process;
}

static void join(struct plain_process *process)
{
    if (!process->joined)
        pthread_join(process->thread, NULL);
    process->joined = true;
    close_fd(&process->guest_channel);
}

const char *plain_process_grant(struct instance *instance, const char *name)
{
    struct plain_process *process = instance->state;
    strings_add_format(&process->paths, "%s/%s", process->scratch, name);
    const char *path = process->paths.failed ? NULL : process->paths.items[process->paths.count - 1];
    if (path) {
        setup_add_rule(&instance->guest.setup, path, PATH_LIST | PATH_READ | PATH_WRITE);
        strings_add(&instance->local.scratch_folders, path);
    }
    return instance->local.scratch_folders.failed ? NULL : path;
}

int plain_process_begin(struct instance *instance, cordon_error *error)
{
    return instance->state || (instance->state = plain_process_prestart(instance->plan->policy)) ? 0
                                                                                                 : fail_memory(error);
}

int plain_process_start(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    if (plain_process_begin(instance, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    struct plain_process *process = instance->state;
    join(process);
    if (process->failure.code) {
        *error = process->failure;
        return -error->code;
    }
    instance->guest.channel = take_fd(&process->channel);
    instance->local.guest_pid = process->pid;
    if (!plan->workspace_is_empty || !path_within(plan->cwd, plan->workspace))
        return 0;
    int status = make_folder(process, "work", error);
    return status < 0 || (instance->guest.cwd = plain_process_grant(instance, "work")) ? status : fail_memory(error);
}

/* The guest ends its descendants when its channel closes, so it is given the time to. */
void plain_process_destroy(struct instance *instance)
{
    struct plain_process *process = instance->state;
    if (!process)
        return;
    join(process);
    close_fd(&process->channel);
    if (process->pid > 0)
        host_kernel_reap(process->pid);
    if (process->scratch[0])
        remove_tree(AT_FDCWD, process->scratch);
    cleaner_stop_forked(&process->cleaner);
    close_fd(&process->scratch_lock);
    strings_free(&process->paths);
    free(take_pointer(&instance->state));
}
