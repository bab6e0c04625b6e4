#include "plan/path_patterns.h"

#include "base/pattern.h"
#include "plan/guard_rules.h"
#include "policy/option_value.h"

#include <string.h>

/* Writes the pattern with a slash before each of its names, and nothing else between them. */
static int add_pair(const char *folder, const char *text, bool at_any_depth, struct strings *pairs, cordon_error *error)
{
    AUTO(buffer_free) struct buffer pattern = { 0 };
    buffer_add_text(&pattern, at_any_depth ? "/**" : "");
    for (const char *at = text; *(at += strspn(at, "/")); at += strcspn(at, "/")) {
        int length = (int)strcspn(at, "/");
        if (length == 2 && text_after(at, ".."))
            return fail(error, CORDON_ERROR_INVALID, "'..' cannot follow a wildcard");
        if (length != 1 || *at != '.')
            buffer_add_format(&pattern, "/%.*s", length, at);
    }
    buffer_add_text(&pattern, text_ends_with(text, "/") ? "/" : "");
    strings_add(pairs, folder);
    strings_adopt(pairs, buffer_take(&pattern));
    return pairs->failed ? fail_memory(error) : 0;
}

static bool exists(const char *path)
{
    struct stat status;
    return host_lookup_status(path, &status) == 0;
}

/* A name with a wildcard starts the pattern. If there is a folder of that very name, a later one may start it too. */
static int read_from(const char *start, const char *text, struct strings *pairs, cordon_error *error)
{
    char folder[PATH_MAX];
    char name[PATH_MAX];
    char next[PATH_MAX];
    const char *slash = strchr(text, '/');
    text_print(folder, sizeof(folder), "%s", text[0] == '/' ? "/" : start);
    for (const char *at = text; *(at += strspn(at, "/")); at += strlen(name)) {
        if (!text_print(name, sizeof(name), "%.*s", (int)strcspn(at, "/"), at) || !path_join(next, folder, name))
            return fail(error, CORDON_ERROR_INVALID, "it is longer than %d bytes", PATH_MAX - 1);
        if (pattern_has_wildcard(name)) {
            int status = pattern_is_valid(at) ? add_pair(folder, at, !slash || !slash[1], pairs, error) : 0;
            if (status == 0 && !exists(next) && !pattern_is_valid(at) && strpbrk(at, "*?"))
                return fail(error, CORDON_ERROR_INVALID, "a '[' is not closed, or names no class: write [[] for a '['");
            if (status < 0 || !exists(next))
                return status;
        }
        memcpy(folder, next, strlen(next) + 1);
    }
    return 0;
}

int path_patterns_read(const struct planner *planner, const char *value, struct strings *pairs, cordon_error *error)
{
    char current[PATH_MAX];
    if (!pattern_has_wildcard(value))
        return 0;
    const char *mark = value[0] == '/' ? strstr(value, OPTION_PATTERN_START) : NULL;
    if (!mark || !text_print(current, sizeof(current), "%.*s/", (int)(mark - value), value) || !exists(current))
        return read_from(planner->base, value, pairs, error);
    const char *typed = mark + strlen(OPTION_PATTERN_START);
    int status = read_from(current, typed += strspn(typed, "/"), pairs, error);
    if (status < 0 || planner->plan->workspace_is_empty || text_after(typed, "./") || text_after(typed, "../"))
        return status;
    return read_from(planner->base, typed, pairs, error);
}

bool path_patterns_deny(const struct planner *planner, const char *real)
{
    AUTO(strings_free) struct strings pairs = { 0 };
    for (size_t i = 0; i < planner->policy->deny.count; i++)
        if (path_patterns_read(planner, planner->policy->deny.items[i], &pairs, NULL) < 0)
            return true;
    for (size_t i = 0; i < pairs.count; i += 2) {
        AUTO_RESOLUTION folder;
        resolve(pairs.items[i], &folder);
        const char *rest = path_relative(real, folder.real);
        if (rest && pattern_covers(pairs.items[i + 1], rest, 0))
            return true;
    }
    return false;
}

/* `name` is the entry's path, on the host or inside. */
static void add_to_entry(struct plan *plan, const struct entry *entry, const char *name, enum origin origin,
                         const char *folder, const char *pattern)
{
    char base[PATH_MAX];
    const char *below = path_relative(folder, name);
    const char *above = path_relative(name, folder);
    if (below) {
        const struct entry *shown = path_join(base, entry->path, below) ? view_find(&plan->view, base) : NULL;
        plan->rules.failed |= !shown;
        if (shown && shown->kind == ENTRY_BIND)
            guard_rules_add(plan, origin, base, pattern);
        return;
    }
    if (!above)
        return;
    /* A grant that is more specific wins. What is shown unasked never does. */
    size_t matched = pattern_match_length(pattern, above, S_ISDIR(entry->mode) ? PATTERN_IS_FOLDER : 0);
    if (matched == strlen(above) || (matched && entry->origin < ORIGIN_WORKSPACE))
        guard_rules_add(plan, origin, entry->path, "");
    AUTO(strings_free) struct strings patterns = { 0 };
    if (S_ISDIR(entry->mode))
        pattern_descend(pattern, above, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        guard_rules_add(plan, origin, entry->path, patterns.items[i]);
    plan->rules.failed |= patterns.failed;
}

void path_patterns_add_rule(struct planner *planner, enum origin origin, const char *folder, const char *pattern)
{
    struct plan *plan = planner->plan;
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        if (entry->kind != ENTRY_BIND || entry->origin == ORIGIN_PIN || S_ISCHR(entry->mode) ||
            (origin == ORIGIN_PROTECT && !entry->writable))
            continue;
        add_to_entry(plan, entry, entry->source, origin, folder, pattern);
        if (strcmp(entry->path, entry->source) != 0)
            add_to_entry(plan, entry, entry->path, origin, folder, pattern);
    }
}
