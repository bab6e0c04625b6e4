/* The view says by its nesting what is read-only or open again within something else. The rules must say it by name. */
#include "base/pattern.h"
#include "plan/guard_rules.h"
#include "plan/steps/steps.h"
#include "protocol/path_rules.h"

#include <string.h>

static bool only_restricts(const struct entry *entry)
{
    return entry->origin == ORIGIN_PIN || entry->origin >= ORIGIN_PROTECT || entry->kind == ENTRY_LINK;
}

static void add_for_entry(struct plan *plan, const struct entry *entry)
{
    bool is_exception = path_rules_find(&plan->rules, entry->path, S_ISDIR(entry->mode) ? PATTERN_IS_FOLDER : 0);
    if (is_exception)
        guard_setup_add_rule(&plan->rules, RULE_GRANT, entry->path, "");
    if (entry->writable || (entry->kind != ENTRY_BIND && entry->kind != ENTRY_FILE) || S_ISCHR(entry->mode))
        return;
    const struct entry *parent = entry->origin == ORIGIN_SYSTEM ? NULL : view_parent(&plan->view, entry);
    if (is_exception || (parent && parent->kind == ENTRY_BIND && parent->writable))
        guard_rules_add(plan, entry->origin, entry->path, "");
}

static bool is_only_protected(const struct plan *plan, const char *path)
{
    const struct guard_rule *found = path_rules_find(&plan->rules, path, PATTERN_IS_FOLDER);
    for (size_t i = 0; found && i < plan->rules.rule_count; i++) {
        const struct guard_rule *rule = &plan->rules.rules[i];
        if (rule->kind == RULE_PROTECT && rule->origin != ORIGIN_PROTECT && path_within(path, rule->base))
            return false;
    }
    return found && found->kind == RULE_PROTECT;
}

static void add_unprotected(struct planner *planner, const char *real)
{
    struct plan *plan = planner->plan;
    AUTO(strings_free) struct strings paths = { 0 };
    planner_find_visible(planner, real, false, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (is_only_protected(plan, paths.items[i]))
            guard_setup_add_rule(&plan->rules, RULE_GRANT, paths.items[i], "");
        guard_setup_add_rule(&plan->rules, RULE_UNPROTECT, paths.items[i], "");
    }
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && entry->writable && path_within(entry->source, real) &&
            !strings_contain(&paths, entry->path))
            guard_setup_add_rule(&plan->rules, RULE_UNPROTECT, entry->path, "");
}

/* Whether the last name that exists on the way to `path` also answers to its other case. */
static bool ignores_case(char path[PATH_MAX])
{
    struct stat status;
    struct stat other;
    while (host_lookup_status(path, &status) < 0)
        if (!path_to_parent(path))
            return false;
    bool has_letter = false;
    for (char *at = strrchr(path, '/'); *at; at++)
        if ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') {
            *at ^= 0x20;
            has_letter = true;
        }
    return has_letter && host_lookup_status(path, &other) == 0 && other.st_dev == status.st_dev &&
           other.st_ino == status.st_ino;
}

/* On such a file system, as on a Windows drive, another spelling would get past a rule. */
static void note_letter_case(struct plan *plan)
{
    struct guard_setup *rules = &plan->rules;
    for (size_t i = 0; !rules->any_case && !rules->failed && i < rules->rule_count; i++) {
        char source[PATH_MAX];
        const struct guard_rule *rule = &rules->rules[i];
        const struct entry *holder = rule->kind <= RULE_PROTECT ? view_find(&plan->view, rule->base) : NULL;
        while (holder && holder->kind != ENTRY_BIND)
            holder = view_parent(&plan->view, holder);
        rules->any_case = holder && entry_source_of(holder, rule->base, source) && ignores_case(source);
    }
}

/* One denial has the broker make every open. That is worth it for the user's own, and for a credential store that is a
 * file, whose mount goes when its tool saves it by rename. A folder keeps its mount, and what is missing has nothing to
 * hide yet: where there are only such, their names are just kept from changes. */
static void relax_default_denials(struct planner *planner)
{
    struct guard_setup *rules = &planner->plan->rules;
    if (planner->has_secret_file || rules->failed)
        return;
    for (size_t i = 0; i < rules->rule_count; i++)
        if (rules->rules[i].kind == RULE_DENY && rules->rules[i].origin == ORIGIN_DENY)
            return;
    for (size_t i = 0; i < rules->rule_count; i++)
        if (rules->rules[i].kind == RULE_DENY)
            rules->rules[i].kind = RULE_PROTECT;
}

int step_rule_exceptions(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    (void)error;
    relax_default_denials(planner);
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (!only_restricts(entry))
            add_for_entry(plan, entry);
    for (size_t i = 0; i < plan->unprotected.count; i++)
        add_unprotected(planner, plan->unprotected.items[i]);
    note_letter_case(plan);
    return 0;
}
