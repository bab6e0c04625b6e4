#include "sandbox/core/audit_history.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/audit/state.h"
#include "workspace/history/history.h"

struct audit_history {
    const struct guard_setup *roots;
    char *root_paths[GUARD_MAX_AREAS];
    struct recording_origin origin;
    struct history *history;
    struct file_state dot_git;
};

static bool locate_in_root(const struct audit_history *own, const char *path, struct root_file *file)
{
    const struct guard_area *root = guard_setup_find_area(own->roots, path);
    if (root)
        *file = (struct root_file){ (uint8_t)(root - own->roots->areas), -1, path_relative(path, root->path) };
    return root;
}

static bool read_dot_git(const char *folder, struct file_state *state)
{
    char path[PATH_MAX];
    return path_join(path, folder, ".git") && audit_state_read_path(path, state);
}

static bool note_refs(struct audit_history *own, const struct plan *plan)
{
    char path[PATH_MAX];
    struct root_file git_folder;
    return read_dot_git(plan->workspace, &own->dot_git) && own->dot_git.mode &&
           path_join(path, plan->workspace, plan->repository ? plan->repository : ".git") &&
           locate_in_root(own, path, &git_folder) && (own->history = history_open(&own->origin)) &&
           history_note_repository(own->history, own, &git_folder) == 0;
}

struct audit_history *audit_history_open(const struct plan *plan, const struct guard_setup *roots)
{
    struct audit_history *own = plan->workspace_is_empty ? NULL : calloc(1, sizeof(*own));
    if (!own)
        return NULL;
    own->roots = roots;
    for (size_t i = 0; i < roots->area_count; i++)
        own->root_paths[i] = roots->areas[i].path;
    own->origin = (struct recording_origin){ plan, own->root_paths, roots->area_count, "" };
    if (note_refs(own, plan))
        return own;
    audit_history_close(own);
    return NULL;
}

static bool is_only_in_noted_repository(const struct audit_history *own, const char *path)
{
    const char *workspace = own->origin.plan->workspace;
    char folder[PATH_MAX];
    struct file_state state;
    if (!path_within(path, workspace) || !text_print(folder, sizeof(folder), "%s", path))
        return false;
    while (path_to_parent(folder) && read_dot_git(folder, &state)) {
        if (text_equal(folder, workspace))
            return audit_state_is_same(&own->dot_git, &state);
        if (state.mode)
            return false;
    }
    return false;
}

bool audit_history_has(struct audit_history *history, const char *path, mode_t mode, int fd)
{
    struct root_file file;
    return history && is_only_in_noted_repository(history, path) && locate_in_root(history, path, &file) &&
           history_has(history->history, &file, mode, fd);
}

void audit_history_close(struct audit_history *history)
{
    if (history)
        history_close(history->history);
    free(history);
}
