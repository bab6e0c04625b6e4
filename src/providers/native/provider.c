/* The native provider: namespaces made by Cordon itself, with no daemon, helper or privilege.
 *
 * The guest is their first process from the start (see hull.h), so that everything ends with it, and it ends with its
 * channel. It does nothing until the keeper sends its set-up. Meanwhile a short-lived builder joins its user and mount
 * namespaces, where it has every capability, and puts the new root beneath it. The guest then adds Landlock and
 * seccomp. */
#include "base/scope.h"
#include "base/text.h"
#include "os/linux/privileges.h"
#include "providers/common/host_kernel.h"
#include "providers/native/device_copies.h"
#include "providers/native/host_identity.h"
#include "providers/native/init_process.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Below the size from which malloc maps and unmaps. */
enum { BUILDER_STACK_BYTES = 120 * 1024 };

struct build {
    const struct plan *plan;
    struct hull *hull;
    struct identity identity;
    struct tmpfs tmpfs;
    struct root root;
    size_t steps_done;
    int cause;
};

static int join_guest(struct build *build)
{
    if (setns(build->hull->pidfd, CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return -1;
    umask(0);
    return build->identity.stand_in ? become_user(build->plan->uid, build->plan->gid) : 0;
}

static int detach_mounts(struct build *build)
{
    (void)build;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

static int open_sources(struct build *build)
{
    return root_open_sources(&build->root);
}

static int mount_tmpfs(struct build *build)
{
    return tmpfs_mount(&build->tmpfs);
}

static int assemble_root(struct build *build)
{
    return root_assemble(&build->root);
}

static int enter_root(struct build *build)
{
    return root_enter(&build->root);
}

/* The builder shares the caller's memory and descriptors: no allocation, locks or stdio. */
static const struct {
    const char *action;
    int (*run)(struct build *build);
} steps[] = {
    { "join the guest", join_guest }, { "detach from the host's mounts", detach_mounts }, /* before any mount is made */
    { "open", open_sources },         { "mount", mount_tmpfs },
    { "mount", assemble_root },       /* before the old root goes: /proc can be mounted only while one is in sight */
    { "enter the root", enter_root }, /* which moves the guest there too */
};

static int run_builder(void *argument)
{
    struct build *build = argument;
    while (build->steps_done < COUNT_OF(steps) && steps[build->steps_done].run(build) == 0)
        build->steps_done++;
    build->cause = errno;
    return 0;
}

static int explain_failure(const struct build *build, const char *action, struct instance *instance,
                           cordon_error *error)
{
    const struct view *view = build->root.view;
    const struct entry *entry = build->root.current < view->count ? &view->entries[build->root.current] : NULL;
    instance->local.overlay_failed = entry && entry->overlay && steps[build->steps_done].run == assemble_root;
    if (instance->local.overlay_failed)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot stage with an overlay: %s; use --stage-method copy",
                    strerror(build->cause));
    if (!entry || build->cause == ENOSYS || (build->cause == EPERM && entry->kind != ENTRY_PROC))
        return fail_in_namespace(action, build->cause, error);
    if (build->cause == EPERM)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "cannot mount a private /proc, because parts of the host's are masked: start the container with "
                    "--security-opt systempaths=unconfined");
    if (build->cause == ESTALE)
        return fail(error, CORDON_ERROR_CONFLICT, "'%s' was replaced while the sandbox was being made", entry->source);
    errno = build->cause;
    return fail_errno(error, "%s '%s'", action, entry->path);
}

static pid_t clone_builder(struct build *build, char *stack)
{
    /* A change of user makes the memory that the builder shares undumpable, which the caller must not be left with. */
    static pthread_mutex_t dumpable_lock = PTHREAD_MUTEX_INITIALIZER;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (build->identity.stand_in)
        pthread_mutex_lock(&dumpable_lock);
    int dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0);
    pid_t pid = clone(run_builder, stack + BUILDER_STACK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_FILES, build);
    if (pid < 0)
        build->cause = errno;
    if (build->identity.stand_in) {
        prctl(PR_SET_DUMPABLE, dumpable, 0, 0, 0);
        pthread_mutex_unlock(&dumpable_lock);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static int build_root(struct build *build, struct instance *instance, cordon_error *error)
{
    AUTO_FREE char *stack = malloc(BUILDER_STACK_BYTES);
    if (!stack)
        return fail_memory(error);
    build->root.current = build->root.view->count;
    build->root.proc_context = build->hull->proc_context;
    build->root.tmpfs = &build->tmpfs;
    pid_t pid = clone_builder(build, stack);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
    if (build->steps_done == COUNT_OF(steps))
        return 0;
    /* Where the guest's own start has failed, that is the cause. */
    int status = hull_finish(build->hull, error);
    return status < 0 ? status : explain_failure(build, steps[build->steps_done].action, instance, error);
}

static void build_free(struct build *build)
{
    root_close(&build->root);
    close_fd(&build->tmpfs.fd);
}

/* Sets `*again` if all would be well without root's stand-in. */
static int launch(struct instance *instance, bool allow_stand_in, bool *again, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    AUTO(build_free) struct build build = { .plan = plan, .hull = instance->state };
    tmpfs_prepare(&build.tmpfs, instance->local.ceilings.disk_bytes);
    identity_choose(plan, allow_stand_in, &build.identity);
    if (root_prepare(&build.root, &plan->view, build.identity.host_uid == 0) < 0)
        return fail_memory(error);
    copy_closed_devices(&build.identity, &build.root);
    if (build.identity.stand_in && root_open_sources(&build.root) < 0) {
        build.cause = errno;
        *again = errno == EPERM;
        return explain_failure(&build, "open", instance, error);
    }
    int status = hull_await(build.hull, error);
    /* Until its exec the guest is as closed in /proc as a caller that is not dumpable. */
    if (status < 0 || (prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 1 && (status = hull_finish(build.hull, error)) < 0))
        return status;
    if ((status = identity_map(&build.identity, build.hull->pid, &build.root, error)) < 0) {
        *again = build.identity.stand_in;
        return status;
    }
    if ((status = build_root(&build, instance, error)) < 0 || (status = hull_finish(build.hull, error)) < 0)
        return status;
    close_fd(&build.hull->proc_context);
    instance->guest.channel = take_fd(&build.hull->channel);
    instance->local.guest_pid = build.hull->pid;
    instance->local.host_uid = build.identity.host_uid;
    instance->guest.setup.change_user = build.identity.stand_in;
    instance->guest.setup.uid = plan->uid;
    instance->guest.setup.gid = plan->gid;
    return 0;
}

static void *native_anticipate(const cordon_policy *policy)
{
    return hull_begin(!policy || policy->net != NET_FULL, NULL);
}

static void native_end_quickly(struct instance *instance)
{
    struct hull *hull = instance->state;
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/ns/mnt", instance->local.guest_pid);
    if (hull->mounts < 0)
        hull->mounts = open(path, O_RDONLY | O_CLOEXEC);
    hull_kill(hull);
}

/* Whoever lets go of a mount namespace last has to wait while it is taken apart, which is a tenth of a short run. So it
 * is put in flight on a socket together with that socket, which only the kernel's garbage collector can free. Closing
 * the other end wakes the collector: since Linux 6.8 on a thread of its own. */
static void native_destroy(struct instance *instance)
{
    struct hull *hull = take_pointer(&instance->state);
    int ends[2] = { -1, -1 };
    if (hull && hull->mounts >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        socket_send(ends[0], "", 1, (const int[]){ hull->mounts, ends[1] }, 2);
    hull_destroy(hull);
    close_fd(&ends[1]);
    close_fd(&ends[0]);
}

static int native_start(struct instance *instance, cordon_error *error)
{
    int status = 0;
    for (bool again = true, first = true; again; first = false) {
        if (!first)
            native_destroy(instance);
        if (!instance->state && !(instance->state = hull_begin(instance->plan->policy->net != NET_FULL, error)))
            return -error->code;
        again = false;
        status = launch(instance, first, &again, error);
    }
    if (status < 0)
        return status;
    if (instance->local.host_uid == 0)
        offer_withdraw(&instance->offer, CAN(ROOT_ONLY_FILES),
                       "the caller is root, and cannot have a spare uid with id-mapped mounts here: run as an ordinary "
                       "user, or keep the workspace on ext4, XFS or Btrfs");
    setup_for_namespaces(instance, instance->local.host_uid == 0);
    instance->guest.walls |= WALL_CGROUP_NAMESPACE;
    instance->local.shares_one_tmpfs = true;
    return 0;
}

static bool writes_host_files(const struct view *view)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_BIND && (entry_rights(entry) & PATH_WRITE))
            return true;
    return false;
}

static int native_probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    (void)error;
    offer_namespaces(offer, plan);
    offer->capabilities |= CAN(LIMIT_DISK);
    if (writes_host_files(&plan->view))
        offer_withdraw(offer, CAN(LIMIT_DISK),
                       "a folder of the host's has no quota: use --empty-workspace with no --write, or --tier vm");
    return 0;
}

static const struct local_ops local_ops = {
    .prestart = native_anticipate, .kill = native_end_quickly, .leaves_network_bare = true, .mounts_overlays = true
};

const struct provider provider_native = {
    .name = "native",
    .tier = TIER_PROCESS,
    .probe = native_probe,
    .start = native_start,
    .destroy = native_destroy,
    .local = &local_ops,
};
