#include "fleet/local/explain_paths.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/guard_rules.h"
#include "plan/resolve.h"
#include "protocol/path_rules.h"
#include "workspace/guard/guard.h"

#include <string.h>

struct path_verdict {
    const char *access, *rule, *remedy;
    char rule_path[2 * PATH_MAX]; /* or "" */
    char reason[256];             /* or "" */
};

static const char *access_of(const struct entry *entry)
{
    if (!entry || entry->kind == ENTRY_HIDDEN || entry->origin == ORIGIN_PARENT)
        return "hidden";
    if (entry->kind != ENTRY_BIND)
        return entry->is_home_to_keep ? "kept" : "private";
    if (entry->cache)
        return "cache";
    if (entry->copy_on_write)
        return "copy";
    return entry->writable || S_ISCHR(entry->mode) ? "write" : "read";
}

/* No grant of files opens a socket, where the kernel can close one. */
static const char *access_of_socket(const struct entry *entry, bool closes_sockets)
{
    return entry->origin == ORIGIN_SOCKET || !closes_sockets ? "connect" : "closed";
}

static const char *remedy_for(enum origin origin, bool writable)
{
    if (origin == ORIGIN_PRIVATE || origin == ORIGIN_GENERATED || origin == ORIGIN_PARENT)
        return "--read or --write shows the host's";
    if (origin == ORIGIN_CREDENTIAL)
        return "--read, with allow_credentials: true in the deployment config";
    if (origin == ORIGIN_PROTECT)
        return "--unprotect";
    return origin == ORIGIN_CACHE || origin == ORIGIN_CORDON || origin == ORIGIN_DENY || writable ? NULL : "--write";
}

static void judge_by_rule(const struct guard_rule *rule, struct path_verdict *verdict)
{
    *verdict = (struct path_verdict){ rule->kind == RULE_DENY ? "hidden" : "read", origin_name(rule->origin),
                                      .remedy = remedy_for(rule->origin, false) };
    const char *base = rule->pattern[0] && !rule->base[1] ? "" : rule->base;
    const char *slash = !rule->pattern[0] || rule->pattern[0] == '/' ? "" : "/";
    text_print(verdict->rule_path, sizeof(verdict->rule_path), "%s%s%s", base, slash, rule->pattern);
}

/* Whether the list has the rule already, as an entry or as a denial of the same path. */
static bool is_listed(const struct plan *plan, const struct guard_rule *rule)
{
    if (rule->pattern[0])
        return false;
    const struct entry *entry = view_find(&plan->view, rule->base);
    return (entry && !entry->writable && strcmp(entry->path, rule->base) == 0) ||
           path_rules_find(&plan->rules, rule->base, 0) != rule;
}

static json_t *describe(const char *path, const char *access, const char *rule, const char *source)
{
    return json_pack("{so ss ss so}", "path", json_text(path), "access", access, "rule", rule, "source",
                     json_text(source));
}

json_t *explain_paths_list(const struct plan *plan, bool guarded, bool closes_sockets)
{
    json_t *list = json_array();
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        bool moved = entry->kind == ENTRY_BIND && strcmp(entry->path, entry->source) != 0;
        bool is_socket = entry->kind == ENTRY_BIND && S_ISSOCK(entry->mode);
        const char *access = is_socket ? access_of_socket(entry, closes_sockets) : access_of(entry);
        if (entry->kind != ENTRY_LINK && entry->origin != ORIGIN_PIN && (!entry->idle || entry->origin == ORIGIN_DENY))
            json_array_append_new(
                list, describe(entry->path, access, origin_name(entry->origin), moved ? entry->source : NULL));
    }
    for (size_t i = 0; guarded && i < plan->rules.rule_count; i++) {
        const struct guard_rule *rule = &plan->rules.rules[i];
        struct path_verdict verdict;
        if (rule->kind > RULE_PROTECT || is_listed(plan, rule))
            continue;
        judge_by_rule(rule, &verdict);
        json_array_append_new(list, describe(verdict.rule_path, verdict.access, verdict.rule, NULL));
    }
    return list;
}

static bool is_only_reported(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->guarded_count; i++)
        if (!plan->guarded[i].existed && path_within(path, plan->guarded[i].path))
            return true;
    return false;
}

/* False when out of memory. */
static bool judge_by_guard(const struct plan *plan, const char *source, mode_t type, struct path_verdict *verdict)
{
    AUTO(guard_setup_free) struct guard_setup setup = { 0 };
    guard_rules_for_host(plan, &setup);
    struct guard *guard = setup.failed ? NULL : guard_open(&setup);
    if (!guard)
        return false;
    struct guard_match match = { 0 };
    if (guard_area_is_root(guard_setup_find_area(&setup, source)))
        match = guard_classify(guard, source, type);
    if (match.kind) {
        *verdict =
            (struct path_verdict){ match.kind >= GUARD_PROTECTED ? "read" : "held", "guard", .remedy = "--unprotect" };
        text_print(verdict->reason, sizeof(verdict->reason), "%s", match.reason ? match.reason : "");
    }
    guard_close(guard);
    return true;
}

static bool judge(const struct plan *plan, bool guarded, const struct resolution *found, struct path_verdict *verdict)
{
    char source[PATH_MAX];
    const struct entry *entry = view_find(&plan->view, found->real);
    while (entry && entry->origin == ORIGIN_PIN)
        entry = view_parent(&plan->view, entry);
    /* What the host has in a folder that the sandbox gets its own of is out of sight. */
    bool replaced = entry && entry->kind != ENTRY_BIND && strcmp(entry->path, found->real) != 0 && !found->cause &&
                    entry->kind != ENTRY_PROC;
    bool is_own = !entry || (entry->kind == ENTRY_PRIVATE && entry->origin == ORIGIN_SYSTEM);
    *verdict =
        (struct path_verdict){ replaced ? "hidden" : access_of(entry), entry ? origin_name(entry->origin) : "default",
                               .remedy =
                                   remedy_for(is_own ? ORIGIN_PRIVATE : entry->origin, entry && entry->writable) };
    text_print(verdict->rule_path, sizeof(verdict->rule_path), "%s", entry ? entry->path : "");
    if (!entry || !entry_source_of(entry, found->real, source))
        return true;
    if (!guarded) {
        if (entry->writable && is_only_reported(plan, found->real))
            *verdict = (struct path_verdict){ "reported", "protect", .remedy = "--unprotect" };
        return true;
    }
    mode_t type = found->cause ? S_IFREG : found->status.st_mode & S_IFMT;
    const struct guard_rule *rule = path_rules_find(&plan->rules, found->real, S_ISDIR(type) ? PATTERN_IS_FOLDER : 0);
    if (rule && (entry->writable || rule->kind == RULE_DENY))
        judge_by_rule(rule, verdict);
    return rule || !entry->writable || judge_by_guard(plan, source, type, verdict);
}

/* Corrects the verdict on a file for one that is a socket. */
static void judge_socket(const struct entry *entry, bool closes_sockets, struct path_verdict *verdict)
{
    if (!text_equal(verdict->access, "hidden") && entry && entry->kind == ENTRY_BIND)
        verdict->access = access_of_socket(entry, closes_sockets);
    if (text_equal(verdict->access, "connect") || text_equal(verdict->rule, origin_name(ORIGIN_DENY)) ||
        text_equal(verdict->rule, origin_name(ORIGIN_CORDON)))
        verdict->remedy = NULL;
    else if (text_equal(verdict->rule, origin_name(ORIGIN_CREDENTIAL)))
        verdict->remedy = "--socket, with allow_credentials: true in the deployment config";
    else
        verdict->remedy = "--socket";
}

static json_t *text_or_null(const char *text)
{
    return json_text(text[0] ? text : NULL);
}

json_t *explain_paths_judge(const struct plan *plan, bool guarded, bool closes_sockets, const char *subject,
                            cordon_error *error)
{
    char current[PATH_MAX];
    struct path_verdict verdict;
    const char *in_home = strcmp(subject, "~") == 0 ? "" : text_after(subject, "~/");
    if (!in_home && subject[0] != '/' && !getcwd(current, sizeof(current))) {
        error_set_errno(error, "find the current directory");
        return NULL;
    }
    AUTO_RESOLUTION found;
    resolve_in(in_home ? plan->home : subject[0] == '/' ? "/" : current, in_home ? in_home : subject, &found);
    if (!judge(plan, guarded, &found, &verdict))
        return NULL;
    if (!found.cause && S_ISSOCK(found.status.st_mode))
        judge_socket(view_find(&plan->view, found.real), closes_sockets, &verdict);
    return json_pack("{so ss so ss ss so so so}", "subject", json_text(subject), "kind", "path", "target",
                     json_text(found.real), "access", verdict.access, "rule", verdict.rule, "rule_path",
                     text_or_null(verdict.rule_path), "remedy", json_text(verdict.remedy), "reason",
                     text_or_null(verdict.reason));
}
