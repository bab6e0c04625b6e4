#include "plan/git/bundle.h"

#include "plan/git/config_file.h"
#include "plan/git/home_files.h"

#include <string.h>

/* A bundle is itself a git config, whose keys are BUNDLE_SECTION NAME BUNDLE_NAME. */
#define BUNDLE_MARK "# Cordon's bundle of git files, version 1\n"
#define BUNDLE_SECTION "cordon."
#define BUNDLE_NAME ".contents"

static void unpack_file(void *context, const char *key, const char *value)
{
    char name[PATH_MAX];
    const char *rest = text_after(key, BUNDLE_SECTION);
    if (rest && text_ends_with(rest, BUNDLE_NAME) &&
        text_print(name, sizeof(name), "%.*s", (int)(strlen(rest) - strlen(BUNDLE_NAME)), rest) &&
        git_files_have_room(context, name))
        git_files_add(context, name, value);
}

bool git_bundle_unpack(struct git_files *files, const char *path)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    /* Escapes can double a file, and the names come on top. */
    if (host_lookup_text(path, (size_t)4 * GIT_FILES_MAX_BYTES, &text) < 0 || !text.size ||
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
