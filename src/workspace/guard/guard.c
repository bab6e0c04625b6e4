#include "workspace/guard/guard.h"

#include "base/path.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

struct guard {
    const struct guard_setup *setup;
};

struct guard *guard_open(const struct guard_setup *setup)
{
    struct guard *guard = calloc(1, sizeof(*guard));
    if (guard)
        guard->setup = setup;
    return guard;
}

void guard_close(struct guard *guard)
{
    free(guard);
}

struct guard_match guard_match_rules(const struct guard *guard, const char *path, mode_t type)
{
    (void)type;
    for (size_t i = 0; i < guard->setup->rule_count; i++) {
        const struct guard_rule *rule = &guard->setup->rules[i];
        if (rule->kind <= RULE_PROTECT && path_within(path, rule->base))
            return (struct guard_match){ rule->kind == RULE_DENY ? GUARD_DENIED : GUARD_PROTECTED, "protected",
                                         .stays = true };
    }
    return (struct guard_match){ 0 };
}

struct guard_match guard_classify(struct guard *guard, const char *path, mode_t type)
{
    struct guard_match match = guard_match_rules(guard, path, type);
    if (!match.kind && !S_ISDIR(type) && text_ends_with(path, "/.mcp.json"))
        match = (struct guard_match){ GUARD_FILE, "agents start its servers", .stays = false };
    return match;
}

struct guard_match guard_classify_aliases(struct guard *guard, dev_t device, ino_t inode)
{
    (void)guard, (void)device, (void)inode;
    return (struct guard_match){ 0 };
}

bool guard_accepts(struct guard *guard, const char *path, enum guard_kind kind, const struct guard_contents *old,
                   const struct guard_contents *new)
{
    (void)guard, (void)path, (void)kind, (void)old, (void)new;
    return false;
}

void guard_harmless_settings(const struct buffer *config, struct buffer *out)
{
    (void)config, (void)out;
}

int guard_preview(struct guard *guard, const struct guard_change *change, struct guard_preview *preview)
{
    (void)guard, (void)change, (void)preview;
    return 0;
}

void guard_preview_free(struct guard_preview *preview)
{
    strings_free(&preview->paths);
    free(preview->matches);
}

void guard_note_change(struct guard *guard, const struct guard_change *change)
{
    (void)guard, (void)change;
}

void guard_refresh(struct guard *guard)
{
    (void)guard;
}

size_t guard_git_folder_length(struct guard *guard, const char *path)
{
    const char *found = strstr(path, "/.git/");
    (void)guard;
    return found ? (size_t)(found - path) + 5 : 0;
}
