/* Landlock and seccomp alone, for hosts without user namespaces. The command sees the host's own paths and processes.
 *
 * Landlock's rights only ever add up on the way down a tree. So a folder with something hidden in it is granted child
 * by child, and nothing can be taken back from a folder that is writable, except by the broker. */
#include "base/path.h"
#include "base/scope.h"
#include "os/file.h"
#include "os/kernel.h"
#include "providers/common/plain_process.h"
#include "providers/common/view_entry.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_RULES = 16384 };

/* Something of the host's that a grant above it must not reach. */
static bool is_excluded(const struct plan *plan, const struct entry *entry)
{
    if (entry->kind == ENTRY_HIDDEN)
        return view_entry_is_needed(entry, plan->uid == 0);
    return entry->kind == ENTRY_PRIVATE || entry->kind == ENTRY_PROC || strcmp(entry->path, "/dev") == 0;
}

static const struct entry *excluded_within(const struct plan *plan, const char *folder)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (path_within(entry->path, folder) && is_excluded(plan, entry))
            return entry;
    return NULL;
}

static void add_rule(struct instance *instance, const char *path, uint8_t rights)
{
    struct strings *paths = &((struct plain_process *)instance->state)->paths;
    strings_add(paths, path);
    if (!paths->failed)
        setup_add_rule(&instance->guest.setup, paths->items[paths->count - 1], rights);
}

static int grant(struct instance *instance, const struct entry *entry, const char *path, bool is_file,
                 cordon_error *error)
{
    const struct entry *shown = view_find(&instance->plan->view, path);
    if (instance->guest.setup.rule_count > MAX_RULES)
        return fail(error, CORDON_ERROR_LIMIT, "hiding paths in '%s' takes over %d Landlock rules", entry->path,
                    MAX_RULES);
    if (is_excluded(instance->plan, shown))
        return 0;
    if (entry->writable || !excluded_within(instance->plan, path)) {
        add_rule(instance, path, view_entry_rights(entry) & (uint8_t) ~(is_file ? PATH_LIST : 0));
        return 0;
    }
    /* The right to list reaches every folder beneath, so it is given only where the names are no secret. */
    if (entry->origin <= ORIGIN_TOOLCHAIN)
        add_rule(instance, path, PATH_LIST);
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
    int status = 0;
    for (struct dirent *child; status == 0 && listing && (child = listing_next(listing));) {
        char child_path[PATH_MAX];
        if (child->d_type != DT_LNK && path_join(child_path, path, child->d_name))
            status = grant(instance, entry, child_path, child->d_type == DT_REG, error);
    }
    return status;
}

/* HOME is elsewhere than outside, so links lead from it to the toolchains and grants that were in the real one. */
static int populate_home(const struct plan *plan, const struct entry *real_home, const char *home, cordon_error *error)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        char path[PATH_MAX];
        char folder[PATH_MAX];
        if (!path_within(entry->path, real_home->path) || view_mounted_parent(&plan->view, entry) != real_home ||
            entry->kind == ENTRY_HIDDEN || !path_join(path, home, path_relative(entry->path, real_home->path)))
            continue;
        memcpy(folder, path, strlen(path) + 1);
        path_to_parent(folder);
        if (strcmp(folder, home) != 0 && make_folders(folder, 0700) < 0)
            return fail_errno(error, "make '%s'", folder);
        if (entry->kind != ENTRY_FILE) {
            if (symlink(entry->path, path) < 0)
                return fail_errno(error, "make '%s'", path);
            continue;
        }
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 || write_all(fd, entry->source, strlen(entry->source)) < 0)
            return fail_errno(error, "write '%s'", path);
    }
    return 0;
}

static int make_private_folders(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    char real[PATH_MAX];
    const struct entry *real_home = view_find(&plan->view, realpath(plan->home, real) ? real : plan->home);
    const char *temporary = plain_process_grant(instance, "tmp");
    if (!temporary)
        return fail_memory(error);
    strings_add_format(&instance->guest.env, "TMPDIR=%s", temporary);
    if (real_home && real_home->kind == ENTRY_BIND)
        return 0;
    if (entry_is_kept(real_home)) {
        add_rule(instance, real_home->source, view_entry_rights(real_home));
        strings_add_format(&instance->guest.env, "HOME=%s", real_home->source);
        return 0;
    }
    const char *home = plain_process_grant(instance, "home");
    if (!home)
        return fail_memory(error);
    strings_add_format(&instance->guest.env, "HOME=%s", home);
    return real_home ? populate_home(plan, real_home, home, error) : 0;
}

static int landlock_start(struct instance *instance, cordon_error *error)
{
    const struct plan *plan = instance->plan;
    struct setup *setup = &instance->guest.setup;
    int status = plain_process_begin(instance, error);
    for (const struct entry *entry = plan->view.entries; status == 0 && entry < plan->view.entries + plan->view.count;
         entry++)
        if (entry->kind == ENTRY_BIND && !entry->inherited && view_entry_rights(entry) &&
            strcmp(entry->path, entry->source) == 0)
            status = grant(instance, entry, entry->path, S_ISREG(entry->mode), error);
    if (status == 0 && (status = plain_process_start(instance, error)) == 0)
        status = make_private_folders(instance, error);
    /* Landlock keeps a command from what is private to other processes there, such as their memory and environment. */
    setup_add_rule(setup, "/proc", PATH_LIST | PATH_READ);
    setup->landlock = setup->close_abstract_sockets = true;
    setup->filter = plan->policy->net == NET_FULL ? FILTER_SHARED_ONLINE : FILTER_SHARED_OFFLINE;
    /* A way to the session bus is a way out, so a kernel that cannot tell inside from outside gets no Unix sockets. */
    setup->close_unix_sockets = kernel_landlock_abi() < LANDLOCK_ABI_SOCKET_FILES;
    instance->local.shares_terminals = true;
    instance->guest.walls = WALL_LANDLOCK | WALL_SECCOMP | WALL_NO_CAPABILITIES | WALL_NO_NEW_PRIVILEGES;
    return status == 0 && ((struct plain_process *)instance->state)->paths.failed ? fail_memory(error) : status;
}

/* A kept home is used where it lies, so a rule that hides the state folder within a grant would hide it too. */
static void offer_kept_home(struct offer *offer, const struct plan *plan)
{
    offer->capabilities |= CAN(KEPT_HOME);
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++)
        if (rule->kind == RULE_DENY && rule->origin == ORIGIN_CORDON)
            offer_withdraw(offer, CAN(KEPT_HOME),
                           "a grant holds Cordon's state folder: grant narrower folders, or use --tier process");
}

static int landlock_probe(const struct plan *plan, struct offer *offer, cordon_error *error)
{
    int abi = kernel_landlock_abi();
    if (abi == 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the kernel has no Landlock: use Linux 5.13 or later, with landlock in the lsm= boot option");
    if (!kernel_has_syscall_filters())
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the kernel was built without seccomp filters, or refuses them (%s)", strerror(errno));
    offer_withdraw(offer, ~(capability_set)0, "that takes namespaces: use --tier process");
    offer->capabilities = CAN_ANYWHERE | CAN(READ_ONLY_ROOT) | CAN(CONFINED_WORKSPACE) | CAN(PRIVATE_TEMP) |
                          CAN(HIDDEN_CREDENTIALS) | CAN(ROOT_ONLY_FILES) | CAN(DEVICE_GRANTS) | CAN(NETWORK_DENIAL) |
                          CAN(HOST_NETWORK) | CAN(HOST_SOCKET_FILES) | CAN(HOST_ABSTRACT_SOCKETS) | CAN(HOST_SIGNALS) |
                          CAN(SHIELDED_GUEST) | CAN(WHOLE_TREE_KILL) | CAN(COMMAND_ALLOW_LIST) | CAN_BY_FILTER;
    offer_broker(offer, plan);
    offer->capabilities |= CAN(SOCKET_GRANTS);
    if (abi < LANDLOCK_ABI_SOCKET_FILES)
        offer_withdraw(offer, CAN(SOCKET_GRANTS), "at this tier that takes Linux 7.1 or later: use --tier process");
    offer_kept_home(offer, plan);
    /* With no mounts around it, the broker would be a way to empty any of the user's files. */
    if (abi < LANDLOCK_ABI_TRUNCATE)
        offer_withdraw(offer, CAN_BY_BROKER, "at this tier that takes Linux 6.2 or later: use --tier process");
    /* What no Landlock rule can take back, a rule by name can. */
    if (offer->capabilities & CAN(RULES_BY_NAME))
        offer->capabilities |= CAN(PROTECTED_PATHS);
    /* A command that can signal the guest can kill it, and so outlive it. */
    if (abi < LANDLOCK_ABI_SCOPES)
        offer_withdraw(offer, CAN(HOST_SIGNALS) | CAN(SHIELDED_GUEST) | CAN(WHOLE_TREE_KILL),
                       "scoping signals takes Landlock ABI 6: use Linux 6.12 or later, or --tier process");
    if (plan->uid == 0)
        offer_withdraw(offer, CAN(ROOT_ONLY_FILES),
                       "without namespaces root stays the host's root: run as an ordinary user");
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && entry->writable && excluded_within(plan, entry->path))
            offer_withdraw(
                offer, CAN(HIDDEN_CREDENTIALS),
                "Landlock can hide nothing within a writable folder: grant narrower ones, or use --tier process");
    return 0;
}

static const struct local_ops local_ops = { .prestart = plain_process_prestart };

const struct provider provider_landlock = {
    .name = "landlock",
    .tier = TIER_BASIC,
    .probe = landlock_probe,
    .start = landlock_start,
    .destroy = plain_process_destroy,
    .local = &local_ops,
};
