#include "workspace/guard/git_paths.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/git/config_file.h"
#include "plan/git/programs.h"
#include "workspace/guard/git_names.h"
#include "workspace/guard/learning.h"

#include <string.h>

enum { MAX_PATHS = 1024, MAX_FILES = 4 * GITCONFIG_MAX_FILES };

struct config_file {
    struct git_paths *paths;
    const char *folder; /* of the name that it was read by, which may be a link's */
    unsigned depth;
};

/* Allocates. Only this user's home is known, and nothing of git's own prefix. */
static char *expand(const struct git_paths *paths, const char *value)
{
    const char *home = paths->guard->setup->home ? paths->guard->setup->home : "";
    const char *optional = text_after(value, ":(optional)");
    value = optional ? optional : value;
    size_t length = strcspn(value, "/");
    bool is_home = value[0] == '~' && home[0] &&
                   (length == 1 || (strlen(path_name(home)) == length - 1 && text_after(value + 1, path_name(home))));
    return is_home ? text_format("%s%s", home, value + length) : strdup(value);
}

static void add_path(struct git_paths *paths, struct strings *list, const char *value)
{
    if (list->count < MAX_PATHS)
        strings_adopt(list, expand(paths, value));
    paths->is_unreadable |= list->count == MAX_PATHS || list->failed;
}

static void read_config(struct git_paths *paths, const char *base, const char *name, unsigned depth);

static void note_setting(void *context, const char *key, const char *value)
{
    const struct config_file *file = context;
    struct git_paths *paths = file->paths;
    if (!value[0] || value == gitconfig_no_value)
        return;
    if (text_equal(key, "include.path") || (text_after(key, "includeif.") && text_ends_with(key, ".path"))) {
        AUTO_FREE char *path = expand(paths, value);
        paths->is_unreadable |= !path;
        if (path && file->depth <= GITCONFIG_MAX_DEPTH)
            read_config(paths, file->folder, path, file->depth + 1);
    } else if (text_equal(key, "core.hookspath")) {
        add_path(paths, &paths->hooks, value);
    } else if (text_equal(key, "core.worktree") && file->depth == 0) {
        add_path(paths, &paths->work_trees, value);
    } else {
        AUTO(strings_free) struct strings programs = { 0 };
        git_programs_find(key, value, &programs);
        paths->is_unreadable |= programs.failed;
        for (size_t i = 0; i < programs.count; i++)
            add_path(paths, &paths->programs, programs.items[i]);
    }
}

/* What lies outside the roots may be hidden from the sandbox, and then no command can have hidden it. */
static bool read_text(struct git_paths *paths, const char *base, const char *name, unsigned depth, struct buffer *text)
{
    struct guard *guard = paths->guard;
    AUTO_WAY(way);
    int status = lookahead_resolve(guard, base, name, &way);
    int cause = errno;
    if (depth || way.link_count) {
        paths->includes = true;
        paths->has_absolute |= way.is_absolute && state_root_of(guard, way.path);
        learning_mark_way_and_links(guard, &way);
        if (status == 0 && !way.is_unprotected)
            learning_mark(guard, MARK_CONFIG, way.path, git_names_config_reason);
    }
    if (status == 0 && lookahead_read(guard, way.path, GUARD_MAX_FILE_BYTES, text) == 0) {
        learning_note_links(guard, way.path);
        return true;
    }
    paths->is_unreadable |= !lookahead_is_absent(status < 0 ? cause : errno) && state_root_of(guard, way.path);
    return false;
}

static void read_config(struct git_paths *paths, const char *base, const char *name, unsigned depth)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    paths->is_unreadable |= ++paths->file_count > MAX_FILES;
    if (paths->file_count > MAX_FILES || !read_text(paths, base, name, depth, &text))
        return;
    AUTO_WAY(folder);
    AUTO_FREE char *leading = strndup(name, (size_t)(path_name(name) - name));
    if (leading && lookahead_resolve(paths->guard, base, leading, &folder) == 0)
        gitconfig_parse(cursor_over(text.data, text.size), note_setting,
                        &(struct config_file){ paths, folder.path, depth });
    else
        paths->is_unreadable = true;
}

void git_paths_read(struct git_paths *paths, const char *folder, const char *name)
{
    read_config(paths, folder, name, 0);
}

void git_paths_free(struct git_paths *paths)
{
    strings_free(&paths->hooks);
    strings_free(&paths->programs);
    strings_free(&paths->work_trees);
}
