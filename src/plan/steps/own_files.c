/* Cordon's own state, config and programs, which no grant opens. */
#include "build_config.h"
#include "os/places.h"
#include "plan/cover.h"
#include "plan/steps/steps.h"

#include <string.h>

/* Nothing can be mounted over a folder that is missing, and the command could then make it, or see it once made. */
static void plan_to_make(struct planner *planner, struct resolution *folder)
{
    strings_add(&planner->plan->folders_to_make, folder->real);
    folder->cause = 0;
    folder->status = (struct stat){ .st_mode = S_IFDIR | 0700, .st_uid = planner->plan->uid };
}

static int hide_state_at(struct planner *planner, const char *path, bool in_use, cordon_error *error)
{
    AUTO_RESOLUTION state;
    if (!resolve(path, &state) && state.cause == ENOENT && in_use && planner_grant_contains(planner, state.real))
        plan_to_make(planner, &state);
    const struct entry *grant = planner_grant_within(planner, state.real, false);
    if (grant)
        return fail(error, CORDON_ERROR_REFUSED, "'%s' is in Cordon's state folder, which no sandbox may see",
                    grant->source);
    cover_hidden(planner, &state, ORIGIN_CORDON);
    return 0;
}

/* The usual folder holds a signing key too, whichever is in use now. */
static int hide_state(struct planner *planner, cordon_error *error)
{
    char path[PATH_MAX] = "";
    char usual[PATH_MAX];
    int status = place_state(path, NULL) < 0 ? 0 : hide_state_at(planner, path, true, error);
    if (status < 0 || place_usual_state(usual, NULL) < 0 || strcmp(usual, path) == 0 ||
        host_lookup_access(usual, F_OK) < 0)
        return status;
    return hide_state_at(planner, usual, false, error);
}

static int protect_own(struct planner *planner, const char *path, bool is_folder, cordon_error *error)
{
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) && found.cause == ENOENT && is_folder && planner_can_write(planner, found.real))
        plan_to_make(planner, &found);
    const struct entry *grant = planner_grant_within(planner, found.real, true);
    if (grant)
        return fail(error, CORDON_ERROR_REFUSED, "'%s' is Cordon's own config or program, which no sandbox may write",
                    grant->source);
    cover_protected(planner, &found, ORIGIN_CORDON, false);
    return 0;
}

static int protect_config(struct planner *planner, cordon_error *error)
{
    const struct strings *files = &planner->plan->config.files;
    char folder[PATH_MAX];
    int status = protect_own(planner, PLACE_SYSTEM_CONFIG, true, error);
    if (status == 0 && place_user_config(folder, NULL) == 0)
        status = protect_own(planner, folder, true, error);
    for (size_t i = 0; status == 0 && i < files->count; i++)
        status = protect_own(planner, files->items[i], false, error);
    return status;
}

/* Programs that lie side by side are a build, not an installation: --unprotect lets a sandbox rebuild them. */
static void protect_build(struct planner *planner, const char *folder)
{
    AUTO_CLOSEDIR DIR *listing = planner_can_write(planner, folder) ? host_lookup_listing(folder) : NULL;
    for (struct dirent *entry; listing && (entry = host_lookup_next(listing, folder));)
        if (entry->d_type != DT_DIR && (strcmp(entry->d_name, "cordon") == 0 || text_after(entry->d_name, "cordon-") ||
                                        text_after(entry->d_name, "libcordon.so")))
            cover_unless_unprotected(planner, folder, entry->d_name);
}

static int protect_programs(struct planner *planner, cordon_error *error)
{
    char self[PATH_MAX];
    char helpers[PATH_MAX];
    if (place_self(self, NULL) < 0 || place_program(GUEST_PROGRAM, helpers, NULL) < 0)
        return 0;
    path_to_parent(helpers);
    if (text_equal(path_relative(self, helpers), path_name(self))) {
        protect_build(planner, helpers);
        return 0;
    }
    int status = protect_own(planner, helpers, false, error);
    /* A program that links the library statically is not Cordon's to protect. */
    if (status == 0 && (strcmp(path_name(self), "cordon") == 0 || text_after(path_name(self), "libcordon.")))
        status = protect_own(planner, self, false, error);
    if (status == 0 && path_join(self, helpers, BIN_FROM_LIBEXEC "/cordon") && host_lookup_access(self, F_OK) == 0)
        status = protect_own(planner, self, false, error);
    return status;
}

int step_own_files(struct planner *planner, cordon_error *error)
{
    int status = protect_config(planner, error);
    if (status == 0)
        status = protect_programs(planner, error);
    return status < 0 ? status : hide_state(planner, error);
}
