#include "os/linux/cgroup/cgroup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/cgroup/controls.h"
#include "os/linux/cgroup/hierarchy.h"
#include "os/linux/cgroup/subtree.h"
#include "os/linux/cgroup/unified.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { ALL_FEATURES = CGROUP_MEMORY | CGROUP_CPUS | CGROUP_PIDS | CGROUP_CPU_TIME | CGROUP_KILL };
enum { BIRTH_ATTEMPTS = 8, REMOVE_WAIT_MS = 5000 };

struct cgroup {
    struct branch branches[CGROUP_MAX_JOIN_FDS];
    size_t branch_count;
    unsigned features;
    bool in_scope;
    bool foreign;
    const char *gap;
    uint64_t children_made;
};

/* v1 comes first wherever it has the controller, because joining it is far cheaper. Its pids controller also serves
 * for killing: with forks stopped, a list of processes stays true. */
static const struct legacy_controller {
    const char *name;
    unsigned features;
} legacy_controllers[] = {
    { "pids", CGROUP_PIDS | CGROUP_KILL },
    { "memory", CGROUP_MEMORY },
    { "cpu", CGROUP_CPUS },
    { "cpuacct", CGROUP_CPU_TIME },
};

static const char gap_unwritable[] = "no cgroup can be made beneath this process's own: run Cordon as root or in a "
                                     "delegated cgroup, and in a container make /sys/fs/cgroup writable";
static const char gap_swap[] = "the kernel does not count swap, so it cannot limit memory: boot with swapaccount=1";
static const char gap_not_cheap[] = "joining a cgroup v2 takes milliseconds, so one is made only for a stated limit";

/* All that the same hierarchy gives, as several controllers may be mounted together. */
static unsigned legacy_features(const struct membership *own, int hierarchy)
{
    unsigned features = 0;
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        if (membership_find(own, legacy_controllers[i].name, path) == hierarchy)
            features |= legacy_controllers[i].features;
    return features;
}

/* Returns the features that a cgroup made in `folder` would have. */
static unsigned find_legacy_room(const struct membership *own, const struct legacy_controller *controller,
                                 char folder[PATH_MAX])
{
    int hierarchy = membership_locate(own, controller->name, folder);
    return hierarchy < 0 || access(folder, W_OK) < 0 ? 0 : legacy_features(own, hierarchy);
}

static bool legacy_covers_swap(const char *folder)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_CLOEXEC);
    return controls_cover_swap(dir, false);
}

/* A controller is in one hierarchy only. So where v1 has it, v2 cannot help, and has nothing to say of the cause. */
static unsigned bound_to_legacy(const struct membership *own)
{
    unsigned features = 0;
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        if (membership_find(own, legacy_controllers[i].name, path) >= 0)
            features |= legacy_controllers[i].features;
    return features & (CGROUP_MEMORY | CGROUP_CPUS | CGROUP_PIDS);
}

unsigned cgroup_probe(const char **gap)
{
    struct membership own;
    membership_read(0, &own);
    unsigned features = 0;
    const char *cause = NULL;
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++) {
        char folder[PATH_MAX];
        unsigned found = find_legacy_room(&own, &legacy_controllers[i], folder);
        if ((found & CGROUP_MEMORY) && !legacy_covers_swap(folder)) {
            found &= ~CGROUP_MEMORY;
            cause = gap_swap;
        }
        features |= found;
    }
    unsigned rest = ALL_FEATURES & ~features & ~bound_to_legacy(&own);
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

static void keep_branch(struct cgroup *cgroup, struct branch branch)
{
    if ((branch.features & CGROUP_MEMORY) && !controls_cover_swap(branch.dir, branch.unified)) {
        branch.features &= ~CGROUP_MEMORY;
        cgroup->gap = gap_swap;
    }
    cgroup->branches[cgroup->branch_count++] = branch;
    cgroup->features |= branch.features;
}

/* Being forbidden is a lack of cgroups, and no failure. */
static int add_branch(struct cgroup *cgroup, const struct cgroup_request *request, const char *folder,
                      struct branch branch, cordon_error *error)
{
    for (unsigned attempt = 1;; attempt++) {
        char digits[SUBTREE_DIGITS + 1];
        int status = text_random(digits, sizeof(digits), error);
        if (status < 0)
            return status;
        AUTO_FREE char *path = text_format("%s/" SUBTREE_PREFIX "%s", folder, digits);
        status = path ? cleaner_register(request->cleaner, LEFTOVER_CGROUP, path, error) : fail_memory(error);
        if (status < 0)
            return status;
        branch.dir = make_locked_folder(path);
        if (branch.dir >= 0) {
            branch.path = take_pointer(&path);
            keep_branch(cgroup, branch);
            return controls_apply(&cgroup->branches[cgroup->branch_count - 1], request->limits, error);
        }
        if (errno == EACCES || errno == EPERM || errno == EROFS)
            return 0;
        if ((errno != ENOENT && errno != EWOULDBLOCK) || attempt == BIRTH_ATTEMPTS)
            return fail_errno(error, "make cgroup '%s'", path);
    }
}

static int add_legacy_branches(struct cgroup *cgroup, const struct membership *own,
                               const struct cgroup_request *request, cordon_error *error)
{
    unsigned wanted = request->needed | request->optional;
    unsigned tried = 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(legacy_controllers); i++) {
        char folder[PATH_MAX];
        if (!(legacy_controllers[i].features & wanted & ~tried))
            continue;
        unsigned features = find_legacy_room(own, &legacy_controllers[i], folder);
        tried |= features;
        if (features)
            status = add_branch(cgroup, request, folder, (struct branch){ .features = features & wanted }, error);
    }
    return status;
}

static int add_unified_branch(struct cgroup *cgroup, const struct membership *own, struct cgroup_request rest,
                              cordon_error *error)
{
    unsigned settled = cgroup->features | bound_to_legacy(own);
    rest.needed &= ~settled;
    rest.optional &= ~settled;
    if (!rest.needed) {
        if (rest.optional && !cgroup->gap && !bound_to_legacy(own))
            cgroup->gap = gap_not_cheap;
        return 0;
    }
    struct room room;
    int status = unified_prepare(own, &rest, &room, error);
    if (status < 0)
        return status;
    if (!cgroup->gap && ((rest.needed | rest.optional) & ~room.features))
        cgroup->gap = room.gap;
    cgroup->in_scope = room.in_scope;
    if (!room.features)
        return 0;
    return add_branch(cgroup, &rest, room.folder, (struct branch){ .features = room.features, .unified = true }, error);
}

static struct cgroup *new_cgroup(struct cgroup initial, cordon_error *error)
{
    struct cgroup *cgroup = malloc(sizeof(*cgroup));
    if (cgroup)
        *cgroup = initial;
    else
        (void)fail_memory(error);
    return cgroup;
}

struct cgroup *cgroup_create(const struct cgroup_request *request, cordon_error *error)
{
    struct cgroup *cgroup = new_cgroup((struct cgroup){ 0 }, error);
    if (!cgroup)
        return NULL;
    unsigned wanted = request->needed | request->optional;
    struct membership own;
    if (wanted && membership_read(0, &own) &&
        (add_legacy_branches(cgroup, &own, request, error) < 0 ||
         add_unified_branch(cgroup, &own, *request, error) < 0)) {
        cgroup_destroy(cgroup);
        return NULL;
    }
    if (!(wanted & ~cgroup->features))
        cgroup->gap = NULL;
    else if (!cgroup->gap)
        cgroup->gap = gap_unwritable;
    return cgroup;
}

unsigned cgroup_features(const struct cgroup *cgroup)
{
    return cgroup->features;
}

const struct branch *cgroup_branch(const struct cgroup *cgroup, enum cgroup_feature feature)
{
    for (size_t i = 0; i < cgroup->branch_count; i++)
        if (cgroup->branches[i].features & feature)
            return &cgroup->branches[i];
    return NULL;
}

const char *cgroup_gap(const struct cgroup *cgroup)
{
    return cgroup->gap;
}

const char *cgroup_kind(const struct cgroup *cgroup)
{
    if (cgroup->branch_count == 0)
        return "no cgroup";
    if (!cgroup->branches[cgroup->branch_count - 1].unified)
        return "cgroup v1";
    if (cgroup->branch_count > 1)
        return "cgroup v1 and v2";
    return cgroup->in_scope ? "cgroup v2 in a systemd scope" : "cgroup v2";
}

/* The parent's limits hold either way. This is what gives a child meters, and on an old v1 charges the parent. */
static int open_to_children(const struct branch *branch, cordon_error *error)
{
    if (branch->unified)
        unified_enable(branch->dir, branch->features & (CGROUP_MEMORY | CGROUP_PIDS));
    else if ((branch->features & CGROUP_MEMORY) &&
             subtree_read_number(branch->dir, "memory.use_hierarchy", NULL) == 0 &&
             file_write_text(branch->dir, "memory.use_hierarchy", "1") < 0)
        return fail_errno(error, "extend the memory limit of '%s' to the cgroups beneath it", branch->path);
    return 0;
}

static int add_child_branch(struct cgroup *child, const struct branch *parent, uint64_t number, cordon_error *error)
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

struct cgroup *cgroup_create_child(struct cgroup *parent, cordon_error *error)
{
    struct cgroup *child = new_cgroup(
        (struct cgroup){ .features = parent->features, .in_scope = parent->in_scope, .gap = parent->gap }, error);
    if (!child)
        return NULL;
    parent->children_made++;
    for (size_t i = 0; i < parent->branch_count; i++) {
        if (add_child_branch(child, &parent->branches[i], parent->children_made, error) < 0) {
            cgroup_destroy(child);
            return NULL;
        }
    }
    return child;
}

static void observe_branch(struct cgroup *cgroup, const struct membership *theirs, const char *controller,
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
    cgroup->branches[cgroup->branch_count++] = branch;
    cgroup->features |= branch.features;
}

struct cgroup *cgroup_observe(pid_t pid, const char *name_part, cordon_error *error)
{
    struct membership theirs;
    if (!membership_read(pid, &theirs)) {
        (void)fail_errno(error, "find the cgroups of process %d", (int)pid);
        return NULL;
    }
    struct cgroup *cgroup = new_cgroup((struct cgroup){ .foreign = true }, error);
    if (!cgroup)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(legacy_controllers); i++)
        observe_branch(cgroup, &theirs, legacy_controllers[i].name, legacy_controllers[i].features, name_part);
    observe_branch(cgroup, &theirs, HIERARCHY_UNIFIED, ALL_FEATURES & ~cgroup->features, name_part);
    return cgroup;
}

void cgroup_read_limits(const struct cgroup *cgroup, struct limits *limits)
{
    limits->memory_bytes = limits->milli_cpus = limits->pids = 0;
    for (size_t i = 0; i < cgroup->branch_count; i++)
        controls_read_limits(&cgroup->branches[i], limits);
}

/* Writing 0 to v1's "tasks" moves one thread, for which the kernel skips a lock that every fork on the host shares. */
int cgroup_open_join_fds(const struct cgroup *cgroup, int fds[CGROUP_MAX_JOIN_FDS], cordon_error *error)
{
    for (size_t i = 0; i < cgroup->branch_count; i++) {
        const struct branch *branch = &cgroup->branches[i];
        fds[i] = openat(branch->dir, branch->unified ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
        if (fds[i] >= 0)
            continue;
        while (i > 0)
            close_fd(&fds[--i]);
        return fail_errno(error, "open the way into cgroup '%s'", branch->path);
    }
    return (int)cgroup->branch_count;
}

struct usage cgroup_usage(const struct cgroup *cgroup)
{
    struct usage usage = USAGE_UNKNOWN;
    for (size_t i = 0; i < cgroup->branch_count; i++)
        controls_measure(&cgroup->branches[i], cgroup->children_made > 0, &usage);
    return usage;
}

/* Every branch holds the same processes, so the best one for the job is enough. */
void cgroup_kill(struct cgroup *cgroup)
{
    if (cgroup->branch_count == 0 || cgroup->foreign)
        return;
    const struct branch *last = &cgroup->branches[cgroup->branch_count - 1];
    subtree_kill(last->unified ? last->dir : cgroup->branches[0].dir);
}

/* What outlasts the wait, such as a process stuck on a dead network mount, is left to the cleaner. */
void cgroup_destroy(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    uint64_t wait_ms = REMOVE_WAIT_MS;
    for (size_t i = 0; i < cgroup->branch_count; i++) {
        if (!cgroup->foreign && subtree_remove(cgroup->branches[i].path, wait_ms) < 0)
            wait_ms = 0;
        close_fd(&cgroup->branches[i].dir);
        free(cgroup->branches[i].path);
    }
    free(cgroup);
}
