#include "workspace/guard/rules.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "protocol/path_rules.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/table.h"

#include <string.h>

static const struct guard_match denied = { GUARD_DENIED, "denied", .stays = true };
static const struct guard_match protected = { GUARD_PROTECTED, "protected", .stays = true };

static unsigned flags_for(mode_t type)
{
    return S_ISDIR(type) ? PATTERN_IS_FOLDER : 0;
}

bool rules_names_beneath(const struct guard_setup *setup, const struct guard_rule *rule, const char *path)
{
    return setup->any_case ? fold_relative(rule->base, path) != NULL : path_within(rule->base, path);
}

/* A link in place of a folder would give a protected name to whatever it leads to. */
static bool is_on_the_way(const struct guard_setup *setup, const char *path)
{
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        if ((rule->kind == RULE_DENY || rule->kind == RULE_PROTECT) && rules_names_beneath(setup, rule, path))
            return true;
    }
    return false;
}

struct guard_match rules_match(const struct guard_setup *setup, const char *path, mode_t type)
{
    const struct guard_rule *rule = path_rules_find(setup, path, flags_for(type));
    if (rule)
        return rule->kind == RULE_DENY ? denied : protected;
    return S_ISLNK(type) && is_on_the_way(setup, path) ? protected : (struct guard_match){ 0 };
}

bool rules_unprotect(const struct guard_setup *setup, const char *path, mode_t type)
{
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        const char *rest = rule->kind == RULE_UNPROTECT ? path_relative(path, rule->base) : NULL;
        if (rest && (!rule->pattern[0] || (*rest && pattern_covers(rule->pattern, rest, flags_for(type)))))
            return true;
    }
    return false;
}

static bool matches_at_any_depth(const char *pattern)
{
    const char *slash = strchr(pattern, '/');
    return !slash || !slash[1] || text_after(pattern, "**/");
}

bool rules_hold(const struct guard_setup *setup, const char *path, mode_t type)
{
    /* A link can stand for a folder. */
    unsigned flags = PATTERN_ANY_CASE | (S_ISLNK(type) ? PATTERN_IS_FOLDER : 0);
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        const char *rest = rule->kind == RULE_HOLD && rule->pattern[0] ? path_relative(path, rule->base) : NULL;
        if (!rest || !*rest || (matches_at_any_depth(rule->pattern) && table_is_exempt(rest)))
            continue;
        if (pattern_covers(rule->pattern, rest, flags) ||
            (S_ISLNK(type) && pattern_depends_on(rule->pattern, rest, flags)))
            return true;
    }
    return false;
}

bool rules_depend_on(const struct guard_rule *rule, const char *folder)
{
    const unsigned flags = PATTERN_IS_FOLDER | PATTERN_ANY_CASE;
    if (fold_relative(rule->base, folder))
        return true;
    const char *rest = fold_relative(folder, rule->base);
    return rest && (!rule->pattern[0] || pattern_covers(rule->pattern, rest, flags) ||
                    pattern_depends_on(rule->pattern, rest, flags));
}
