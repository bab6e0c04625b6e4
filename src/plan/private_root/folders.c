/* Which of the host's folders become part of the private root. */
#include "os/helper.h"
#include "os/mount_table.h"
#include "os/sandbox_root.h"
#include "os/system_layout.h"
#include "plan/private_root/steps.h"

#include <string.h>

enum { LEFT_OUT_MAX_BYTES = 1 << 20 };

static bool can_be_copied_on_write(const struct private_root *root, const struct entry *entry)
{
    char copy[PATH_MAX];
    struct stat status;
    if (entry->kind != ENTRY_BIND || entry->origin != ORIGIN_SYSTEM || !S_ISDIR(entry->mode))
        return false;
    if (!root->copy)
        return private_root_can_map(entry->source);
    return path_join(copy, root->copy, entry->source + 1) && host_lookup_status(copy, &status) == 0;
}

/* Whether anyone may pass through each folder from the holder down to `path`. */
static bool is_reachable(const struct entry *holder, const char *path)
{
    char folder[PATH_MAX];
    struct stat status;
    text_print(folder, sizeof(folder), "%s", path);
    while (path_to_parent(folder) && path_within(folder, holder->path))
        if (host_lookup_status(folder, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    return true;
}

static void add_mount(struct plan *plan, const char *point)
{
    const struct entry *holder = view_find(&plan->view, point);
    struct entry entry = { ENTRY_BIND, ORIGIN_SYSTEM, (char *)point, (char *)point, .covers_lower_layer = true };
    struct stat status;
    if (!holder || !holder->copy_on_write || text_equal(holder->path, point) || !is_reachable(holder, point))
        return;
    /* What cannot be looked at, such as another user's FUSE mount, still must not show what lies beneath it. */
    if (host_lookup_status(point, &status) < 0) {
        if (errno != ENOENT && errno != ENOTDIR)
            view_add(&plan->view, (struct entry){ ENTRY_HIDDEN, ORIGIN_SYSTEM, entry.path, .mode = S_IFDIR }, NULL);
        return;
    }
    if (S_ISLNK(status.st_mode))
        return;
    entry.mode = status.st_mode;
    entry.copy_on_write = can_be_copied_on_write(&plan->root, &entry);
    view_add(&plan->view, entry, &status);
}

static int by_point(const void *a, const void *b)
{
    return strcmp(((const struct mount_entry *)a)->point, ((const struct mount_entry *)b)->point);
}

/* An overlay shows one file system, and so what lies beneath the host's mounts. Each of those gets an entry. */
static int add_mounts(struct plan *plan, cordon_error *error)
{
    AUTO(mount_table_free) struct mount_table table = { 0 };
    int status = mount_table_read(&table, error);
    if (status == 0 && table.count)
        qsort(table.mounts, table.count, sizeof(*table.mounts), by_point);
    for (size_t i = 0; status == 0 && i < table.count; i++)
        add_mount(plan, table.mounts[i].point);
    return status;
}

/* What the copy lacks on purpose is shown as the host has it, read-only. */
static int add_left_out(struct plan *plan, cordon_error *error)
{
    AUTO(buffer_free) struct buffer list = { 0 };
    char path[PATH_MAX];
    if (!path_join(path, plan->root.copy, ROOT_COPY_LEFT_OUT) || host_lookup_text(path, LEFT_OUT_MAX_BYTES, &list) < 0)
        return fail(error, CORDON_ERROR_INVALID, "the copy of the root is damaged (%s): run `cordon image copy-root`",
                    strerror(errno));
    for (char *rest = list.data, *line; (line = strsep(&rest, "\n")) && line[0] == '/';)
        add_mount(plan, line);
    return 0;
}

static int add_sudo(struct view *view, cordon_error *error)
{
    char path[PATH_MAX];
    int status = helper_program("sudo", path, error);
    if (status < 0)
        return status;
    AUTO_RESOLUTION found;
    if (!resolve(path, &found))
        return errno = found.cause, fail_errno(error, "find '%s'", path);
    bool is_private = !(found.status.st_mode & S_IXOTH); /* as when it was installed under a strict umask */
    view_add(view, (struct entry){ ENTRY_BIND, ORIGIN_SYSTEM, SANDBOX_ROOT_SUDO, found.real, .as_caller = is_private },
             &found.status);
    view_add(view, (struct entry){ ENTRY_FILE, ORIGIN_PRIVATE, SANDBOX_ROOT_NAMESPACE, "", .mode = S_IFREG }, NULL);
    return 0;
}

/* The rules for paths bind only where the broker makes the changes, so a mount has to hold these. */
static void add_protections(struct plan *plan)
{
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++) {
        const struct entry *holder = view_find(&plan->view, rule->base);
        struct stat status;
        if (rule->kind == RULE_PROTECT && !rule->pattern[0] && holder && holder->copy_on_write &&
            host_lookup_status(rule->base, &status) == 0)
            view_add(&plan->view, (struct entry){ ENTRY_BIND, ORIGIN_PROTECT, rule->base, .source = rule->base },
                     &status);
    }
}

int private_root_mark_folders(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    struct view *view = &plan->view;
    if (!plan->root.is_on)
        return 0;
    view_normalize(view);
    const struct entry *top = view_find(view, "/");
    if (top && !top->idle)
        return fail(error, CORDON_ERROR_INVALID, "a private root cannot take the place of a grant of '/'");
    for (struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        entry->copy_on_write = can_be_copied_on_write(&plan->root, entry);
        /* So that other accounts can start there. */
        if (entry->kind == ENTRY_PRIVATE && text_equal(entry->path, plan->workspace))
            entry->mode |= S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH;
    }
    add_protections(plan);
    int status = plan->root.copy ? add_left_out(plan, error) : add_mounts(plan, error);
    return status < 0 ? status : add_sudo(view, error);
}
