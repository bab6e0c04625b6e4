#include "workspace/guard/root_scan.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/clock.h"
#include "workspace/guard/classify.h"
#include "workspace/guard/fold.h"
#include "workspace/guard/folders.h"
#include "workspace/guard/guarded_links.h"
#include "workspace/guard/learning.h"
#include "workspace/guard/pointers.h"
#include "workspace/guard/table.h"

#include <string.h>

enum {
    NEAR_FOLDERS = 256,  /* are looked at for a repository, */
    NEAR_LISTINGS = 64,  /* and these are listed, */
    NEAR_ENTRIES = 4096, /* up to so many entries in all; */
    LISTED_FOLDERS = 64, /* besides the tops of the roots and the folders that the table names */
    LISTED_ENTRIES = 1 << 14,
    ALL_FOLDERS = 1 << 16,
    ALL_ENTRIES = 1 << 20,
    INNER_ENTRIES = 1 << 15, /* in the folders of submodules and worktrees */
    MAX_INNER_DEPTH = 16,
    SHORTEST_PAUSE_US = 10000,
    LONGEST_PAUSE_US = 5000000,
    PAUSE_PER_COST = 200,
};

struct scan {
    struct guard *guard;
    bool is_whole;
    struct strings first, folders; /* to be listed */
    struct strings git_folders;    /* whose submodules and worktrees have been learnt */
    size_t inner_budget;
};

static void scan_free(struct scan *scan)
{
    strings_free(&scan->first);
    strings_free(&scan->folders);
    strings_free(&scan->git_folders);
}

struct inner_listing {
    struct scan *scan;
    unsigned depth;
    bool in_git_folder;
};

/* A submodule's name may have slashes, and a command may have made a folder on the way look like a repository. */
static int visit_inner(void *context, const char *path, mode_t type)
{
    const struct inner_listing *listing = context;
    struct scan *scan = listing->scan;
    const char *name = path_name(path);
    bool holds_others = git_names_part(name) == PART_REPOSITORIES;
    bool is_gits_own = git_names_part(name) || strcmp(name, "objects") == 0 || strcmp(name, "lfs") == 0;
    if (!S_ISDIR(type) || listing->depth == MAX_INNER_DEPTH ||
        (!holds_others && listing->in_git_folder && (is_gits_own || listing->depth == 0)))
        return 0;
    struct inner_listing inner = { scan, listing->depth + 1, folders_facts(scan->guard, path) & FOLDER_IS_GIT };
    return lookahead_list(scan->guard, path, &scan->inner_budget, visit_inner, &inner) < 0 && errno == E2BIG ? -1 : 0;
}

static void learn_inner(struct scan *scan, const char *git_folder)
{
    struct inner_listing listing = { scan, 0, true };
    if (strings_contain(&scan->git_folders, git_folder))
        return;
    strings_add(&scan->git_folders, git_folder);
    /* Junk folders must not hide a real one. */
    if (lookahead_list(scan->guard, git_folder, &scan->inner_budget, visit_inner, &listing) < 0 && errno == E2BIG)
        scan->guard->is_overwhelmed = true;
}

static unsigned learn_folder(struct scan *scan, const char *folder)
{
    char common[PATH_MAX];
    unsigned facts = folders_facts(scan->guard, folder);
    if (scan->is_whole)
        return facts;
    if ((facts & FOLDER_HAS_GIT) && pointers_find_common(scan->guard, folder, common))
        learn_inner(scan, common);
    if (facts & FOLDER_IS_GIT)
        learn_inner(scan, folder);
    return facts;
}

static void list_first(struct scan *scan, const char *folder)
{
    if (scan->first.count < LISTED_FOLDERS + scan->guard->setup->area_count && state_root_of(scan->guard, folder) &&
        !strings_contain(&scan->first, folder))
        strings_add(&scan->first, folder);
}

static int visit_near(void *context, const char *path, mode_t type)
{
    struct scan *scan = context;
    char target[PATH_MAX];
    const char *name = classify_in_workspace(scan->guard, path);
    if (S_ISLNK(type) && guarded_links_follow(scan->guard, path, target))
        list_first(scan, target);
    else if (S_ISREG(type) && name && table_find(name, type))
        learning_note_links(scan->guard, path);
    else if (S_ISDIR(type) && classify_leads_to_listed(scan->guard, path))
        list_first(scan, path);
    else if (S_ISDIR(type) && scan->folders.count < NEAR_FOLDERS && !fold_is_named(path, ".git") &&
             !(name && table_is_exempt(name)))
        strings_add(&scan->folders, path);
    return 0;
}

static void add_roots(struct scan *scan, struct strings *folders)
{
    const struct guard_setup *setup = scan->guard->setup;
    for (uint8_t kind = AREA_WORKSPACE; kind >= AREA_GRANT; kind--)
        for (size_t i = 0; i < setup->area_count; i++)
            if (setup->areas[i].kind == kind)
                strings_add(folders, setup->areas[i].path);
}

/* A grant's own folders are many and of little account: it is the workspace in which git is run. */
static void look_near(struct scan *scan)
{
    struct guard *guard = scan->guard;
    size_t first_budget = LISTED_ENTRIES;
    size_t budget = NEAR_ENTRIES;
    add_roots(scan, &scan->first);
    for (size_t first = 0, next = 0; first < scan->first.count || next < scan->folders.count;) {
        bool is_first = first < scan->first.count;
        const char *folder = is_first ? scan->first.items[first++] : scan->folders.items[next++];
        bool is_bare = (learn_folder(scan, folder) & (FOLDER_IS_GIT | FOLDER_HAS_GIT)) == FOLDER_IS_GIT;
        if (is_first ? classify_in_workspace(guard, folder) != NULL : next <= NEAR_LISTINGS && budget && !is_bare)
            lookahead_list(guard, folder, is_first ? &first_budget : &budget, visit_near, scan);
    }
    guard->is_overwhelmed |= scan->first.failed || scan->folders.failed;
}

/* The plan has followed the links on the way to these, and has a rule for each. */
static void learn_rules(struct guard *guard)
{
    const struct guard_setup *setup = guard->setup;
    for (size_t i = 0; i < setup->rule_count; i++) {
        const struct guard_rule *rule = &setup->rules[i];
        AUTO_WAY(way);
        if ((rule->kind != RULE_HOLD && rule->kind != RULE_GIT_CONFIG) || !state_root_of(guard, rule->base))
            continue;
        lookahead_resolve(guard, "/", rule->base, &way);
        learning_mark_way_and_links(guard, &way);
        if (rule->pattern[0])
            continue;
        if (rule->kind == RULE_HOLD)
            learning_mark(guard, MARK_TREE, rule->base, "git's settings or the deployment config name it");
        else
            learning_mark(guard, MARK_CONFIG, rule->base, git_names_config_reason);
        learning_note_links(guard, rule->base);
    }
}

void root_scan_if_due(struct guard *guard, uint64_t now_us)
{
    if (now_us < guard->scan_due_us)
        return;
    AUTO(scan_free) struct scan scan = { guard, .inner_budget = INNER_ENTRIES };
    folders_forget(guard);
    learn_rules(guard);
    look_near(&scan);
    uint64_t end_us = clock_now_us();
    uint64_t pause_us = SHORTEST_PAUSE_US + PAUSE_PER_COST * (end_us - now_us);
    guard->scan_due_us = end_us + (pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US);
    guard->spent_us = 0;
}

static int visit_any(void *context, const char *path, mode_t type)
{
    struct scan *scan = context;
    if (!S_ISDIR(type))
        return 0;
    if (scan->folders.count == ALL_FOLDERS)
        return errno = E2BIG, -1;
    strings_add(&scan->folders, path);
    return 0;
}

/* No command can have put anything there. */
static bool is_closed_by_another(const char *folder)
{
    struct stat status;
    return errno == EACCES && lstat(folder, &status) == 0 && status.st_uid != geteuid();
}

static int look_everywhere(struct guard *guard)
{
    AUTO(scan_free) struct scan scan = { guard, .is_whole = true };
    size_t budget = ALL_ENTRIES;
    add_roots(&scan, &scan.folders);
    for (size_t i = 0; i < scan.folders.count; i++) {
        AUTO_FREE char *folder = take_pointer(&scan.folders.items[i]);
        learn_folder(&scan, folder);
        if (lookahead_list(guard, folder, &budget, visit_any, &scan) < 0 && !is_closed_by_another(folder))
            return -1;
    }
    return scan.folders.failed ? (errno = ENOMEM, -1) : 0;
}

/* What a command makes from then on is learnt as it is made. */
int root_scan_everything(struct guard *guard)
{
    if (!guard->is_scanned && guard->scan_failure != E2BIG) {
        guard->is_scanned = look_everywhere(guard) == 0;
        guard->scan_failure = errno;
    }
    errno = guard->scan_failure;
    return guard->is_scanned ? 0 : -1;
}
