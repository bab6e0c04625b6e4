/* --settings: a tool's settings in the user's home, which the command can read and never change for the host. A file is
 * a copy, since tools rewrite theirs, and has no secrets. A folder is read-only. */
#include "os/places.h"
#include "plan/cover.h"
#include "plan/credentials.h"
#include "plan/git/home_files.h"
#include "plan/settings_text.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <string.h>

enum { SETTINGS_MAX_BYTES = 1 << 20 };

/* Returns NULL, or why the file stays hidden. */
static const char *copy_file(struct git_files *files, const char *path, const char *name, const char *real)
{
    struct plan *plan = files->planner->plan;
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(buffer_free) struct buffer copy = { 0 };
    if (host_lookup_text(real, SETTINGS_MAX_BYTES, &text) < 0)
        return errno == EFBIG ? "it is over 1 MiB" : "it cannot be read";
    buffer_add_text(&text, "");
    buffer_add_text(&copy, "");
    if (text.failed || strlen(text.data) < text.size)
        return "it is not text in UTF-8";
    if (strstr(text.data, "PRIVATE KEY-----\n") || strstr(text.data, "PRIVATE KEY-----\r"))
        return "it holds a private key";
    size_t emptied = settings_text_copy(&plan->secrets, name, text.data, &copy);
    if (emptied)
        strings_add_format(&plan->notices, "the copy of '%s' lacks %zu %s like a secret; pass a key with --secret",
                           path, emptied, emptied == 1 ? "value that looks" : "values that look");
    plan->view.failed |= copy.failed;
    if (!copy.failed)
        git_files_add(files, name, copy.data);
    return NULL;
}

static void show_folder(const struct git_files *files, const char *name, const struct resolution *found)
{
    struct planner *planner = files->planner;
    char inside[PATH_MAX];
    if (planner_shows(planner, found->real))
        show_links(planner, found, ORIGIN_READ);
    else
        show_found(planner, found, ORIGIN_READ, false);
    /* Under --home, the tool looks elsewhere. */
    if (git_files_have_room(files, name) && path_join(inside, files->home, name))
        view_add(&planner->plan->view,
                 (struct entry){ ENTRY_LINK, ORIGIN_READ, inside, (char *)found->real, .mode = S_IFLNK }, NULL);
}

static const char *show_setting(struct git_files *files, const char *path, const char *name)
{
    struct planner *planner = files->planner;
    AUTO_RESOLUTION found;
    bool exists = resolve(path, &found);
    if (planner_can_write(planner, found.real) || planner_writable_link(planner, &found))
        cover_unless_unprotected(planner, "/", path);
    if (!exists || !git_files_have_room(files, name) || credentials_are_denied(planner, found.real))
        return NULL;
    if (planner_writable_link(planner, &found))
        return "a sandbox could have written the link that leads to it";
    if (credentials_must_stay_hidden(planner, found.real))
        return "it is a credential store";
    if (!config_allows_source(&planner->plan->config, found.real))
        return "it is outside the deployment config's mount_roots";
    if (S_ISREG(found.status.st_mode))
        return copy_file(files, path, name, found.real);
    if (planner->policy->on)
        return "only files of settings are sent to another host";
    if (!S_ISDIR(found.status.st_mode) || path_within(planner->host_home, found.real))
        return "it is neither a file nor a folder of its own";
    show_folder(files, name, &found);
    return NULL;
}

int step_home_settings(struct planner *planner, cordon_error *error)
{
    const struct strings *settings = &planner->policy->settings;
    char home[PATH_MAX];
    if (!settings->count || place_home(home, NULL) < 0)
        return 0;
    AUTO(git_files_free) struct git_files files;
    git_files_begin(&files, planner);
    path_clean(home);
    for (size_t i = 0; i < settings->count; i++) {
        char path[PATH_MAX];
        text_print(path, sizeof(path), "%s", settings->items[i]);
        path_clean(path);
        const char *name = path_relative(path, home);
        if (!name || name[0] != '.')
            return fail(error, CORDON_ERROR_INVALID,
                        "--settings takes a dot-file of your home, or a path in a dot-folder; for '%.200s' use --read",
                        path);
        const char *cause = show_setting(&files, path, name);
        if (cause)
            strings_add_format(&planner->plan->notices, "'%s' stays hidden, since %s", path, cause);
    }
    return 0;
}
