/* The native provider: namespaces made by Cordon itself, with no daemon, helper or privilege.
 *
 * The guest is their first process from the start (see init_process.h), so that everything ends with it, and it ends
 * with its channel. It does nothing until the keeper sends its set-up. Meanwhile a short-lived builder joins its user
 * and mount namespaces, where it has every capability, and puts the new root beneath it. The guest then adds Landlock
 * and seccomp. */
#include "base/scope.h"
#include "base/text.h"
#include "os/cpu_pin.h"
#include "os/file.h"
#include "os/fork_guard.h"
#include "os/linux/privileges.h"
#include "os/socket.h"
#include "providers/common/host_kernel.h"
#include "providers/common/view_entry.h"
#include "providers/native/cache_mounts.h"
#include "providers/native/device_copies.h"
#include "providers/native/host_identity.h"
#include "providers/native/init_process.h"
#include "providers/native/nested.h"
#include "providers/native/private_root.h"
#include "providers/native/snapshots.h"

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

struct builder {
    struct init_process *init;
    struct host_identity identity;
    struct tmpfs tmpfs;
    struct root_mounts root;
    struct cache_overlays caches;
    size_t steps_done;
    int cause;
};

static int join_guest(struct builder *builder)
{
    if (setns(builder->init->pidfd, CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return -1;
    umask(0);
    const struct host_identity *identity = &builder->identity;
    return identity->uses_spare_id ? become_user(identity->inner_uid, identity->inner_gid) : 0;
}

static int detach_mounts(struct builder *builder)
{
    (void)builder;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

static int open_sources(struct builder *builder)
{
    return root_mounts_open_sources(&builder->root);
}

static int mount_tmpfs(struct builder *builder)
{
    return tmpfs_mount(&builder->tmpfs) < 0 ? -1 : layer_mounts_attach(&builder->root.layers, &builder->tmpfs);
}

static int mount_caches(struct builder *builder)
{
    return cache_mounts_open(&builder->caches) < 0 ? -1 : cache_mounts_make(&builder->caches, &builder->root);
}

static int assemble_root(struct builder *builder)
{
    return root_mounts_assemble(&builder->root);
}

static int enter_root(struct builder *builder)
{
    return root_mounts_enter(&builder->root);
}

/* The builder shares the caller's memory and descriptors: no allocation, locks or stdio. */
static const struct {
    const char *action;
    int (*run)(struct builder *builder);
} steps[] = {
    { "join the sandbox's namespaces", join_guest },
    { "detach from the host's mounts", detach_mounts }, /* before any mount is made */
    { "open", open_sources },
    { "mount", mount_tmpfs },
    { "mount", mount_caches },
    { "mount", assemble_root },       /* before the old root goes: /proc can be mounted only while one is in sight */
    { "enter the root", enter_root }, /* which moves the guest there too */
};

static int run_builder(void *argument)
{
    struct builder *builder = argument;
    while (builder->steps_done < COUNT_OF(steps) && steps[builder->steps_done].run(builder) == 0)
        builder->steps_done++;
    builder->cause = errno;
    return 0;
}

static int fail_for_caches(struct instance *instance, int cause, cordon_error *error)
{
    instance->local.caches_failed = true;
    if (cause == EOPNOTSUPP && !instance->local.cache_layers)
        return fail(error, CORDON_ERROR_REFUSED, "an overlay in memory takes Linux 6.6: add --keep-home NAME");
    return fail(error, CORDON_ERROR_REFUSED, "cannot lay an overlay on the caches (%s): leave out --caches",
                strerror(cause));
}

static int explain_failure(const struct builder *builder, const char *action, struct instance *instance,
                           cordon_error *error)
{
    const struct view *view = builder->root.view;
    const struct entry *entry = builder->root.current < view->count ? &view->entries[builder->root.current] : NULL;
    if (steps[builder->steps_done].run == mount_caches)
        return fail_for_caches(instance, builder->cause, error);
    if (entry && steps[builder->steps_done].run == assemble_root &&
        snapshot_has_layers_at(instance->plan->restored, entry->path))
        return fail(
            error, CORDON_ERROR_REFUSED,
            "cannot lay an overlay on the snapshot's files for '%s' (%s): the state folder has to be on a local "
            "file system such as ext4, XFS or Btrfs",
            entry->path, strerror(builder->cause));
    instance->local.overlay_failed = entry && entry->overlay && steps[builder->steps_done].run == assemble_root;
    if (instance->local.overlay_failed)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot stage with an overlay: %s; use --stage-method copy",
                    strerror(builder->cause));
    if (builder->identity.root && steps[builder->steps_done].run == assemble_root && (!entry || entry->copy_on_write))
        return private_root_fail(entry ? entry->path : "/", builder->cause, error);
    if (!entry || builder->cause == ENOSYS || (builder->cause == EPERM && entry->kind != ENTRY_PROC))
        return init_process_fail(action, builder->cause, error);
    if (builder->cause == EPERM)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "cannot mount a private /proc, because parts of the host's are masked: start the container with "
                    "--security-opt systempaths=unconfined");
    if (builder->cause == ESTALE)
        return fail(error, CORDON_ERROR_CONFLICT, "'%s' was replaced while the sandbox was being made", entry->source);
    errno = builder->cause;
    return fail_errno(error, "%s '%s'", action, entry->path);
}

static pid_t clone_builder(struct builder *builder, char *stack)
{
    /* A change of user makes the memory that the builder shares undumpable, which the caller must not be left with. */
    static pthread_mutex_t dumpable_lock = PTHREAD_MUTEX_INITIALIZER;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool changes_user = builder->identity.uses_spare_id || builder->identity.root;
    if (changes_user) {
        fork_guard_enter();
        pthread_mutex_lock(&dumpable_lock);
    }
    int dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0);
    struct cpu_pin pin;
    cpu_pin_set(&pin, 0);
    pid_t pid = clone(run_builder, stack + BUILDER_STACK_BYTES, CLONE_VM | CLONE_VFORK | CLONE_FILES, builder);
    cpu_pin_release(&pin);
    if (pid < 0)
        builder->cause = errno;
    if (changes_user) {
        prctl(PR_SET_DUMPABLE, dumpable, 0, 0, 0);
        pthread_mutex_unlock(&dumpable_lock);
        fork_guard_leave();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static int build_root(struct builder *builder, struct instance *instance, cordon_error *error)
{
    AUTO_FREE char *stack = malloc(BUILDER_STACK_BYTES);
    if (!stack)
        return fail_memory(error);
    builder->root.current = builder->root.view->count;
    builder->root.proc_context = builder->init->proc_context;
    builder->root.tmpfs = &builder->tmpfs;
    builder->root.nested = builder->init->nested;
    pid_t pid = clone_builder(builder, stack);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, __WALL));
    if (builder->steps_done == COUNT_OF(steps))
        return 0;
    /* Where the guest's own start has failed, that is the cause. */
    int status = init_process_wait_for_exec(builder->init, error);
    return status < 0 ? status : explain_failure(builder, steps[builder->steps_done].action, instance, error);
}

static void builder_free(struct builder *builder)
{
    root_mounts_close(&builder->root);
    cache_overlays_free(&builder->caches);
    close_fd(&builder->tmpfs.fd);
}

/* Root does not give up its spare id for their sake. */
static int prepare_caches(struct builder *builder, struct instance *instance, cordon_error *error)
{
    int status = cache_overlays_prepare(&builder->caches, instance, error);
    instance->local.caches_failed = status < 0;
    if (status < 0 || !builder->identity.uses_spare_id || !builder->caches.lower_count)
        return status;
    if (cache_mounts_open(&builder->caches) < 0 ||
        host_identity_map_caches(&builder->identity, builder->init->pid, &builder->caches) < 0)
        return fail_for_caches(instance, errno, error);
    return 0;
}

/* Sets `*again` if all would be well without a spare id for root. */
static int launch(struct instance *instance, bool allow_spare_id, bool *again, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    AUTO(builder_free) struct builder builder = { .init = instance->state, .caches.layers_tree = -1 };
    tmpfs_prepare(&builder.tmpfs, instance->local.ceilings.disk_bytes);
    host_identity_choose(plan, allow_spare_id, &builder.identity);
    if (root_mounts_prepare(&builder.root, &plan->view, builder.identity.host_uid == 0) < 0)
        return fail_memory(error);
    if (plan->root.copy && (builder.init->root_copy = private_root_lock_copy(plan->root.copy, error)) < 0)
        return take_fd(&builder.init->root_copy);
    builder.root.private_root = (struct private_root_mounts){ plan->root.is_on ? plan : NULL, &builder.tmpfs,
                                                              builder.init->root_copy, -1, &builder.root.layers };
    builder.root.layers.snapshot = plan->restored;
    builder.root.boot_id = plan->policy->nested ? NULL : plan->boot_id; /* a covered file forbids a new /proc */
    device_copies_make(&builder.identity, &builder.root);
    if (builder.identity.uses_spare_id && root_mounts_open_sources(&builder.root) < 0) {
        builder.cause = errno;
        *again = errno == EPERM;
        return explain_failure(&builder, "open", instance, error);
    }
    int status = init_process_wait_for_namespaces(builder.init, error);
    /* Until its exec the guest is as closed in /proc as a caller that is not dumpable. */
    if (status < 0 || ((plan->root.is_on || prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) != 1) &&
                       (status = init_process_wait_for_exec(builder.init, error)) < 0))
        return status;
    if ((status = host_identity_map(&builder.identity, builder.init->pid, &builder.root, error)) < 0) {
        *again = builder.identity.uses_spare_id;
        return status;
    }
    if ((status = prepare_caches(&builder, instance, error)) < 0 ||
        (status = build_root(&builder, instance, error)) < 0 ||
        (status = init_process_wait_for_exec(builder.init, error)) < 0)
        return status;
    close_fd(&builder.init->proc_context);
    if (!plan->one_shot)
        builder.init->tmpfs = take_fd(&builder.tmpfs.fd);
    instance->guest.channel = take_fd(&builder.init->channel);
    instance->local.guest_pid = builder.init->pid;
    instance->local.host_uid = builder.identity.host_uid;
    instance->local.host_gid = builder.identity.host_gid;
    instance->guest.setup.change_user = builder.identity.uses_spare_id;
    instance->guest.setup.uid = builder.identity.inner_uid;
    instance->guest.setup.gid = builder.identity.inner_gid;
    return 0;
}

static void *native_prestart(const cordon_policy *policy)
{
    /* Only the plan can tell whether there will be a private root. */
    if (policy && (policy->private_root || policy->best_effort_root))
        return NULL;
    return init_process_start(!policy || policy->net != NET_FULL, policy && policy->nested, false, NULL);
}

static int native_set_boot_id(struct instance *instance, const char *line, cordon_error *error)
{
    const struct init_process *init = instance->state;
    AUTO_CLOSE int file = openat(init->tmpfs, BOOT_ID_FILE, O_WRONLY | O_CLOEXEC);
    if (file < 0 ? errno != ENOENT : write_all(file, line, strlen(line)) < 0)
        return fail_errno(error, "change the sandbox's boot id");
    return 0;
}

static void native_kill(struct instance *instance)
{
    struct init_process *init = instance->state;
    char path[32];
    if (!init)
        return;
    text_print(path, sizeof(path), "/proc/%d/ns/mnt", instance->local.guest_pid);
    if (init->mounts < 0)
        init->mounts = open(path, O_RDONLY | O_CLOEXEC);
    init_process_kill(init);
}

/* Whoever lets go of a mount namespace last has to wait while it is taken apart, which is a tenth of a short run. So it
 * is put in flight on a socket together with that socket, which only the kernel's garbage collector can free. Closing
 * the other end wakes the collector: since Linux 6.8 on a thread of its own. */
static void native_destroy(struct instance *instance)
{
    struct init_process *init = take_pointer(&instance->state);
    int ends[2] = { -1, -1 };
    if (init && init->mounts >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        socket_send(ends[0], "", 1, (const int[]){ init->mounts, ends[1] }, 2);
    init_process_destroy(init);
    close_fd(&ends[1]);
    close_fd(&ends[0]);
}

static int native_start(struct instance *instance, cordon_error *error)
{
    const cordon_policy *policy = instance->plan->policy;
    int status = 0;
    for (bool again = true, first = true; again; first = false) {
        if (!first)
            native_destroy(instance);
        if (!instance->state && !(instance->state = init_process_start(policy->net != NET_FULL, policy->nested,
                                                                       instance->plan->root.is_on, error)))
            return -error->code;
        again = false;
        status = launch(instance, first, &again, error);
        again &= !instance->plan->root.is_on;
    }
    if (status < 0)
        return status;
    if (instance->local.host_uid == 0)
        offer_withdraw(&instance->offer, CAN(ROOT_ONLY_FILES) | CAN(NESTED_SANDBOXES),
                       "the caller is root, and cannot have a spare uid with id-mapped mounts here: run as an ordinary "
                       "user, or keep the workspace on ext4, XFS or Btrfs");
    host_kernel_set_walls(instance, instance->local.host_uid == 0);
    instance->guest.walls |= WALL_CGROUP_NAMESPACE;
    instance->local.shares_one_tmpfs = true;
    private_root_set_walls(instance);
    return 0;
}

static bool writes_host_files(const struct view *view)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_BIND && !entry->cache && !entry->copy_on_write &&
            (view_entry_rights(entry) & PATH_WRITE))
            return true;
    return false;
}

static int native_probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    (void)error;
    host_kernel_offer(offer, plan);
    offer->capabilities |= CAN(LIMIT_DISK) | CAN(KEPT_HOME) | CAN(CACHES);
    if (plan->policy->keep_home)
        offer_withdraw(offer, CAN(LIMIT_DISK), "a kept home has no quota: leave out --disk or --keep-home");
    if (writes_host_files(&plan->view))
        offer_withdraw(offer, CAN(LIMIT_DISK),
                       "a folder of the host's has no quota: use --empty-workspace with no --write, or --tier vm");
    nested_offer(offer, plan);
    native_snapshots_offer(offer);
    private_root_offer(offer, plan);
    return 0;
}

static const struct local_ops local_ops = { .prestart = native_prestart,
                                            .kill = native_kill,
                                            .set_boot_id = native_set_boot_id,
                                            .leaves_network_unconfigured = true,
                                            .mounts_overlays = true };

const struct provider provider_native = {
    .name = "native",
    .tier = TIER_PROCESS,
    .probe = native_probe,
    .start = native_start,
    .destroy = native_destroy,
    .local = &local_ops,
    .snapshots = &native_snapshot_ops,
};
