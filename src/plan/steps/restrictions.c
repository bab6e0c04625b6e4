/* The policy's --deny and --protect, and the exceptions that --unprotect makes. */
#include "base/pattern.h"
#include "os/system_layout.h"
#include "plan/cover.h"
#include "plan/guard_rules.h"
#include "plan/path_patterns.h"
#include "plan/path_typos.h"
#include "plan/show.h"
#include "plan/steps/steps.h"
#include "protocol/path_rules.h"

#include <string.h>

/* An exception within a protected folder. */
static void reopen(struct planner *planner, const char *real)
{
    const struct entry *holder = view_find(&planner->plan->view, real);
    while (holder && holder->origin == ORIGIN_PIN)
        holder = view_parent(&planner->plan->view, holder);
    if (!holder || holder->origin != ORIGIN_PROTECT || strcmp(holder->path, real) == 0 || !planner_shows(planner, real))
        return;
    AUTO_RESOLUTION found;
    if (resolve(real, &found) && found.links.count == 0)
        show_found(planner, &found, ORIGIN_WRITE, true);
}

/* A restriction may also name a place inside, beneath a --mount. */
static bool resolve_restricted(const struct planner *planner, const char *path, struct resolution *found)
{
    char source[PATH_MAX];
    bool exists = resolve_in(planner->base, path, found);
    const struct entry *holder = view_find(&planner->plan->view, found->real);
    if (!holder || !entry_source_of(holder, found->real, source) || strcmp(source, found->real) == 0)
        return exists;
    resolution_free(found);
    return resolve(source, found);
}

static int add_patterns(struct planner *planner, const struct strings *values, enum origin origin, cordon_error *error)
{
    AUTO(strings_free) struct strings pairs = { 0 };
    for (size_t i = 0; i < values->count; i++) {
        int status = path_patterns_read(planner, values->items[i], &pairs, error);
        if (status < 0) {
            error_prefix(error, "%s: cannot use the pattern '%.200s'", origin_name(origin), values->items[i]);
            return status;
        }
    }
    for (size_t i = 0; i < pairs.count; i += 2) {
        AUTO_RESOLUTION folder;
        resolve_restricted(planner, pairs.items[i], &folder);
        if (system_layout_is_process_path(folder.real))
            return fail(error, CORDON_ERROR_INVALID, "%s: no pattern holds in /proc", origin_name(origin));
        path_patterns_add_rule(planner, origin, folder.real, pairs.items[i + 1]);
        for (size_t link = 0; link < folder.links.count; link++)
            cover_name(planner, folder.links.items[link], RULE_PROTECT, ORIGIN_PROTECT);
    }
    return 0;
}

/* Typos show against the host's files. */
static int check_typos(const struct planner *planner, const char *key, const char *path, const struct resolution *found,
                       cordon_error *error)
{
    char source[PATH_MAX];
    const struct entry *holder = path[0] == '/' ? view_find(&planner->plan->view, path) : NULL;
    bool is_moved = holder && entry_source_of(holder, path, source) && strcmp(holder->path, holder->source) != 0;
    return path_typos_check(planner->policy, planner->base, key, is_moved ? source : path, found, error);
}

/* Such a pattern matches the path that it spells, which so needs no rule of its own. */
static bool is_only_pattern(const char *value, const struct resolution *found)
{
    return found->cause == ENOENT && strpbrk(value, "*?") && !strchr(value, '[');
}

static int protect_stated(struct planner *planner, cordon_error *error)
{
    for (size_t i = 0; i < planner->policy->protect.count; i++) {
        AUTO_RESOLUTION found;
        resolve_restricted(planner, planner->policy->protect.items[i], &found);
        if (check_typos(planner, "protect", planner->policy->protect.items[i], &found, error) < 0)
            return -CORDON_ERROR_INVALID;
        if (!is_only_pattern(planner->policy->protect.items[i], &found))
            cover_protected(planner, &found, ORIGIN_PROTECT, false);
    }
    return 0;
}

static int deny(struct planner *planner, const char *path, cordon_error *error)
{
    AUTO_RESOLUTION found;
    bool exists = resolve_restricted(planner, path, &found);
    if (system_layout_is_process_path(found.real))
        return fail(error, CORDON_ERROR_INVALID, "deny: '%s' is in /proc, where nothing can be hidden", path);
    if (exists) {
        cover_hidden(planner, &found, ORIGIN_DENY);
        return 0;
    }
    if (found.cause != ENOENT && found.cause != ENOTDIR && found.cause != EACCES)
        return fail(error, CORDON_ERROR_INVALID, "deny: cannot use '%s': %s", path, strerror(found.cause));
    if (check_typos(planner, "deny", path, &found, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (is_only_pattern(path, &found))
        return 0;
    cover_hidden(planner, &found, ORIGIN_DENY);
    cover_protected(planner, &found, ORIGIN_PROTECT, false);
    return 0;
}

/* The denied path that the grant lies in, or the protected one that it would open; or NULL. */
static const char *restriction_around(const struct plan *plan, const struct entry *grant)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->origin == ORIGIN_DENY && path_within(grant->source, entry->path))
            return entry->path;
    const struct guard_rule *rule = path_rules_find(&plan->rules, grant->source, PATTERN_IS_FOLDER);
    if (rule && (rule->kind == RULE_DENY || grant->writable))
        return rule->base;
    for (size_t i = 0; grant->writable && i < plan->guarded_count; i++)
        if (path_within(grant->source, plan->guarded[i].path))
            return plan->guarded[i].path;
    return NULL;
}

/* The more specific rule wins, so a link need not leave its folder to widen the sandbox. */
static int check_linked_grants(const struct planner *planner, cordon_error *error)
{
    const struct view *view = &planner->plan->view;
    for (const struct entry *grant = view->entries; grant < view->entries + view->count; grant++) {
        bool linked = grant->kind == ENTRY_BIND && grant->origin >= ORIGIN_WRITE && grant->origin <= ORIGIN_MOUNT &&
                      strings_contain(&planner->linked, grant->source);
        const char *restricted = linked ? restriction_around(planner->plan, grant) : NULL;
        if (restricted)
            return fail(error, CORDON_ERROR_REFUSED,
                        "%s: a link, which a sandbox could have made, leads into the denied or protected '%s'; if you "
                        "mean it, name '%s' itself",
                        origin_name(grant->origin), restricted, grant->source);
    }
    return 0;
}

/* An empty workspace is the sandbox's own, and a relative path would quietly mean the host's folder instead. */
static int check_relative(const struct planner *planner, const char *key, const struct strings *paths,
                          cordon_error *error)
{
    for (size_t i = 0; planner->plan->workspace_is_empty && i < paths->count; i++)
        if (paths->items[i][0] != '/')
            return fail(error, CORDON_ERROR_INVALID, "%s: '%s' starts from the workspace, which is an empty one", key,
                        paths->items[i]);
    return 0;
}

int step_restrictions(struct planner *planner, cordon_error *error)
{
    const cordon_policy *policy = planner->policy;
    const struct view *view = &planner->plan->view;
    int status = check_relative(planner, "deny", &policy->deny, error);
    if (status < 0 || (status = check_relative(planner, "protect", &policy->protect, error)) < 0)
        return status;
    if ((status = add_patterns(planner, &policy->deny, ORIGIN_DENY, error)) < 0 ||
        (status = add_patterns(planner, &policy->protect, ORIGIN_PROTECT, error)) < 0)
        return status;
    for (size_t i = 0, count = view->count; i < count; i++)
        if (view->entries[i].origin == ORIGIN_READ && view->entries[i].kind == ENTRY_BIND)
            cover_pin_parents(planner, view->entries[i].path);
    const struct strings *obeyed = &planner->plan->config.guarded_files;
    for (size_t i = 0; !planner->plan->workspace_is_empty && i < obeyed->count; i++)
        guard_rules_add_as(planner->plan, RULE_HOLD, ORIGIN_PROTECT, planner->plan->workspace, obeyed->items[i]);
    for (size_t i = 0; i < policy->files.count; i++)
        cover_unless_unprotected(planner, "/", policy->files.items[i]);
    if (status == 0)
        status = protect_stated(planner, error);
    for (size_t i = 0; i < planner->plan->unprotected.count; i++)
        reopen(planner, planner->plan->unprotected.items[i]);
    if (status == 0 && planner->plan->unprotected.count)
        status = protect_stated(planner, error); /* what lies within an exception has only now become writable */
    for (size_t i = 0; status == 0 && i < policy->deny.count; i++)
        status = deny(planner, policy->deny.items[i], error);
    return status < 0 ? status : check_linked_grants(planner, error);
}
