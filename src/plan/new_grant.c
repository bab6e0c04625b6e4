#include "plan/new_grant.h"

#include "plan/credentials.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_EXTENSION = 6 };

/* A folder in the place of ~/.claude.json or ~/.bashrc would break the tool on the host. */
static bool is_named_like_file(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        return dot && (text_ends_with(name, "rc") || text_ends_with(name, "history") ||
                       text_ends_with(name, "profile") || text_equal(name, ".env") || text_equal(name, ".gitconfig"));
    return isalpha((unsigned char)dot[1]) && strlen(dot + 1) <= LONGEST_EXTENSION && !text_equal(dot, ".d");
}

/* Past a missing name, ".." leads nowhere, whatever is made at the path's end. */
static bool climbs_out_of_missing(const struct planner *planner, const char *path)
{
    char start[PATH_MAX];
    const char *last = NULL;
    for (const char *at = path; (at = strstr(at, "/..")); at++)
        last = at[3] == '/' || !at[3] ? at : last;
    AUTO_RESOLUTION found = { 0 };
    return last && text_print(start, sizeof(start), "%.*s", (int)(last - path), path) &&
           !resolve_in(planner->base, start, &found);
}

int new_grant_plan(struct planner *planner, const char *path, struct resolution *found, cordon_error *error)
{
    struct plan *plan = planner->plan;
    const char *link = planner_writable_link(planner, found);
    if (climbs_out_of_missing(planner, path) || credentials_must_stay_hidden(planner, found->real))
        return 0;
    if (link)
        return fail(error, CORDON_ERROR_REFUSED,
                    "write: '%s' does not exist, and is not made through the link '%s', which a sandbox could have "
                    "made; if you mean it, name '%s' itself",
                    path, link, found->real);
    if (!text_ends_with(path, "/") && is_named_like_file(path_name(found->real)))
        return fail(error, CORDON_ERROR_INVALID,
                    "write: cannot use '%s': %s; create the file first, or end the name with / to have a folder made",
                    path, strerror(ENOENT));
    strings_add(&plan->missing_grants, found->real);
    found->cause = 0;
    found->status = (struct stat){ .st_mode = S_IFDIR | 0700, .st_uid = plan->uid, .st_gid = plan->gid };
    return plan->missing_grants.failed ? fail_memory(error) : 0;
}
