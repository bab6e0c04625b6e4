#include "plan/guard_rules.h"

#include "base/path.h"
#include "protocol/path_rules.h"

#include <string.h>

void guard_rules_add_as(struct plan *plan, enum guard_rule_kind kind, enum origin origin, const char *base,
                        const char *pattern)
{
    struct guard_setup *rules = &plan->rules;
    struct guard_rule *rule = rules->rules;
    if (rules->failed)
        return;
    while (rule < rules->rules + rules->rule_count &&
           (rule->kind != kind || strcmp(rule->base, base) != 0 || strcmp(rule->pattern, pattern) != 0))
        rule++;
    size_t index = (size_t)(rule - rules->rules);
    if (index == rules->rule_count)
        guard_setup_add_rule(rules, kind, base, pattern);
    rules->failed |= rules->rule_count > PLAN_MAX_RULES;
    /* --unprotect lifts only ORIGIN_PROTECT, so any other origin is the stronger. */
    if (!rules->failed && (!rules->rules[index].origin || rules->rules[index].origin == ORIGIN_PROTECT))
        rules->rules[index].origin = (uint8_t)origin;
}

void guard_rules_add(struct plan *plan, enum origin origin, const char *base, const char *pattern)
{
    guard_rules_add_as(plan, origin >= ORIGIN_CREDENTIAL ? RULE_DENY : RULE_PROTECT, origin, base, pattern);
}

/* A grant that holds the workspace in its own place has the workspace's mount on top. One mounted elsewhere has not. */
static bool shows_workspace(const struct plan *plan, const struct entry *entry)
{
    return !plan->workspace_is_empty &&
           (path_within(entry->source, plan->workspace) ||
            (strcmp(entry->path, entry->source) != 0 && path_within(plan->workspace, entry->source)));
}

enum guard_area_kind guard_rules_root_kind(const struct plan *plan, const struct entry *entry)
{
    if (entry->kind != ENTRY_BIND || !entry->writable || !S_ISDIR(entry->mode))
        return AREA_DIRECT;
    /* A folder that the one around it shows already is part of that root. */
    if (entry->inherited && entry->origin != ORIGIN_WORKSPACE)
        return AREA_DIRECT;
    return shows_workspace(plan, entry) ? AREA_WORKSPACE : AREA_GRANT;
}

bool guard_rules_need_broker(const struct plan *plan)
{
    return path_rules_deny_any(&plan->rules);
}

/* A mount makes a rename across it fail, and one of its own name. Those that hide, and Cordon's own and --read's, stay
 * as a second wall. */
static bool is_replaced(const struct entry *entry)
{
    return entry->inherited &&
           (entry->origin == ORIGIN_PIN || entry->origin == ORIGIN_PROTECT || entry->origin == ORIGIN_WRITE);
}

void guard_rules_take_over(struct plan *plan, struct guard_setup *setup)
{
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++)
        guard_setup_add_rule(setup, rule->kind, rule->base, rule->pattern);
    for (struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        entry->idle |= is_replaced(entry) && guard_area_is_root(guard_setup_find_area(setup, entry->path));
    setup->any_case = plan->rules.any_case;
    plan->held_by_name = true;
}

void guard_rules_give_back(struct plan *plan)
{
    for (struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        entry->idle &= entry->kind != ENTRY_BIND;
    plan->held_by_name = false;
}

void guard_rules_for_host(const struct plan *plan, struct guard_setup *setup)
{
    const struct view *view = &plan->view;
    setup->failed |= !(setup->home = strdup(plan->home));
    setup->any_case = plan->rules.any_case;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (guard_rules_root_kind(plan, entry) != AREA_DIRECT)
            guard_setup_add_area(setup, entry->source, guard_rules_root_kind(plan, entry));
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++) {
        char source[PATH_MAX];
        const struct entry *holder = view_find(view, rule->base);
        while (holder && holder->kind != ENTRY_BIND)
            holder = view_parent(view, holder);
        bool moved = holder && entry_source_of(holder, rule->base, source);
        guard_setup_add_rule(setup, rule->kind, moved ? source : rule->base, rule->pattern);
    }
}
