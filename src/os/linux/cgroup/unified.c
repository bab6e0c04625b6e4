#include "os/linux/cgroup/unified.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/cgroup/subtree.h"
#include "os/linux/cgroup/systemd.h"

#include "os/cleaner.h"
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* Every v2 cgroup has these, with no controller. */
enum { BUILT_IN = RESOURCE_CPU_TIME | RESOURCE_KILL };
enum { MAX_GENERATIONS = 4, MOVE_ATTEMPTS = 3 };

static const struct controller {
    const char *enable; /* a plus and the name */
    unsigned feature;
} controllers[] = { { "+memory", RESOURCE_MEMORY }, { "+cpu", RESOURCE_CPUS }, { "+pids", RESOURCE_PIDS } };

static const char gap_shared[] =
    "this cgroup is shared with other processes, and there is no systemd to make a new one: start Cordon alone in a "
    "cgroup that is delegated to it";
static const char gap_not_delegated[] =
    "the cgroup above this one does not pass on every controller: add 'memory', 'cpu' and 'pids' to its "
    "cgroup.subtree_control";

enum way {
    WAY_NONE,
    WAY_AS_IT_IS,    /* beneath the caller's cgroup, with the controllers that it passes on already */
    WAY_ROOT,        /* the root cgroup is exempt from the rule, so more can be switched on */
    WAY_KEEPER_LEAF, /* the caller's cgroup is Cordon's alone, so Cordon steps down into a leaf */
    WAY_SCOPE,
};

struct route {
    enum way way;
    unsigned features;
    const char *gap;
};

unsigned unified_features(int dir, const char *file)
{
    char list[256];
    if (file_read_line(dir, file, list, sizeof(list)) < 0)
        return 0;
    unsigned features = BUILT_IN;
    for (size_t i = 0; i < COUNT_OF(controllers); i++)
        if (word_listed(list, strlen(list), controllers[i].enable + 1))
            features |= controllers[i].feature;
    return features;
}

unsigned unified_enable(int dir, unsigned features)
{
    for (size_t i = 0; i < COUNT_OF(controllers); i++)
        if (features & controllers[i].feature)
            file_write_text(dir, "cgroup.subtree_control", controllers[i].enable);
    return unified_features(dir, "cgroup.subtree_control");
}

static pid_t parent_of(pid_t pid)
{
    char path[32];
    char line[256];
    if (!text_print(path, sizeof(path), "/proc/%d/stat", (int)pid) ||
        file_read_line(AT_FDCWD, path, line, sizeof(line)) < 0)
        return 0;
    const char *after_name = strrchr(line, ')');
    return after_name && strlen(after_name) > strlen(") S ") ? (pid_t)strtol(after_name + strlen(") S "), NULL, 10) : 0;
}

static bool is_named(pid_t pid, const char *program)
{
    char path[32];
    char name[32];
    return text_print(path, sizeof(path), "/proc/%d/comm", (int)pid) &&
           file_read_line(AT_FDCWD, path, name, sizeof(name)) == 0 && text_equal(name, program);
}

/* It has its program's name, of which the kernel keeps 15 characters, until it has begun its job. */
static bool is_cleaner(pid_t pid)
{
    return is_named(pid, CLEANER_JOB) || is_named(pid, "cordon-helper-s");
}

/* An event that was just recorded may have started one. */
static bool is_outbox_delivery(pid_t pid)
{
    return is_named(pid, "cordon-hub");
}

/* This process, its cleaners, its guest, what stands between it and its guest, and the outbox's delivery. Being a child
 * is not enough: a shell that ends with `exec cordon` hands down its background jobs. */
static bool is_ours(pid_t pid, const struct resource_group_request *request)
{
    if (pid == getpid() || (request->cleaner && request->cleaner->pid > 0 && pid == request->cleaner->pid) ||
        (parent_of(pid) == getpid() && is_cleaner(pid)) || is_outbox_delivery(pid))
        return true;
    pid_t link = request->guest_pid;
    for (unsigned generation = 0; link > 0 && link != getpid() && generation < MAX_GENERATIONS; generation++) {
        if (link == pid)
            return true;
        link = parent_of(link);
    }
    return false;
}

static bool holds_only_ours(int dir, const struct resource_group_request *request, struct pids *members)
{
    if (subtree_list(dir, members) < 0)
        return false;
    for (size_t i = 0; i < members->count; i++)
        if (!is_ours(members->items[i], request))
            return false;
    return true;
}

/* In a cgroup that it has not delegated, systemd takes the controllers back at its next reload, and the limits would
 * go with them unnoticed. */
static bool is_delegated(const char *folder)
{
    return !systemd_is_running() || getxattr(folder, "user.delegate", NULL, 0) > 0 ||
           getxattr(folder, "trusted.delegate", NULL, 0) > 0;
}

static struct route route_beneath(const char *folder, const struct resource_group_request *request)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || access(folder, W_OK) < 0 || faccessat(dir, "cgroup.procs", W_OK, 0) < 0)
        return (struct route){ WAY_NONE, 0, NULL };
    unsigned passed_on = unified_features(dir, "cgroup.subtree_control");
    unsigned available = unified_features(dir, "cgroup.controllers");
    if (!(request->needed & available & ~passed_on))
        return (struct route){ WAY_AS_IT_IS, passed_on, gap_not_delegated };
    if (faccessat(dir, "cgroup.type", F_OK, 0) < 0)
        return (struct route){ WAY_ROOT, available, gap_not_delegated };
    AUTO(pids_free) struct pids members = { 0 };
    if (is_delegated(folder) && holds_only_ours(dir, request, &members))
        return (struct route){ WAY_KEEPER_LEAF, available, gap_not_delegated };
    return (struct route){ WAY_AS_IT_IS, passed_on, gap_shared };
}

static struct route choose_route(const struct membership *own, const struct resource_group_request *request,
                                 char folder[PATH_MAX])
{
    struct route route = { WAY_NONE, 0, NULL };
    if (membership_locate(own, HIERARCHY_UNIFIED, folder) < 0)
        return route;
    route = route_beneath(folder, request);
    if (!(request->needed & ~route.features) || !systemd_is_running())
        return route;
    char list[PATH_MAX];
    const char *gap = systemd_find_manager(list);
    unsigned features = gap ? 0 : unified_features(AT_FDCWD, list);
    route.gap = gap ? gap : systemd_explain(features);
    return request->needed & features & ~route.features ? (struct route){ WAY_SCOPE, features, route.gap } : route;
}

unsigned unified_probe(const struct membership *own, unsigned wanted, const char **gap)
{
    char folder[PATH_MAX];
    struct route route = choose_route(own, &(struct resource_group_request){ .needed = wanted }, folder);
    *gap = route.gap;
    return route.features & wanted;
}

/* The second look finds the cgroup empty, unless one of ours forked meanwhile. */
static bool move_into_keeper_leaf(int dir, const struct resource_group_request *request)
{
    if (mkdirat(dir, SUBTREE_KEEPER_LEAF, 0755) < 0 && errno != EEXIST)
        return false;
    AUTO(pids_free) struct pids members = { 0 };
    for (unsigned attempt = 0; attempt < MOVE_ATTEMPTS && holds_only_ours(dir, request, &members); attempt++) {
        if (members.count == 0)
            return true;
        for (size_t i = 0; i < members.count; i++)
            subtree_write_number(dir, SUBTREE_KEEPER_LEAF "/cgroup.procs", (uint64_t)members.items[i]);
    }
    return false;
}

/* systemd removes a scope, meters and all, as soon as it is empty. The cleaner keeps it until the keeper is done. */
static int enter_scope(const struct resource_group_request *request, struct unified_parent *parent, cordon_error *error)
{
    int status = cleaner_start(request->cleaner, error);
    if (status < 0)
        return status;
    const pid_t pids[] = { request->cleaner->pid, request->guest_pid };
    const char *gap = systemd_start_scope(pids, request->guest_pid > 0 ? 2 : 1, parent->folder);
    parent->in_scope = !gap;
    parent->gap = gap ? gap : parent->gap;
    return 0;
}

static int register_keeper_leaf(struct cleaner *cleaner, const char *folder, cordon_error *error)
{
    char path[PATH_MAX];
    if (!path_join(path, folder, SUBTREE_KEEPER_LEAF))
        return fail_errno(error, "name a cgroup in '%s'", folder);
    return cleaner_register(cleaner, LEFTOVER_KEEPER_GROUP, path, error);
}

int unified_prepare(const struct membership *own, const struct resource_group_request *request,
                    struct unified_parent *parent, cordon_error *error)
{
    *parent = (struct unified_parent){ 0 };
    struct route route = choose_route(own, request, parent->folder);
    parent->gap = route.gap;
    if (!(route.features & request->needed))
        return 0;
    int status = 0;
    if (route.way == WAY_SCOPE)
        status = enter_scope(request, parent, error);
    if (route.way == WAY_KEEPER_LEAF)
        status = register_keeper_leaf(request->cleaner, parent->folder, error);
    if (status < 0 || (route.way == WAY_SCOPE && !parent->in_scope))
        return status;

    AUTO_CLOSE int dir = open(parent->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return fail_errno(error, "open cgroup '%s'", parent->folder);
    unsigned wanted = request->needed | request->optional;
    unsigned to_enable = route.way == WAY_ROOT ? request->needed : 0;
    if (route.way == WAY_KEEPER_LEAF || route.way == WAY_SCOPE) {
        if (move_into_keeper_leaf(dir, request))
            to_enable = wanted;
        else
            parent->gap = gap_shared;
    }
    parent->features = unified_enable(dir, to_enable) & wanted;
    return 0;
}
