#include "workspace/guard/survey.h"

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

struct survey {
    struct guard *guard;
    bool is_whole;
    struct strings first, folders; /* to be listed */
    struct strings git_folders;    /* whose submodules and worktrees have been learnt */
    size_t inner_budget;
};

static void survey_free(struct survey *survey)
{
    strings_free(&survey->first);
    strings_free(&survey->folders);
    strings_free(&survey->git_folders);
}

struct inner_listing {
    struct survey *survey;
    unsigned depth;
    bool in_git_folder;
};

/* A submodule's name may have slashes, and a command may have made a folder on the way look like a repository. */
static int visit_inner(void *context, const char *path, mode_t type)
{
    const struct inner_listing *listing = context;
    struct survey *survey = listing->survey;
    const char *name = path_name(path);
    bool holds_others = git_names_part(name) == PART_REPOSITORIES;
    bool is_gits_own = git_names_part(name) || strcmp(name, "objects") == 0 || strcmp(name, "lfs") == 0;
    if (!S_ISDIR(type) || listing->depth == MAX_INNER_DEPTH ||
        (!holds_others && listing->in_git_folder && (is_gits_own || listing->depth == 0)))
        return 0;
    struct inner_listing inner = { survey, listing->depth + 1, folders_facts(survey->guard, path) & FOLDER_IS_GIT };
    return lookahead_list(survey->guard, path, &survey->inner_budget, visit_inner, &inner) < 0 && errno == E2BIG ? -1
                                                                                                                 : 0;
}

static void learn_inner(struct survey *survey, const char *git_folder)
{
    struct inner_listing listing = { survey, 0, true };
    if (strings_contain(&survey->git_folders, git_folder))
        return;
    strings_add(&survey->git_folders, git_folder);
    /* Junk folders must not hide a real one. */
    if (lookahead_list(survey->guard, git_folder, &survey->inner_budget, visit_inner, &listing) < 0 && errno == E2BIG)
        survey->guard->is_overwhelmed = true;
}

static unsigned learn_folder(struct survey *survey, const char *folder)
{
    char common[PATH_MAX];
    unsigned facts = folders_facts(survey->guard, folder);
    if (survey->is_whole)
        return facts;
    if ((facts & FOLDER_HAS_GIT) && pointers_find_common(survey->guard, folder, common))
        learn_inner(survey, common);
    if (facts & FOLDER_IS_GIT)
        learn_inner(survey, folder);
    return facts;
}

static void list_first(struct survey *survey, const char *folder)
{
    if (survey->first.count < LISTED_FOLDERS + survey->guard->setup->area_count &&
        state_root_of(survey->guard, folder) && !strings_contain(&survey->first, folder))
        strings_add(&survey->first, folder);
}

static int visit_near(void *context, const char *path, mode_t type)
{
    struct survey *survey = context;
    char target[PATH_MAX];
    const char *name = classify_in_workspace(survey->guard, path);
    if (S_ISLNK(type) && guarded_links_follow(survey->guard, path, target))
        list_first(survey, target);
    else if (S_ISREG(type) && name && table_find(name, type))
        learning_note_links(survey->guard, path);
    else if (S_ISDIR(type) && classify_leads_to_listed(survey->guard, path))
        list_first(survey, path);
    else if (S_ISDIR(type) && survey->folders.count < NEAR_FOLDERS && !fold_is_named(path, ".git") &&
             !(name && table_is_exempt(name)))
        strings_add(&survey->folders, path);
    return 0;
}

static void add_roots(struct survey *survey, struct strings *folders)
{
    const struct guard_setup *setup = survey->guard->setup;
    for (uint8_t kind = AREA_WORKSPACE; kind >= AREA_GRANT; kind--)
        for (size_t i = 0; i < setup->area_count; i++)
            if (setup->areas[i].kind == kind)
                strings_add(folders, setup->areas[i].path);
}

/* A grant's own folders are many and of little account: it is the workspace in which git is run. */
static void look_near(struct survey *survey)
{
    struct guard *guard = survey->guard;
    size_t first_budget = LISTED_ENTRIES;
    size_t budget = NEAR_ENTRIES;
    add_roots(survey, &survey->first);
    for (size_t first = 0, next = 0; first < survey->first.count || next < survey->folders.count;) {
        bool is_first = first < survey->first.count;
        const char *folder = is_first ? survey->first.items[first++] : survey->folders.items[next++];
        bool is_bare = (learn_folder(survey, folder) & (FOLDER_IS_GIT | FOLDER_HAS_GIT)) == FOLDER_IS_GIT;
        if (is_first ? classify_in_workspace(guard, folder) != NULL : next <= NEAR_LISTINGS && budget && !is_bare)
            lookahead_list(guard, folder, is_first ? &first_budget : &budget, visit_near, survey);
    }
    guard->is_overwhelmed |= survey->first.failed || survey->folders.failed;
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
        learning_mark_way(guard, &way);
        if (rule->pattern[0])
            continue;
        if (rule->kind == RULE_HOLD)
            learning_mark(guard, MARK_TREE, rule->base, "git's settings or the deployment config name it");
        else
            learning_mark(guard, MARK_CONFIG, rule->base, git_names_config_reason);
        learning_note_links(guard, rule->base);
    }
}

void survey_if_due(struct guard *guard, uint64_t now_us)
{
    if (now_us < guard->survey_due_us)
        return;
    AUTO(survey_free) struct survey survey = { guard, .inner_budget = INNER_ENTRIES };
    folders_forget(guard);
    learn_rules(guard);
    look_near(&survey);
    uint64_t end_us = clock_now_us();
    uint64_t pause_us = SHORTEST_PAUSE_US + PAUSE_PER_COST * (end_us - now_us);
    guard->survey_due_us = end_us + (pause_us < LONGEST_PAUSE_US ? pause_us : LONGEST_PAUSE_US);
    guard->spent_us = 0;
}

static int visit_any(void *context, const char *path, mode_t type)
{
    struct survey *survey = context;
    if (!S_ISDIR(type))
        return 0;
    if (survey->folders.count == ALL_FOLDERS)
        return errno = E2BIG, -1;
    strings_add(&survey->folders, path);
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
    AUTO(survey_free) struct survey survey = { guard, .is_whole = true };
    size_t budget = ALL_ENTRIES;
    add_roots(&survey, &survey.folders);
    for (size_t i = 0; i < survey.folders.count; i++) {
        AUTO_FREE char *folder = take_pointer(&survey.folders.items[i]);
        learn_folder(&survey, folder);
        if (lookahead_list(guard, folder, &budget, visit_any, &survey) < 0 && !is_closed_by_another(folder))
            return -1;
    }
    return survey.folders.failed ? (errno = ENOMEM, -1) : 0;
}

/* What a command makes from then on is learnt as it is made. */
int survey_everything(struct guard *guard)
{
    if (!guard->is_surveyed && guard->survey_failure != E2BIG) {
        guard->is_surveyed = look_everywhere(guard) == 0;
        guard->survey_failure = errno;
    }
    errno = guard->survey_failure;
    return guard->is_surveyed ? 0 : -1;
}
