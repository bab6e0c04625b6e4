#include "providers/common/plain_process.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/cleaner/scratch.h"
#include "os/file.h"
#include "os/places.h"
#include "os/program.h"
#include "os/thread.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { THREAD_STACK_BYTES = 256 * 1024 };

static int start_guest(struct bare *bare, cordon_error *error)
{
    static const char *const no_variables[] = { NULL };
    char path[PATH_MAX];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "make a socket for the cleaner");
    bare->cleaner = ends[0];
    AUTO_CLOSE int cleaner_end = ends[1];
    const int fds[] = { -1, -1, -1, [GUEST_CHANNEL_FD] = bare->guest_channel, [SCRATCH_CLEANER_FD] = cleaner_end };
    const char *const argv[] = { path, "bare", bare->scratch, NULL };
    int status = place_program(GUEST_PROGRAM, path, error);
    return status < 0 ? status
                      : program_start(&(struct program){ .argv = argv,
                                                         .envp = no_variables,
                                                         .fds = fds,
                                                         .fd_count = COUNT_OF(fds),
                                                         .own_session = true },
                                      &bare->pid, error);
}

static int make_folder(const struct bare *bare, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    return path_join(path, bare->scratch, name) && mkdir(path, 0700) == 0
               ? 0
               : fail_errno(error, "make the private folder '%s'", path);
}

/* The guest comes before the folder, so that there is no moment at which nobody would remove it. */
static void *prepare(void *argument)
{
    static const char *const folders[] = { "tmp", "home" };
    struct bare *bare = argument;
    int status = scratch_folder_name(bare->scratch, &bare->failure);
    if (status == 0)
        status = start_guest(bare, &bare->failure);
    if (status == 0)
        status = bare->scratch_lock = scratch_folder_make(bare->scratch, &bare->failure);
    for (size_t i = 0; status >= 0 && i < COUNT_OF(folders); i++)
        status = make_folder(bare, folders[i], &bare->failure);
    return NULL;
}

void *bare_anticipate(const cordon_policy *policy)
{
    struct bare *bare = calloc(1, sizeof(*bare));
    int ends[2] = { -1, -1 };
    (void)policy;
    if (!bare)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        error_set_errno(&bare->failure, "make a channel");
    bare->cleaner = bare->scratch_lock = -1;
    bare->channel = ends[0];
    bare->guest_channel = ends[1];
    bare->joined =
        bare->failure.code || thread_start_beside(&bare->thread, THREAD_STACK_BYTES, prepare, bare, &bare->failure) < 0;
    return bare;
}

static void join(struct bare *bare)
{
    if (!bare->joined)
        pthread_join(bare->thread, NULL);
    bare->joined = true;
    close_fd(&bare->guest_channel);
}

const char *bare_grant(struct instance *instance, const char *name)
{
    struct bare *bare = instance->state;
    strings_add_format(&bare->paths, "%s/%s", bare->scratch, name);
    const char *path = bare->paths.failed ? NULL : bare->paths.items[bare->paths.count - 1];
    if (path) {
        setup_add_rule(&instance->guest.setup, path, PATH_LIST | PATH_READ | PATH_WRITE);
        strings_add(&instance->local.scratch_folders, path);
    }
    return instance->local.scratch_folders.failed ? NULL : path;
}

int bare_begin(struct instance *instance, cordon_error *error)
{
    return instance->state || (instance->state = bare_anticipate(instance->plan->policy)) ? 0 : fail_memory(error);
}

int bare_start(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    if (bare_begin(instance, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    struct bare *bare = instance->state;
    join(bare);
    if (bare->failure.code) {
        *error = bare->failure;
        return -error->code;
    }
    instance->guest.channel = take_fd(&bare->channel);
    instance->local.guest_pid = bare->pid;
    if (!plan->workspace_is_empty || !path_within(plan->cwd, plan->workspace))
        return 0;
    int status = make_folder(bare, "work", error);
    return status < 0 || (instance->guest.cwd = bare_grant(instance, "work")) ? status : fail_memory(error);
}

/* Once the guest has gone, the pid has been sent or never will be. */
static void dismiss_cleaner(struct bare *bare)
{
    struct cleaner cleaner = { .fd = bare->cleaner };
    if (bare->cleaner >= 0 && recv(bare->cleaner, &cleaner.pid, sizeof(cleaner.pid), MSG_DONTWAIT) > 0)
        cleaner_stop(&cleaner);
    else
        close_fd(&bare->cleaner);
}

/* The guest ends its descendants when its channel closes, so it is given the time to. */
void bare_destroy(struct instance *instance)
{
    struct bare *bare = instance->state;
    if (!bare)
        return;
    join(bare);
    close_fd(&bare->channel);
    if (bare->pid > 0)
        reap_or_kill(bare->pid);
    if (bare->scratch[0])
        remove_tree(AT_FDCWD, bare->scratch);
    dismiss_cleaner(bare);
    close_fd(&bare->scratch_lock);
    strings_free(&bare->paths);
    free(take_pointer(&instance->state));
}
