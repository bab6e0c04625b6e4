#include "plan/cover.h"

#include "plan/guard_rules.h"

#include <string.h>

/* Binds what the view shows at `path` onto itself. A mount point can be neither removed nor renamed. */
static void bind_in_place(struct planner *planner, const char *path, enum origin origin, bool writable)
{
    const struct entry *holder = view_find(&planner->plan->view, path);
    char source[PATH_MAX];
    struct stat status;
    if (!holder || !entry_source_of(holder, path, source))
        return;
    if (host_lookup_status(source, &status) < 0)
        status = (struct stat){ .st_mode = S_IFDIR }; /* on the way to one of folders_to_make */
    view_add(&planner->plan->view,
             (struct entry){ ENTRY_BIND, origin, (char *)path, source, writable, .as_caller = holder->as_caller },
             &status);
}

void cover_pin_parents(struct planner *planner, const char *path)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    while (path_to_parent(folder)) {
        const struct entry *holder = view_find(&planner->plan->view, folder);
        if (!holder || holder->kind != ENTRY_BIND || !holder->writable)
            return;
        if (strcmp(holder->path, folder) != 0)
            bind_in_place(planner, folder, ORIGIN_PIN, true);
    }
}

static void make_read_only(struct planner *planner, const char *real, enum origin origin)
{
    AUTO(strings_free) struct strings paths = { 0 };
    planner_find_visible(planner, real, true, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        cover_pin_parents(planner, paths.items[i]);
        bind_in_place(planner, paths.items[i], origin, false);
    }
}

static bool only_root_can_read(const struct planner *planner, const struct resolution *found)
{
    if (planner->plan->uid != 0)
        return found->status.st_uid != planner->plan->uid && host_lookup_access(found->real, R_OK) < 0 &&
               (!S_ISDIR(found->status.st_mode) || host_lookup_access(found->real, X_OK) < 0);
    return !(found->status.st_mode & S_IRWXO);
}

/* A denial has the broker make every open, which is too dear for what any sandbox has hidden in the system's folders
 * and the toolchains. */
static bool is_worth_rule(const struct entry *holder, enum guard_rule_kind kind, enum origin origin)
{
    if (origin == ORIGIN_DENY || origin == ORIGIN_PROTECT || holder->writable)
        return true;
    return kind == RULE_DENY && holder->origin >= ORIGIN_GIT;
}

void cover_name(struct planner *planner, const char *real, enum guard_rule_kind kind, enum origin origin)
{
    AUTO(strings_free) struct strings paths = { 0 };
    planner_find_visible(planner, real, false, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (is_worth_rule(view_find(&planner->plan->view, paths.items[i]), kind, origin))
            guard_rules_add_as(planner->plan, kind, origin, paths.items[i], "");
}

static void deny_name(struct planner *planner, const char *name, const struct resolution *found, enum origin origin)
{
    size_t count = planner->plan->rules.rule_count;
    cover_name(planner, name, RULE_DENY, origin);
    if (planner->plan->rules.rule_count > count && !found->cause && !S_ISDIR(found->status.st_mode))
        planner->has_secret_file |= planner->plan->uid == 0 || !only_root_can_read(planner, found);
}

/* A tool that saves by rename puts the secret itself in place of a link that led to it. */
static void deny_names(struct planner *planner, const struct resolution *found, enum origin origin)
{
    deny_name(planner, found->real, found, origin);
    for (size_t i = 0; i < found->links.count; i++) {
        char path[PATH_MAX];
        AUTO_RESOLUTION target;
        resolve(found->links.items[i], &target);
        const char *rest = path_relative(found->real, target.real);
        if (rest && path_join(path, found->links.items[i], rest))
            deny_name(planner, path, found, origin);
        cover_name(planner, found->links.items[i], RULE_PROTECT, origin);
    }
}

/* A copy without credentials may stand where a store would be, and so may another file that the user has mounted. */
static bool is_substitute(const struct entry *entry, const char *path, const struct resolution *store)
{
    if (!entry || !text_equal(entry->path, path))
        return false;
    if (entry->kind == ENTRY_FILE)
        return entry->writable;
    return entry->kind == ENTRY_BIND && entry->origin == ORIGIN_MOUNT && S_ISREG(entry->mode) &&
           !path_within(entry->source, store->real);
}

void cover_hidden(struct planner *planner, const struct resolution *found, enum origin origin)
{
    struct view *view = &planner->plan->view;
    AUTO(strings_free) struct strings paths = { 0 };
    deny_names(planner, found, origin);
    if (found->cause)
        return;
    planner_find_visible(planner, found->real, false, &paths);
    if (!strings_contain(&paths, found->real))
        strings_add(&paths, found->real); /* for `explain`, and against toolchains beneath it */
    for (size_t i = 0; i < paths.count; i++) {
        const struct entry *holder = view_find(view, paths.items[i]);
        if (origin == ORIGIN_CREDENTIAL && is_substitute(holder, paths.items[i], found))
            continue;
        bool shown = holder && holder->kind == ENTRY_BIND;
        bool root_only = shown && origin != ORIGIN_DENY && !holder->as_caller && only_root_can_read(planner, found);
        cover_pin_parents(planner, paths.items[i]);
        view_add(view, (struct entry){ ENTRY_HIDDEN, origin, paths.items[i], .root_only = root_only }, &found->status);
    }
    for (size_t i = 0; i < found->links.count; i++)
        make_read_only(planner, found->links.items[i], ORIGIN_PROTECT);
    view->failed |= paths.failed;
}

static void add_guarded_path(struct planner *planner, const char *real, bool set_aside)
{
    struct plan *plan = planner->plan;
    struct stat status = { 0 };
    if (!planner_can_write(planner, real))
        return;
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (strcmp(plan->guarded[i].path, real) == 0)
            return;
    char *path = strdup(real);
    struct guarded_path *guarded = path ? array_append(&plan->guarded, &plan->guarded_count, sizeof(*guarded)) : NULL;
    if (!guarded) {
        free(path);
        plan->view.failed = true;
        return;
    }
    bool existed = host_lookup_status(real, &status) == 0;
    *guarded = (struct guarded_path){ path,          set_aside,     existed,        !existed && errno == EACCES,
                                      status.st_dev, status.st_ino, status.st_ctim, NULL };
    char text[PATH_MAX];
    ssize_t length = S_ISLNK(status.st_mode) ? readlink(real, text, sizeof(text)) : -1;
    if (length >= 0 && !(guarded->link_text = strndup(text, (size_t)length)))
        plan->view.failed = true;
}

static void protect_by_mounts(struct planner *planner, const struct resolution *found, enum origin origin,
                              bool set_aside)
{
    for (size_t i = 0; i < found->links.count; i++) {
        add_guarded_path(planner, found->links.items[i], set_aside);
        make_read_only(planner, found->links.items[i], origin);
    }
    if (!strings_contain(&planner->plan->folders_to_make, found->real))
        add_guarded_path(planner, found->real, set_aside);
    if (!found->cause)
        make_read_only(planner, found->real, origin);
}

void cover_protected(struct planner *planner, const struct resolution *found, enum origin origin, bool set_aside)
{
    for (size_t i = 0; i < found->links.count; i++)
        cover_name(planner, found->links.items[i], RULE_PROTECT, origin);
    cover_name(planner, found->real, RULE_PROTECT, origin);
    protect_by_mounts(planner, found, origin, set_aside);
}

static bool is_unprotected(const struct planner *planner, const struct resolution *found)
{
    const struct strings *unprotected = &planner->plan->unprotected;
    for (size_t i = 0; i < unprotected->count; i++)
        if (path_within(found->real, unprotected->items[i]) || strings_contain(&found->links, unprotected->items[i]))
            return true;
    return false;
}

void cover_unless_unprotected(struct planner *planner, const char *folder, const char *name)
{
    AUTO_RESOLUTION found;
    resolve_in(folder, name, &found);
    if (!is_unprotected(planner, &found))
        cover_protected(planner, &found, ORIGIN_PROTECT, false);
}

void cover_by_default(struct planner *planner, const char *folder, const char *name, bool set_aside)
{
    AUTO_RESOLUTION found;
    resolve_in(folder, name, &found);
    if (!is_unprotected(planner, &found))
        protect_by_mounts(planner, &found, ORIGIN_PROTECT, set_aside);
}
