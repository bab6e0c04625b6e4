#include "plan/caches/caches.h"

#include "os/overlay.h"
#include "plan/caches/cache_kinds.h"
#include "plan/credentials.h"
#include "plan/toolchains/installation.h"
#include "policy/policy.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_LISTED_NAMES = 256 };

/* A list, as GOPATH is, means its first folder. */
static bool expand_variable(const char *place, char out[PATH_MAX])
{
    char name[64];
    int length = (int)strcspn(place, "/");
    const char *value = text_print(name, sizeof(name), "%.*s", length, place) ? getenv(name) : NULL;
    const char *ends = text_equal(name, "GOPATH") ? ":" : "";
    return value && value[0] == '/' &&
           text_print(out, PATH_MAX, "%.*s%s", (int)strcspn(value, ends), value, place + length);
}

static bool find_folder(const struct planner *planner, const struct cache_kind *kind, char out[PATH_MAX])
{
    for (size_t i = 0; i < CACHE_MAX_PLACES && kind->places[i]; i++) {
        const char *place = kind->places[i];
        if (place[0] == '$' ? expand_variable(place + 1, out)
                            : planner->host_home[0] && path_join(out, planner->host_home, place + 2) &&
                                  (place[0] == '~' || host_lookup_access(out, F_OK) == 0))
            return true;
    }
    return false;
}

/* Where the tool looks inside, if nothing tells it otherwise. */
static bool find_usual_folder(const struct planner *planner, const struct cache_kind *kind, char out[PATH_MAX])
{
    const struct plan *plan = planner->plan;
    const char *passed = kind->places[0][0] == '$' ? strings_value(&plan->env, kind->places[0] + 1) : NULL;
    size_t last = 0;
    while (last + 1 < CACHE_MAX_PLACES && kind->places[last + 1])
        last++;
    return passed ? path_join(out, passed, "") : path_join(out, plan->home, kind->places[last] + 2);
}

/* Of the host's links, the sandbox has only those that the view shows. */
static void follow_shown_links(const struct view *view, char path[PATH_MAX])
{
    char followed[PATH_MAX];
    path_clean(path);
    for (size_t i = 0, links = 0; i < view->count && links < VIEW_MAX_ENTRIES; i++) {
        const struct entry *link = &view->entries[i];
        const char *rest = link->kind == ENTRY_LINK ? path_relative(path, link->path) : NULL;
        if (!rest)
            continue;
        AUTO_RESOLUTION target;
        resolve(link->path, &target);
        if (!path_join(followed, target.real, rest))
            return;
        memcpy(path, followed, strlen(followed) + 1);
        links++;
        i = SIZE_MAX; /* from the first again */
    }
}

static void note_left_out(const struct planner *planner, const struct cache_kind *kind, const char *source,
                          const char *cause)
{
    strings_add_format(&planner->plan->notices, "the %s cache '%s' is not shown: %s", kind->tool, source, cause);
}

static const char *obstacle_of(const struct planner *planner, const struct resolution *found)
{
    const struct plan *plan = planner->plan;
    if (planner_planted_link(planner, found))
        return "a link that a sandbox could have made leads to it";
    if (installation_is_too_wide(planner, found->real))
        return "it holds the home, the workspace or a private folder";
    if (!config_allows_source(&plan->config, found->real))
        return "it is outside the deployment config's mount_roots";
    if (found->status.st_uid != plan->uid || found->status.st_gid != plan->gid)
        return "it is another user's or group's, whose files an overlay cannot write; --read shows it read-only";
    return NULL;
}

static void show_part(struct planner *planner, const struct cache_kind *kind, const char *folder, const char *part)
{
    struct view *view = &planner->plan->view;
    char usual[PATH_MAX];
    char path[PATH_MAX];
    AUTO_RESOLUTION found;
    if (!resolve_in(folder, part, &found) || !S_ISDIR(found.status.st_mode) ||
        !find_usual_folder(planner, kind, usual) || !path_join(path, kind->variable ? found.real : usual, part))
        return;
    follow_shown_links(view, path);
    /* What the user has granted for writing, or denied, stays so. */
    const struct entry *holder = view_find(view, path);
    if ((holder && holder->kind == ENTRY_BIND && holder->writable) || planner_can_write(planner, found.real) ||
        credentials_must_stay_hidden(planner, found.real))
        return;
    const char *obstacle = obstacle_of(planner, &found);
    if (obstacle)
        note_left_out(planner, kind, found.real, obstacle);
    else
        view_add(view, (struct entry){ ENTRY_BIND, ORIGIN_CACHE, path, found.real, .cache = kind, .as_caller = true },
                 &found.status);
}

static void show_matches(struct planner *planner, const struct cache_kind *kind, const char *folder)
{
    AUTO_CLOSEDIR DIR *listing = host_lookup_listing(folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_LISTED_NAMES && (entry = host_lookup_next(listing, folder)); seen++)
        for (size_t i = 0; i < CACHE_MAX_PATTERNS && kind->parts[i]; i++)
            if (fnmatch(kind->parts[i], entry->d_name, 0) == 0)
                show_part(planner, kind, folder, entry->d_name);
}

static void show_kind(struct planner *planner, const struct cache_kind *kind)
{
    char folder[PATH_MAX];
    if (!find_folder(planner, kind, folder))
        return;
    if (!kind->parts[0])
        show_part(planner, kind, folder, "");
    else if (strchr(kind->parts[0], '*'))
        show_matches(planner, kind, folder);
    else
        for (size_t i = 0; i < CACHE_MAX_PATTERNS && kind->parts[i]; i++)
            show_part(planner, kind, folder, kind->parts[i]);
}

int caches_show(struct planner *planner, cordon_error *error)
{
    const struct plan *plan = planner->plan;
    (void)error;
    if (planner->policy->caches && !plan->leaves_out_caches && plan->isolation.floor <= TIER_PROCESS)
        for (const struct cache_kind *kind = cache_kinds; kind->tool; kind++)
            show_kind(planner, kind);
    return 0;
}

/* In a kept home's layer, a command could put a link in place of such an entry's mount point. */
static bool holds_other_entry(const struct view *view, const struct entry *cache)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry != cache && entry->kind != ENTRY_LINK && entry->origin > ORIGIN_TOOLCHAIN &&
            path_within(entry->path, cache->path))
            return true;
    return false;
}

static bool is_hidden(const struct entry *entry)
{
    return entry && entry->kind == ENTRY_HIDDEN;
}

static bool can_stay(const struct planner *planner, const struct entry *cache, bool has_mounts)
{
    const struct view *view = &planner->plan->view;
    if (is_hidden(view_parent(view, cache)) || is_hidden(view_find(view, cache->source)))
        return false;
    const char *obstacle = NULL;
    if (holds_other_entry(view, cache))
        obstacle = "another rule names a path within it";
    else if (has_mounts && overlay_lower_has_mounts((const char *[]){ cache->source }, 1))
        obstacle = "another file system is mounted within it";
    if (obstacle)
        note_left_out(planner, cache->cache, cache->source, obstacle);
    return !obstacle;
}

static bool any_has_mounts(const struct view *view)
{
    AUTO(strings_free) struct strings sources = { 0 };
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->cache)
            strings_add(&sources, entry->source);
    return sources.count && overlay_lower_has_mounts((const char *const *)sources.items, sources.count);
}

static void add_settings_file(struct plan *plan, const struct cache_kind *kind, const char *folder)
{
    char path[PATH_MAX];
    if (strchr(folder, '\n') || !path_join(path, plan->home, kind->settings_file))
        return;
    follow_shown_links(&plan->view, path);
    const struct entry *holder = view_find(&plan->view, path);
    AUTO_FREE char *line = text_format("%s%s\n", kind->setting, folder);
    plan->view.failed |= !line;
    if (line && holder && holder->kind == ENTRY_PRIVATE)
        view_add(&plan->view, (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, path, line, true, .mode = S_IFREG }, NULL);
}

static void tell_tool(struct planner *planner, const struct cache_kind *kind, const char *folder)
{
    char usual[PATH_MAX];
    if (kind->variable &&
        (kind->settings_file || !find_usual_folder(planner, kind, usual) || !text_equal(usual, folder)))
        strings_add_format(&planner->plan->env, "%s=%s", kind->variable, folder);
    if (kind->settings_file)
        add_settings_file(planner->plan, kind, folder);
}

int caches_settle(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    (void)error;
    if (!planner->policy->caches)
        return 0;
    /* A profile is for every host, and without caches it is only slower. */
    plan->wanted |= CAN(CACHES);
    plan->required |= policy_states_beyond_profile(planner->policy, "caches") ? CAN(CACHES) : 0;
    bool has_mounts = any_has_mounts(&plan->view);
    for (size_t i = plan->view.count; i-- > 0;) {
        struct entry *entry = &plan->view.entries[i];
        if (entry->cache && can_stay(planner, entry, has_mounts))
            tell_tool(planner, entry->cache, entry->path);
        else if (entry->cache)
            view_remove(&plan->view, entry);
    }
    return 0;
}
