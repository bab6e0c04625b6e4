#include "protocol/path_rules.h"

#include "base/path.h"
#include "base/pattern.h"

#include <string.h>

static const char *relative_in_any_case(const char *path, const char *folder)
{
    size_t length = folder[1] ? strlen(folder) : 0;
    if (strncasecmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

/* The length of the longest start of `path` that the rule names, or 0. */
static size_t named_length(const struct guard_rule *rule, const char *path, unsigned flags)
{
    const char *rest =
        flags & PATTERN_ANY_CASE ? relative_in_any_case(path, rule->base) : path_relative(path, rule->base);
    if (!rest || !rule->pattern[0])
        return rest ? strlen(rule->base) : 0;
    size_t length = pattern_match_length(rule->pattern, rest, flags);
    return length ? (size_t)(rest - path) + length : 0;
}

const struct guard_rule *path_rules_find(const struct guard_setup *setup, const char *path, unsigned flags)
{
    struct {
        const struct guard_rule *rule;
        size_t length;
    } denial = { 0 }, protection = { 0 }, grant = { 0 };
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        __auto_type best = rule->kind == RULE_DENY      ? &denial
                           : rule->kind == RULE_PROTECT ? &protection
                           : rule->kind == RULE_GRANT   ? &grant
                                                        : NULL;
        size_t length = best ? named_length(rule, path, flags | (setup->any_case ? PATTERN_ANY_CASE : 0)) : 0;
        if (length && length > best->length) {
            best->rule = rule;
            best->length = length;
        }
    }
    if (denial.rule && denial.length >= grant.length)
        return denial.rule;
    return protection.length >= grant.length ? protection.rule : NULL;
}

bool path_rules_deny_any(const struct guard_setup *setup)
{
    for (size_t i = 0; i < setup->rule_count; i++)
        if (setup->rules[i].kind == RULE_DENY)
            return true;
    return false;
}
