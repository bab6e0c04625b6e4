#include "sandbox/guard/setup.h"

#include "base/path.h"
#include "base/scope.h"
#include "plan/guard_rules.h"
#include "providers/common/view_entry.h"
#include "sandbox/guard/service.h"
#include "sandbox/guard/single_file.h"
#include "workspace/stage/stage.h"

#include <string.h>

static bool is_staged(const struct keeper *keeper, const char *path)
{
    for (size_t i = 0; keeper->stage && i < keeper->stage->root_count; i++)
        if (path_within(path, keeper->stage->roots[i].path))
            return true;
    return false;
}

static void add_roots(struct keeper *keeper, struct guard_setup *setup)
{
    struct guard_service *service = keeper->guard;
    const struct view *view = &keeper->plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        enum guard_area_kind kind =
            single_file_is_root(view, entry) ? AREA_FILE : guard_rules_root_kind(keeper->plan, entry);
        if (kind == AREA_DIRECT || is_staged(keeper, entry->path))
            continue;
        guard_setup_add_area(setup, entry->path, kind);
        if (setup->failed)
            return;
        service->roots[service->area_count] = entry;
        service->root_paths[service->area_count] = entry->source;
        service->root_fds[service->area_count++] = -1;
    }
    service->origin = (struct recording_origin){ keeper->plan, service->root_paths, service->area_count, "" };
}

/* Whatever else of the host's can be written. Other accounts must not come to own anything there. */
static void add_kept_areas(const struct view *view, struct guard_setup *setup)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        bool is_hosts = entry_is_kept(entry) || (entry->kind == ENTRY_BIND && entry->origin != ORIGIN_DEVICE);
        if (is_hosts && entry->writable && !guard_area_is_root(guard_setup_find_area(setup, entry->path)))
            guard_setup_add_area(setup, entry->path, AREA_KEPT);
    }
}

/* In a stage a command may change what is protected, and the commit holds that back. */
static void drop_staged_protections(const struct keeper *keeper, struct guard_setup *setup)
{
    for (size_t i = setup->rule_count; !setup->failed && i-- > 0;) {
        struct guard_rule *rule = &setup->rules[i];
        if (rule->kind != RULE_PROTECT || !is_staged(keeper, rule->base))
            continue;
        free(rule->base);
        free(rule->pattern);
        *rule = setup->rules[--setup->rule_count];
    }
}

static int fail_for_areas(cordon_error *error)
{
    return fail(error, CORDON_ERROR_LIMIT, "the sandbox would have more than %d writable places, or memory ran out",
                GUARD_MAX_AREAS);
}

int guard_setup_prepare(struct keeper *keeper, cordon_error *error)
{
    struct guard_setup *setup = &keeper->instance.guest.setup.guard;
    if (!(keeper->instance.offer.capabilities & CAN(RULES_BY_NAME)))
        return 0;
    if (!(keeper->guard = malloc(sizeof(*keeper->guard))))
        return fail_memory(error);
    *keeper->guard =
        (struct guard_service){ keeper->plan, .socket = -1, .root_locks.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .list_lock = PTHREAD_MUTEX_INITIALIZER };
    add_roots(keeper, setup);
    if (keeper->plan->root.is_on)
        add_kept_areas(&keeper->plan->view, setup);
    if (!setup->area_count && !guard_rules_need_broker(keeper->plan)) {
        guard_service_close(take_pointer(&keeper->guard));
        return 0;
    }
    setup->failed |= !(setup->home = strdup(keeper->plan->home));
    guard_rules_take_over(keeper->plan, setup);
    drop_staged_protections(keeper, setup);
    return setup->failed ? fail_for_areas(error) : 0;
}

/* Landlock's rights reach down through mounts, so the command can have none on a folder above a root. Nor where it
 * could move a denied file to another name, or open one to read and write. */
static void add_other_area(struct guard_setup *setup, const char *path, bool is_shown)
{
    enum guard_area_kind kind = AREA_DIRECT;
    for (size_t i = 0; i < setup->area_count; i++) {
        if (strcmp(setup->areas[i].path, path) == 0)
            return;
        if (setup->areas[i].kind >= AREA_GRANT && path_within(setup->areas[i].path, path))
            kind = AREA_BROKERED;
    }
    for (const struct guard_rule *rule = setup->rules; rule < setup->rules + setup->rule_count; rule++)
        if (rule->kind == RULE_DENY && (path_within(rule->base, path) || (is_shown && path_within(path, rule->base))))
            kind = AREA_BROKERED;
    guard_setup_add_area(setup, path, kind);
}

static bool lies_in_root(const struct guard_setup *setup, const char *path)
{
    return guard_area_is_root(guard_setup_find_area(setup, path));
}

static void add_other_areas(const struct keeper *keeper, struct setup *setup)
{
    const struct view *view = &keeper->plan->view;
    const struct strings *scratch = &keeper->instance.local.scratch_folders;
    for (size_t i = 0; i < scratch->count; i++) {
        /* One in the workspace stays guarded: a repository that is made there could be added to the workspace's. */
        const struct guard_area *around = guard_setup_find_area(&setup->guard, scratch->items[i]);
        if (!around || around->kind != AREA_WORKSPACE)
            add_other_area(&setup->guard, scratch->items[i], false);
    }
    /* The provider gives no rule to what lies in a folder that has the same rights. */
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        uint8_t rights = view_entry_rights(entry);
        bool is_own = entry->kind == ENTRY_BIND ? entry->cache || entry->copy_on_write || is_staged(keeper, entry->path)
                                                : entry->kind != ENTRY_FILE;
        bool is_mounted = keeper->instance.guest.walls & WALL_MOUNT_NAMESPACE;
        if (is_mounted && ((rights & PATH_DEVICE) || ((rights & PATH_WRITE) && is_own)))
            add_other_area(&setup->guard, entry->path, entry->kind == ENTRY_BIND && !(rights & PATH_DEVICE));
    }
    for (const struct path_rule *rule = setup->rules; rule < setup->rules + setup->rule_count; rule++)
        if ((rule->rights & PATH_DEVICE) || ((rule->rights & PATH_WRITE) && !lies_in_root(&setup->guard, rule->path)))
            add_other_area(&setup->guard, rule->path, !(rule->rights & PATH_DEVICE));
}

/* A file that Cordon makes there, such as /etc/passwd, is one of its files like any other. */
static bool is_in_private_root(const struct plan *plan, const struct entry *entry)
{
    if (!plan->root.is_on || entry->kind != ENTRY_FILE)
        return entry->copy_on_write;
    const struct entry *parent = view_mounted_parent(&plan->view, entry);
    return !parent || parent->copy_on_write;
}

static void list_read_only(const struct plan *plan, struct guard_setup *setup)
{
    const struct view *view = &plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (!entry->writable && !entry->cache && !is_in_private_root(plan, entry) && !entry->idle &&
            entry->kind != ENTRY_LINK && guard_setup_find_area(setup, entry->path))
            strings_add(&setup->read_only, entry->path);
}

int guard_setup_finish(struct keeper *keeper, struct message *message, cordon_error *error)
{
    struct guest_start *guest = &keeper->instance.guest;
    if (!keeper->guard)
        return 0;
    keeper->guard->has_spare_id = guest->setup.change_user;
    add_other_areas(keeper, &guest->setup);
    strings_add_all(&guest->setup.guard.new_folders, &keeper->plan->folders_made);
    if (guest->walls & WALL_MOUNT_NAMESPACE)
        list_read_only(keeper->plan, &guest->setup.guard);
    int socket =
        guest->setup.guard.failed ? fail_for_areas(error) : guard_service_listen(keeper->guard, keeper->loop, error);
    if (socket < 0)
        return socket;
    message_add_fd(message, socket);
    guest->walls |= WALL_BROKER;
    return 0;
}
