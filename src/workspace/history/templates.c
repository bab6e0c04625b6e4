#include "workspace/history/templates.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "plan/git/config_reader.h"
#include "workspace/history/work_trees.h"
#include "workspace/journal/file_state.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct folders {
    char home[PATH_MAX];
    struct strings paths;
};

static void note_setting(void *context, const char *key, const char *value)
{
    struct folders *folders = context;
    if (strcmp(key, "init.templatedir") != 0)
        return;
    if (text_after(value, "~/"))
        strings_add_format(&folders->paths, "%s%s", folders->home, value + 1);
    else
        strings_add(&folders->paths, value);
}

static void read_config(struct folders *folders, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (name && path_join(path, folder, name))
        gitconfig_read_with_includes(path, folders->home, note_setting, folders);
}

static void list_folders(struct folders *folders)
{
    const char *named = getenv("GIT_TEMPLATE_DIR");
    const char *configs = getenv("XDG_CONFIG_HOME");
    strings_add(&folders->paths, "/usr/share/git-core/templates");
    if (named)
        strings_add(&folders->paths, named);
    if (place_home(folders->home, NULL) < 0)
        return;
    read_config(folders, "/etc", "gitconfig");
    read_config(folders, folders->home, ".gitconfig");
    read_config(folders, folders->home, getenv("GIT_CONFIG_GLOBAL"));
    if (configs && *configs == '/')
        read_config(folders, configs, "git/config");
    else
        read_config(folders, folders->home, ".config/git/config");
}

static bool is_copy_of(const char *template, mode_t mode, const struct buffer *contents)
{
    AUTO(buffer_free) struct buffer original = { 0 };
    char text[PATH_MAX];
    struct stat status;
    if (lstat(template, &status) < 0 || (status.st_mode & S_IFMT) != (mode & S_IFMT) ||
        (!(status.st_mode & S_IXUSR) && (mode & ANY_EXECUTE)))
        return false;
    if (S_ISLNK(mode))
        return read_link(AT_FDCWD, template, text) >= 0 && text_equal(text, contents->data);
    return file_read(AT_FDCWD, template, contents->size, &original) == 0 && original.size == contents->size &&
           (!original.size || memcmp(original.data, contents->data, original.size) == 0);
}

/* Nothing on the way may be the command's to change. */
static bool is_out_of_reach(const struct recording_origin *origin, const char *path)
{
    char folder[PATH_MAX];
    char real[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    while (path_to_parent(folder))
        if (!realpath(folder, real) || work_trees_is_in_root(origin, real))
            return false;
    return true;
}

bool templates_have_hook(const struct recording_origin *origin, const char *path, mode_t mode,
                         const struct buffer *contents)
{
    const char *hook = NULL;
    for (const char *found = path; (found = strstr(found, "/hooks/")); found++)
        hook = found;
    if (!hook)
        return false;
    struct folders folders = { 0 };
    bool has = false;
    list_folders(&folders);
    for (size_t i = 0; !has && i < folders.paths.count; i++) {
        char template[PATH_MAX];
        has = *folders.paths.items[i] == '/' &&
              text_print(template, sizeof(template), "%s%s", folders.paths.items[i], hook) &&
              is_out_of_reach(origin, template) && is_copy_of(template, mode, contents);
    }
    strings_free(&folders.paths);
    return has;
}
