#include "workspace/audit/audit.h"

#include "base/scope.h"
#include "os/clock.h"
#include "workspace/audit/listed_paths.h"
#include "workspace/audit/planted_files.h"
#include "workspace/audit/search.h"

enum { MAX_ROUNDS = 4 };

static void release_guard(struct guard **guard)
{
    if (*guard)
        guard_close(take_pointer(guard));
}

static struct guard *open_guard(const struct audit *audit)
{
    return audit->setup.area_count ? guard_open(&audit->setup) : NULL;
}

void audit_begin(struct audit *audit)
{
    AUTO(release_guard) struct guard *guard = open_guard(audit);
    AUTO(strings_free) struct strings files = { 0 };
    listed_paths_accept(audit);
    audit_state_drop_copies(audit);
    for (const struct listed_path *listed = audit->listed; listed < audit->listed + audit->listed_count; listed++)
        if (guard && S_ISREG(listed->state.mode) && !listed->denied && search_is_guarded(guard, listed->path, S_IFREG))
            strings_add(&files, listed->path);
    audit->has_all_copies = guard && search_known_places(audit, guard, &files);
    for (size_t i = 0; i < files.count; i++)
        audit->has_all_copies &= planted_files_keep_copy(audit, files.items[i]);
    audit->since = clock_file_time();
}

/* Judges either the settings and links, which bring other files under guard, or the rest. Returns whether any was
 * planted. */
static bool judge(const struct audit *audit, struct guard *guard, const struct strings *files, bool settings,
                  const struct audit_listener *listener)
{
    bool any = false;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        struct file_state state;
        if (!audit_state_read_path(path, &state) || !state.mode || audit_state_is_mounted(audit, path) ||
            !search_is_guarded(guard, path, state.mode))
            continue;
        struct guard_match match = guard_classify(guard, path, state.mode & S_IFMT);
        if (settings == (match.kind != GUARD_FILE || S_ISLNK(state.mode)))
            any |= planted_files_judge(audit, guard, path, match, listener);
    }
    return any;
}

bool audit_run(struct audit *audit, const struct audit_listener *listener)
{
    AUTO(release_guard) struct guard *guard = open_guard(audit);
    AUTO(strings_free) struct strings listed_files = { 0 };
    AUTO(strings_free) struct strings new_folders = { 0 };
    listed_paths_check(audit, guard, &listed_files, &new_folders, listener);
    /* A planted setting can both hide a hooks folder and make one of the user's sources, so settings come first. */
    for (int round = 1; guard; round++) {
        AUTO(strings_free) struct strings files = { 0 };
        AUTO(strings_free) struct strings unchecked_folders = { 0 };
        strings_add_all(&files, &listed_files);
        bool is_whole = search_changes(audit, guard, &new_folders, &files, &unchecked_folders);
        if (judge(audit, guard, &files, true, listener) && round < MAX_ROUNDS) {
            release_guard(&guard);
            guard = open_guard(audit);
            continue;
        }
        judge(audit, guard, &files, false, listener);
        for (size_t i = 0; i < unchecked_folders.count; i++)
            listener->found(listener->owner, unchecked_folders.items[i],
                            "changed during the run, and it or its repository cannot be read",
                            "look into it before git or an editor does; --stage prevents this");
        return is_whole;
    }
    return !audit->setup.area_count;
}
