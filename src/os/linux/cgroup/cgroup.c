/* os/resource_group.h through cgroup v1, v2 or a mix, always beneath the caller's own cgroup or in a transient systemd
 * scope. */
#include "os/resource_group.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/cgroup/controls.h"
#include "os/linux/cgroup/hierarchy.h"
#include "os/linux/cgroup/subtree.h"
#include "os/linux/cgroup/unified.h"

#include "os/cleaner.h"
#include "os/linux/cgroup/legacy.h"
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { ALL_FEATURES = RESOURCE_MEMORY | RESOURCE_CPUS | RESOURCE_PIDS | RESOURCE_CPU_TIME | RESOURCE_KILL };
enum { CREATE_ATTEMPTS = 8, REMOVE_WAIT_MS = 5000 };

struct resource_group {
    struct branch branches[RESOURCE_GROUP_MAX_JOIN_FDS];
    size_t branch_count;
    unsigned features;
    bool in_scope;
    bool foreign;
    const char *gap;
    uint64_t children_made;
};

static const char gap_unwritable[] = "no cgroup can be made beneath this process's own: run Cordon as root or in a "
                                     "delegated cgroup, and in a container make /sys/fs/cgroup writable";
static const char gap_swap[] = "the kernel does not count swap, so it cannot limit memory: boot with swapaccount=1";
static const char gap_not_cheap[] = "joining a cgroup v2 takes milliseconds, so one is made only for a stated limit";

unsigned resource_group_probe(const char **gap)
{
    struct membership own;
    membership_read(0, &own);
    unsigned features = 0;
    const char *cause = NULL;
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++) {
        char folder[PATH_MAX];
        unsigned found = legacy_find_parent(&own, &legacy_controllers[i], folder);
        if ((found & RESOURCE_MEMORY) && !legacy_covers_swap(folder)) {
            found &= ~RESOURCE_MEMORY;
            cause = gap_swap;
        }
        features |= found;
    }
    unsigned rest = ALL_FEATURES & ~features & ~legacy_bound_features(&own);
    const char *unified_cause = NULL;
    unsigned found = rest ? unified_probe(&own, rest, &unified_cause) : 0;
    if (!cause && found != rest)
        cause = unified_cause;
    features |= found;
    if (gap)
        *gap = features == ALL_FEATURES ? NULL : cause ? cause : gap_unwritable;
    return features;
}

/* The lock tells other keepers' cleaners that the cgroup is in use. In the instant before it is taken, one of them may
 * clear away the still empty folder: that is ENOENT or EWOULDBLOCK. */
static int make_locked_folder(const char *path)
{
    if (mkdir(path, 0755) < 0)
        return -1;
    AUTO_CLOSE int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || flock(dir, LOCK_EX | LOCK_NB) < 0 || access(path, F_OK) < 0)
        return -1;
    return take_fd(&dir);
}

static void keep_branch(struct resource_group *group, struct branch branch)
{
    if ((branch.features & RESOURCE_MEMORY) && !controls_cover_swap(branch.dir, branch.unified)) {
        branch.features &= ~RESOURCE_MEMORY;
        group->gap = gap_swap;
    }
    group->branches[group->branch_count++] = branch;
    group->features |= branch.features;
}

/* Being forbidden is a lack of cgroups, and no failure. */
static int add_branch(struct resource_group *group, const struct resource_group_request *request, const char *folder,
                      struct branch branch, cordon_error *error)
{
    for (unsigned attempt = 1;; attempt++) {
        char digits[SUBTREE_DIGITS + 1];
        int status = text_random(digits, sizeof(digits), error);
        if (status < 0)
            return status;
        AUTO_FREE char *path = text_format("%s/" SUBTREE_PREFIX "%s", folder, digits);
        status = path ? cleaner_register(request->cleaner, LEFTOVER_RESOURCE_GROUP, path, error) : fail_memory(error);
        if (status < 0)
            return status;
        branch.dir = make_locked_folder(path);
        if (branch.dir >= 0) {
            branch.path = take_pointer(&path);
            keep_branch(group, branch);
            return controls_apply(&group->branches[group->branch_count - 1], request->limits, error);
        }
        if (errno == EACCES || errno == EPERM || errno == EROFS)
            return 0;
        if ((errno != ENOENT && errno != EWOULDBLOCK) || attempt == CREATE_ATTEMPTS)
            return fail_errno(error, "make cgroup '%s'", path);
    }
}

static int add_legacy_branches(struct resource_group *group, const struct membership *own,
                               const struct resource_group_request *request, cordon_error *error)
{
    unsigned wanted = request->needed | request->optional;
    unsigned tried = 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(legacy_controllers); i++) {
        char folder[PATH_MAX];
        if (!(legacy_controllers[i].features & wanted & ~tried))
            continue;
        unsigned features = legacy_find_parent(own, &legacy_controllers[i], folder);
        tried |= features;
        if (features)
            status = add_branch(group, request, folder, (struct branch){ .features = features & wanted }, error);
    }
    return status;
}

static int add_unified_branch(struct resource_group *group, const struct membership *own,
                              struct resource_group_request rest, cordon_error *error)
{
    unsigned settled = group->features | legacy_bound_features(own);
    rest.needed &= ~settled;
    rest.optional &= ~settled;
    if (!rest.needed) {
        if (rest.optional && !group->gap && !legacy_bound_features(own))
            group->gap = gap_not_cheap;
        return 0;
    }
    struct unified_parent parent;
    int status = unified_prepare(own, &rest, &parent, error);
    if (status < 0)
        return status;
    if (!group->gap && ((rest.needed | rest.optional) & ~parent.features))
        group->gap = parent.gap;
    group->in_scope = parent.in_scope;
    if (!parent.features)
        return 0;
    return add_branch(group, &rest, parent.folder, (struct branch){ .features = parent.features, .unified = true },
                      error);
}

static struct resource_group *new_cgroup(struct resource_group initial, cordon_error *error)
{
    struct resource_group *group = malloc(sizeof(*group));
    if (group)
        *group = initial;
    else
        (void)fail_memory(error);
    return group;
}

struct resource_group *resource_group_create(const struct resource_group_request *request, cordon_error *error)
{
    struct resource_group *group = new_cgroup((struct resource_group){ 0 }, error);
    if (!group)
        return NULL;
    unsigned wanted = request->needed | request->optional;
    struct membership own;
    if (wanted && membership_read(0, &own) &&
        (add_legacy_branches(group, &own, request, error) < 0 ||
         add_unified_branch(group, &own, *request, error) < 0)) {
        resource_group_destroy(group);
        return NULL;
    }
    if (!(wanted & ~group->features))
        group->gap = NULL;
    else if (!group->gap)
        group->gap = gap_unwritable;
    return group;
}

unsigned resource_group_features(const struct resource_group *group)
{
    return group->features;
}

const char *resource_group_gap(const struct resource_group *group)
{
    return group->gap;
}

const char *resource_group_kind(const struct resource_group *group)
{
    if (group->branch_count == 0)
        return "no cgroup";
    if (!group->branches[group->branch_count - 1].unified)
        return "cgroup v1";
    if (group->branch_count > 1)
        return "cgroup v1 and v2";
    return group->in_scope ? "cgroup v2 in a systemd scope" : "cgroup v2";
}

/* The parent's limits hold either way. This is what gives a child meters, and on an old v1 charges the parent. */
static int open_to_children(const struct branch *branch, cordon_error *error)
{
    if (branch->unified)
        unified_enable(branch->dir, branch->features & (RESOURCE_MEMORY | RESOURCE_PIDS));
    else if ((branch->features & RESOURCE_MEMORY) &&
             subtree_read_number(branch->dir, "memory.use_hierarchy", NULL) == 0 &&
             file_write_text(branch->dir, "memory.use_hierarchy", "1") < 0)
        return fail_errno(error, "extend the memory limit of '%s' to the cgroups beneath it", branch->path);
    return 0;
}

static int add_child_branch(struct resource_group *child, const struct branch *parent, uint64_t number,
                            cordon_error *error)
{
    int status = number == 1 ? open_to_children(parent, error) : 0;
    if (status < 0)
        return status;
    struct branch branch = *parent;
    AUTO_FREE char *path = text_format("%s/%llu", parent->path, (unsigned long long)number);
    if (!path)
        return fail_memory(error);
    if (mkdir(path, 0755) < 0 || (branch.dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "make cgroup '%s'", path);
    branch.path = take_pointer(&path);
    child->branches[child->branch_count++] = branch;
    return 0;
}

struct resource_group *resource_group_create_child(struct resource_group *parent, cordon_error *error)
{
    struct resource_group *child = new_cgroup(
        (struct resource_group){ .features = parent->features, .in_scope = parent->in_scope, .gap = parent->gap },
        error);
    if (!child)
        return NULL;
    parent->children_made++;
    for (size_t i = 0; i < parent->branch_count; i++) {
        if (add_child_branch(child, &parent->branches[i], parent->children_made, error) < 0) {
            resource_group_destroy(child);
            return NULL;
        }
    }
    return child;
}

static void observe_branch(struct resource_group *group, const struct membership *theirs, const char *controller,
                           unsigned features, const char *name_part)
{
    char folder[PATH_MAX];
    if (!features || membership_locate(theirs, controller, folder) < 0 || !strstr(folder, name_part))
        return;
    struct branch branch = { .dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
                             .features = features,
                             .unified = !controller[0] };
    if (branch.dir < 0)
        return;
    if (branch.unified)
        branch.features &= unified_features(branch.dir, "cgroup.controllers");
    group->branches[group->branch_count++] = branch;
    group->features |= branch.features;
}

struct resource_group *resource_group_observe(pid_t pid, const char *name_part, cordon_error *error)
{
    struct membership theirs;
    if (!membership_read(pid, &theirs)) {
        (void)fail_errno(error, "find the cgroups of process %d", (int)pid);
        return NULL;
    }
    struct resource_group *group = new_cgroup((struct resource_group){ .foreign = true }, error);
    if (!group)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        observe_branch(group, &theirs, legacy_controllers[i].name, legacy_controllers[i].features, name_part);
    observe_branch(group, &theirs, HIERARCHY_UNIFIED, ALL_FEATURES & ~group->features, name_part);
    return group;
}

void resource_group_read_limits(const struct resource_group *group, struct limits *limits)
{
    limits->memory_bytes = limits->milli_cpus = limits->pids = 0;
    for (size_t i = 0; i < group->branch_count; i++)
        controls_read_limits(&group->branches[i], limits);
}

int resource_group_export(const struct resource_group *group, unsigned *format)
{
    for (const struct branch *branch = group->branches; branch < group->branches + group->branch_count; branch++) {
        if (branch->features & RESOURCE_CPU_TIME) {
            *format = branch->unified;
            return branch->dir;
        }
    }
    return -1;
}

struct resource_group *resource_group_import(int fd, unsigned format, cordon_error *error)
{
    const struct branch branch = { .dir = fd, .features = RESOURCE_CPU_TIME, .unified = format };
    return new_cgroup((struct resource_group){ .branches = { branch }, .branch_count = 1, .features = branch.features },
                      error);
}

/* Writing 0 to v1's "tasks" moves one thread, for which the kernel skips a lock that every fork on the host shares. */
int resource_group_open_join_fds(const struct resource_group *group, int fds[RESOURCE_GROUP_MAX_JOIN_FDS],
                                 cordon_error *error)
{
    for (size_t i = 0; i < group->branch_count; i++) {
        const struct branch *branch = &group->branches[i];
        fds[i] = openat(branch->dir, branch->unified ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
        if (fds[i] >= 0)
            continue;
        while (i > 0)
            close_fd(&fds[--i]);
        return fail_errno(error, "open the way into cgroup '%s'", branch->path);
    }
    return (int)group->branch_count;
}

int resource_group_join(int fd)
{
    return write(fd, "0", 1) < 0 ? -1 : 0;
}

struct usage resource_group_usage(const struct resource_group *group)
{
    struct usage usage = USAGE_UNKNOWN;
    for (size_t i = 0; i < group->branch_count; i++)
        controls_measure(&group->branches[i], group->children_made > 0, &usage);
    return usage;
}

/* What cgroup v1 has frozen cannot be killed, and would outlive a keeper and a cleaner that were. A v2 branch is last.
 */
static const struct branch *freezer_branch(const struct resource_group *group)
{
    const struct branch *last = group->branch_count ? &group->branches[group->branch_count - 1] : NULL;
    return last && last->unified ? last : NULL;
}

bool resource_group_can_freeze(const struct resource_group *group)
{
    return freezer_branch(group) && faccessat(freezer_branch(group)->dir, "cgroup.freeze", W_OK, 0) == 0;
}

int resource_group_set_frozen(struct resource_group *group, bool frozen, cordon_error *error)
{
    const struct branch *branch = freezer_branch(group);
    if (subtree_write_number(branch->dir, "cgroup.freeze", frozen) < 0)
        return fail_errno(error, "%s cgroup '%s'", frozen ? "freeze" : "thaw", branch->path);
    return 0;
}

bool resource_group_is_frozen(const struct resource_group *group)
{
    return subtree_read_number(freezer_branch(group)->dir, "cgroup.events", "frozen") == 1;
}

/* Every branch holds the same processes, so the best one for the job is enough. */
void resource_group_kill(struct resource_group *group)
{
    if (group->branch_count == 0 || group->foreign)
        return;
    const struct branch *last = &group->branches[group->branch_count - 1];
    subtree_kill(last->unified ? last->dir : group->branches[0].dir);
}

/* What outlasts the wait, such as a process stuck on a dead network mount, is left to the cleaner. */
void resource_group_destroy(struct resource_group *group)
{
    if (!group)
        return;
    uint64_t wait_ms = REMOVE_WAIT_MS;
    for (size_t i = 0; i < group->branch_count; i++) {
        if (group->branches[i].path && subtree_remove(group->branches[i].path, wait_ms) < 0)
            wait_ms = 0;
        close_fd(&group->branches[i].dir);
        free(group->branches[i].path);
    }
    free(group);
}
