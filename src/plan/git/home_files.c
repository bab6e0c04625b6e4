#include "plan/git/home_files.h"

#include <string.h>

#define SPARE_FOLDER ".cordon-git"

void git_files_begin(struct git_files *files, struct planner *planner)
{
    AUTO_RESOLUTION home;
    resolve(planner->plan->home, &home);
    const struct entry *entry = view_find(&planner->plan->view, home.real);
    *files = (struct git_files){ .planner = planner };
    if (entry && entry->kind == ENTRY_PRIVATE)
        memcpy(files->home, home.real, strlen(home.real) + 1);
}

void git_files_free(struct git_files *files)
{
    files->planner->plan->view.failed |= files->names.failed;
    strings_free(&files->names);
}

bool git_files_have_room(const struct git_files *files, const char *name)
{
    const struct view *view = &files->planner->plan->view;
    char path[PATH_MAX];
    if (!files->home[0] || name[0] != '.' || strstr(name, "..") || !path_join(path, files->home, name))
        return false;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (path_within(entry->path, path) ||
            (path_within(path, entry->path) && !path_within(files->home, entry->path)))
            return false;
    return !strings_contain(&files->names, name);
}

const char *git_files_find(const struct git_files *files, const char *path)
{
    for (size_t i = 0; i + 1 < files->names.count; i += 2)
        if (strcmp(files->names.items[i], path) == 0)
            return files->names.items[i + 1];
    return NULL;
}

const char *git_files_name(struct git_files *files, const char *path, const char *wanted)
{
    char spare[PATH_MAX];
    if (!wanted || !git_files_have_room(files, wanted)) {
        text_print(spare, sizeof(spare), SPARE_FOLDER "/%zu", files->names.count / 2);
        wanted = git_files_have_room(files, spare) ? spare : NULL;
    }
    if (!wanted)
        return NULL;
    strings_add(&files->names, path);
    strings_add(&files->names, wanted);
    return files->names.failed ? NULL : files->names.items[files->names.count - 1];
}

void git_files_add(struct git_files *files, const char *name, const char *contents)
{
    char path[PATH_MAX];
    files->bytes += strlen(contents);
    if (path_join(path, files->home, name))
        view_add(&files->planner->plan->view,
                 (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, path, (char *)contents, true, .mode = S_IFREG }, NULL);
}
