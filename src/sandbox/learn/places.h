/* What the learner knows of files by their names. `planner` holds the plan of the policy as it was given. */
#pragma once

#include "plan/planner.h"

/* Whether the sandbox has it with nothing learnt, if only as a folder on the way to something. */
bool places_exists_by_default(const struct planner *planner, const char *path);
/* Whether a write there succeeds with nothing learnt, though it does not reach the host. */
bool places_is_private(const struct planner *planner, const char *path);
/* The same, where nobody expects it to: in a temporary folder or a dot-folder of the home. */
bool places_is_scratch(const struct planner *planner, const char *path);

/* The home, and the folders that hold many users' or many programs' files. */
bool places_is_shared_folder(const struct planner *planner, const char *path);
/* Those, and the folders above the workspace. */
bool places_is_too_wide(const struct planner *planner, const char *path);

/* Its files have nothing to do with each other, so that a need for some is no reason to grant the rest. */
bool places_is_personal_folder(const struct planner *planner, const char *path);

/* What the plan does not know to hide: another home's state folder, and other sandboxes' private folders. */
bool places_is_cordons(const char *path);
bool places_is_package_cache(const struct planner *planner, const char *path);
/* The sandbox has a copy of these, less their credentials. */
bool places_is_git_setting(const struct planner *planner, const char *path);
/* Where tools keep their settings, and often a token among them. */
bool places_is_setting(const struct planner *planner, const char *path);
bool places_has_settings_name(const char *path);
bool places_has_database_name(const char *path);
bool places_has_secret_name(const char *path, mode_t mode);
/* Whether the user's shell, desktop or tools run what is written there. */
bool places_is_run_unasked(const struct planner *planner, const char *path, mode_t mode);

/* With "~/" for the home. Returns `out`. */
const char *places_abbreviate(const struct planner *planner, const char *path, char out[PATH_MAX]);
