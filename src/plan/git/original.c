#include "plan/git/original.h"

#include "plan/credentials.h"
#include "plan/git/config_file.h"

#include <fnmatch.h>
#include <string.h>

/* All that a file which a sandbox could have written may bring in. A config is filtered; any other file is not. */
static bool is_named_as_gits(const struct planner *planner, const char *real, bool is_config)
{
    static const char *const configs[] = { "*gitconfig*", ".config/git/*", NULL };
    static const char *const others[] = { ".gitignore*",         ".gitattributes*",         ".gitmessage*",
                                          ".config/git/*ignore", ".config/git/*attributes", NULL };
    const char *name = planner_name_in_home(planner, real);
    for (const char *const *pattern = is_config ? configs : others; name && *pattern; pattern++)
        if (fnmatch(*pattern, name, is_config ? 0 : FNM_PATHNAME) == 0)
            return true;
    return false;
}

void git_original_note_hidden(struct planner *planner, const char *path, const char *cause)
{
    strings_add_format(&planner->plan->notices,
                       "git's settings name '%s', which stays hidden since %s; --read shows it", path, cause);
}

/* What a sandbox could have written must not choose which of the user's files go in. */
static bool may_be_planted(const struct planner *planner, bool trusted, const struct resolution *found, bool is_config)
{
    if (is_config ? planner_planted_link(planner, found) : planner_writable_link(planner, found))
        return true;
    return !trusted && !is_named_as_gits(planner, found->real, is_config) &&
           !(is_config && planner_may_be_tampered(planner, found->real));
}

bool git_original_read(const struct git_files *files, bool trusted, const char *path, const struct resolution *found,
                       bool is_config, struct buffer *text)
{
    struct planner *planner = files->planner;
    const char *cause = NULL;
    if (!S_ISREG(found->status.st_mode) || credentials_must_stay_hidden(planner, found->real))
        return false;
    if (may_be_planted(planner, trusted, found, is_config))
        cause = "a sandbox could have written what leads to it";
    else if (host_lookup_text(found->real, GITCONFIG_MAX_BYTES, text) < 0)
        cause = errno == EFBIG ? "it is over 1 MiB" : "it cannot be read";
    else if (files->bytes + text->size > GIT_FILES_MAX_BYTES)
        cause = "git's files are over 2 MiB in all";
    else if (!is_config && text->size && strstr(text->data, "PRIVATE KEY-----"))
        cause = "it holds a private key";
    if (cause && !planner_shows(planner, found->real))
        git_original_note_hidden(planner, path, cause);
    buffer_add_text(text, "");
    return !cause && !text->failed;
}
