#include "sandbox/core/audit_scope.h"

#include "base/path.h"
#include "base/scope.h"
#include "plan/guard_rules.h"
#include "workspace/stage/stage.h"

#include <string.h>

/* For a path inside, or one on the host, where a copy lies in the stage's folder. */
static bool is_staged(const struct keeper *keeper, const char *path)
{
    for (size_t i = 0; keeper->stage && i < keeper->stage->root_count; i++)
        if (path_within(path, keeper->stage->roots[i].path))
            return true;
    for (const struct stage *grant = keeper->grants; grant && !keeper->provider->transfer; grant = grant->next)
        if (path_within(path, grant->roots[0].path) || path_within(path, grant->folder))
            return true;
    return keeper->stage && path_within(path, keeper->stage->folder);
}

/* It starts from the file that was planned, which is the one that got the mount. */
static struct listed_path *add_path(struct audit *audit, const char *path, ino_t inode, bool is_mounted)
{
    struct listed_path *listed = array_append(&audit->listed, &audit->listed_count, sizeof(*listed));
    if (!listed || !(listed->path = strdup(path)))
        return NULL;
    listed->unreachable = !audit_state_read_path(path, &listed->state);
    if (is_mounted && !S_ISLNK(listed->state.mode))
        listed->mount = listed->state.inode == inode ? MOUNT_INTACT : MOUNT_LOST;
    return listed;
}

static bool add_protected(const struct keeper *keeper, struct audit *audit)
{
    const struct plan *plan = keeper->plan;
    bool has_mounts = keeper->instance.offer.capabilities & CAN(PROTECTED_PATHS);
    for (const struct guarded_path *guarded = plan->guarded; guarded < plan->guarded + plan->guarded_count; guarded++) {
        struct listed_path *listed = add_path(audit, guarded->path, guarded->inode, has_mounts && guarded->existed);
        if (!listed || (guarded->link_text && !(listed->link_text = strdup(guarded->link_text))))
            return false;
        listed->set_aside = guarded->set_aside;
        if (listed->mount == MOUNT_INTACT)
            listed->state.changed = guarded->changed;
    }
    return true;
}

static bool add_denied(const struct keeper *keeper, struct audit *audit)
{
    const struct view *view = &keeper->plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        const struct entry *holder = entry->kind == ENTRY_HIDDEN && !entry->idle ? view_parent(view, entry) : NULL;
        char source[PATH_MAX];
        if (!holder || entry->origin < ORIGIN_CREDENTIAL || is_staged(keeper, entry->path) ||
            (entry->origin != ORIGIN_DENY && holder->origin < ORIGIN_PIN) ||
            !entry_source_of(holder, entry->path, source))
            continue;
        struct listed_path *listed = add_path(audit, source, entry->inode, true);
        if (!listed)
            return false;
        listed->denied = true;
    }
    return true;
}

/* The rules that deny or protect are left out: the listed paths stand for them, and nothing of theirs is moved. */
static void add_roots(const struct keeper *keeper, struct guard_setup *setup)
{
    AUTO(guard_setup_free) struct guard_setup all = { 0 };
    guard_rules_for_host(keeper->plan, &all);
    for (const struct guard_area *area = all.areas; area < all.areas + all.area_count; area++)
        if (!is_staged(keeper, area->path))
            guard_setup_add_area(setup, area->path, area->kind);
    for (const struct guard_rule *rule = all.rules; rule < all.rules + all.rule_count; rule++)
        if (rule->kind != RULE_DENY && rule->kind != RULE_PROTECT)
            guard_setup_add_rule(setup, rule->kind, rule->base, rule->pattern);
    setup->home = take_pointer(&all.home);
    setup->failed |= all.failed;
}

bool audit_scope_fill(const struct keeper *keeper, struct audit *audit)
{
    bool has_mounts = keeper->instance.offer.capabilities & CAN(PRIVATE_MOUNTS);
    /* Whoever runs with no walls has not asked for files to be judged, and copies are judged at their commit. */
    if (keeper->provider->tier != TIER_NONE && !keeper->plan->policy->on_copies)
        add_roots(keeper, &audit->setup);
    return add_protected(keeper, audit) && (!has_mounts || add_denied(keeper, audit)) && !audit->setup.failed;
}
