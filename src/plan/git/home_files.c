#include "plan/git/home_files.h"

#include "plan/git/config_file.h"
#include "plan/git/settings.h"

#include <string.h>

#define SPARE_FOLDER ".cordon-git"
/* A bundle is itself a git config, whose keys are BUNDLE_SECTION NAME BUNDLE_NAME. */
#define BUNDLE_MARK "# Cordon's bundle of git files, version 1\n"
#define BUNDLE_SECTION "cordon."
#define BUNDLE_NAME ".contents"

void git_files_begin(struct git_files *files, struct survey *survey)
{
    AUTO_RESOLUTION home;
    resolve(survey->plan->home, &home);
    const struct entry *entry = view_find(&survey->plan->view, home.real);
    *files = (struct git_files){ .survey = survey };
    if (entry && entry->kind == ENTRY_PRIVATE)
        memcpy(files->home, home.real, strlen(home.real) + 1);
}

void git_files_free(struct git_files *files)
{
    files->survey->plan->view.failed |= files->names.failed;
    strings_free(&files->names);
}

bool git_files_have_room(const struct git_files *files, const char *name)
{
    const struct view *view = &files->survey->plan->view;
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
        view_add(&files->survey->plan->view,
                 (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, path, (char *)contents, true, .mode = S_IFREG }, NULL);
}

static void unpack_file(void *context, const char *key, const char *value)
{
    char name[PATH_MAX];
    const char *rest = text_after(key, BUNDLE_SECTION);
    if (rest && text_ends_with(rest, BUNDLE_NAME) &&
        text_print(name, sizeof(name), "%.*s", (int)(strlen(rest) - strlen(BUNDLE_NAME)), rest) &&
        git_files_have_room(context, name))
        git_files_add(context, name, value);
}

bool git_files_unpack(struct git_files *files, const char *path)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    /* Escapes can double a file, and the names come on top. */
    if (look_text(path, (size_t)4 * GIT_FILES_MAX_BYTES, &text) < 0 || !text.size ||
        !text_after(text.data, BUNDLE_MARK))
        return false;
    gitconfig_parse(cursor_over(text.data, text.size), unpack_file, files);
    return true;
}

char *git_bundle(const struct plan *plan)
{
    AUTO(buffer_free) struct buffer bundle = { 0 };
    AUTO_RESOLUTION home;
    resolve(plan->home, &home);
    buffer_add_text(&bundle, BUNDLE_MARK);
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        const char *name = entry->kind == ENTRY_FILE && entry->writable ? path_relative(entry->path, home.real) : NULL;
        char key[PATH_MAX];
        if (name && text_print(key, sizeof(key), BUNDLE_SECTION "%s" BUNDLE_NAME, name))
            gitconfig_add(&bundle, key, entry->source);
    }
    return buffer_take(&bundle);
}
