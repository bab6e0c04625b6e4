/* Without a broker nothing holds a rule by name, so each file that a pattern matches at the start gets a mount. This is
 * the one step that walks a tree. */
#include "base/pattern.h"
#include "plan/cover.h"
#include "plan/steps/steps.h"

#include <string.h>

enum { MAX_NAMES = 1000 * 1000, MAX_MATCHES = 1000 };

#define REMEDY "so name the folders or files themselves. `cordon doctor` tells why rules_by_name is missing"

struct search {
    struct planner *planner;
    const char *base;
    struct strings folders;             /* inside, yet to be listed */
    struct strings *denied, *protected; /* the host's paths */
    size_t *names_seen;
};

static bool is_searched(const struct plan *plan, const struct guard_rule *rule, const char *base)
{
    /* A stage's commit holds back what is protected. */
    bool staged = plan->policy->stage && rule->kind == RULE_PROTECT && path_within(base, plan->workspace);
    return rule->kind <= RULE_PROTECT && rule->pattern[0] && !staged && strcmp(rule->base, base) == 0;
}

/* A folder that cannot be listed may hold a match, and then counts as one. */
static void judge(struct search *search, const char *path, const char *source, bool is_folder, bool is_closed)
{
    const struct plan *plan = search->planner->plan;
    const char *rest = path_relative(path, search->base);
    bool denied = false;
    bool is_protected = false;
    bool goes_on = false;
    for (const struct guard_rule *rule = plan->rules.rules; rule < plan->rules.rules + plan->rules.rule_count; rule++) {
        if (!is_searched(plan, rule, search->base))
            continue;
        bool covers = pattern_covers(rule->pattern, rest, is_folder ? PATTERN_IS_FOLDER : 0);
        bool reaches = !covers && is_folder && pattern_reaches_into(rule->pattern, rest, 0);
        bool matches = covers || (reaches && is_closed);
        denied |= matches && rule->kind == RULE_DENY;
        is_protected |= matches && rule->kind == RULE_PROTECT;
        goes_on |= reaches;
    }
    const struct strings *earlier = search->protected;
    for (size_t i = 0; is_protected && i < earlier->count; i++)
        is_protected = !path_within(source, earlier->items[i]);
    if (denied || is_protected)
        strings_add(denied ? search->denied : search->protected, source);
    if (!denied && goes_on && !is_closed)
        strings_add(&search->folders, path);
}

static int search_folder(struct search *search, const char *path, cordon_error *error)
{
    char folder[PATH_MAX];
    const struct entry *holder = view_find(&search->planner->plan->view, path);
    if (!holder || !entry_source_of(holder, path, folder))
        return 0;
    AUTO_CLOSEDIR DIR *listing = host_lookup_listing(folder);
    if (!listing && errno == EACCES)
        judge(search, path, folder, true, true);
    for (struct dirent *child; listing && (child = host_lookup_next(listing, folder));) {
        char inside[PATH_MAX];
        char source[PATH_MAX];
        struct stat status;
        if (!path_join(inside, path, child->d_name) || !path_join(source, folder, child->d_name))
            return fail_errno(error, "look for a pattern's matches in '%.200s'", folder);
        bool is_folder = child->d_type == DT_UNKNOWN
                             ? host_lookup_status(source, &status) == 0 && S_ISDIR(status.st_mode)
                             : child->d_type == DT_DIR;
        judge(search, inside, source, is_folder, false);
        if (++*search->names_seen > MAX_NAMES)
            return fail(error, CORDON_ERROR_LIMIT, "a pattern would take a search of over %d files here, " REMEDY,
                        MAX_NAMES);
        if (search->denied->count + search->protected->count > MAX_MATCHES)
            return fail(error, CORDON_ERROR_LIMIT,
                        "the patterns match over %d files, each of which takes a mount here, " REMEDY, MAX_MATCHES);
    }
    return 0;
}

static int search_tree(struct search *search, cordon_error *error)
{
    int status = 0;
    strings_add(&search->folders, search->base);
    for (size_t i = 0; status == 0 && i < search->folders.count; i++)
        status = search_folder(search, search->folders.items[i], error);
    search->planner->plan->view.failed |= search->folders.failed;
    strings_free(&search->folders);
    return status;
}

/* An earlier sandbox may have made a link that matches, and must not hide the system by that. */
static void cover_match(struct planner *planner, const char *source, bool denied)
{
    AUTO_RESOLUTION found;
    if (resolve(source, &found) && denied && !planner_planted_link(planner, &found))
        cover_hidden(planner, &found, ORIGIN_DENY);
    else
        cover_protected(planner, &found, ORIGIN_PROTECT, false);
}

/* The entry that a pattern has matched as a whole. It is covered with a broker too, since Landlock's rights follow the
 * view. */
static const struct entry *matched_grant(const struct plan *plan, const struct guard_rule *rule)
{
    const struct entry *entry =
        rule->pattern[0] || rule->kind > RULE_PROTECT ? NULL : view_find(&plan->view, rule->base);
    if (!entry || entry->kind != ENTRY_BIND || S_ISLNK(entry->mode) || entry->origin == ORIGIN_PIN ||
        strcmp(entry->path, rule->base) != 0)
        return NULL;
    return rule->kind == RULE_DENY || entry->writable ? entry : NULL;
}

int step_pattern_matches(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    AUTO(strings_free) struct strings bases = { 0 };
    AUTO(strings_free) struct strings denied = { 0 };
    AUTO(strings_free) struct strings protected = { 0 };
    size_t names_seen = 0;
    int status = 0;
    for (size_t i = 0; i < plan->rules.rule_count; i++) {
        const struct guard_rule *rule = &plan->rules.rules[i];
        const struct entry *grant = matched_grant(plan, rule);
        if (grant)
            strings_add(rule->kind == RULE_DENY ? &denied : &protected, grant->source);
        if (!plan->needs_broker && is_searched(plan, rule, rule->base) && !strings_contain(&bases, rule->base))
            strings_add(&bases, rule->base);
    }
    for (size_t i = 0; status == 0 && i < bases.count; i++)
        status =
            search_tree(&(struct search){ planner, bases.items[i], { 0 }, &denied, &protected, &names_seen }, error);
    for (size_t i = 0; status == 0 && i < protected.count; i++)
        cover_match(planner, protected.items[i], false);
    for (size_t i = 0; status == 0 && i < denied.count; i++)
        cover_match(planner, denied.items[i], true);
    plan->view.failed |= bases.failed || denied.failed || protected.failed;
    return status;
}
