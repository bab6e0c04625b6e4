/* Copies a git config without its secrets, and with it the files that its settings name. Each file is copied by itself.
 */
#pragma once

#include "plan/git/config_file.h"
#include "plan/git/home_files.h"
#include "plan/git/output.h"
#include "plan/git/signing.h"

/* What all the copies of one plan share. */
struct git_copy {
    struct git_files files;
    struct planner *planner;
    bool host_programs; /* the sandbox has the host's system */
    bool same_home;     /* "~" is sure to mean inside what it means here */
    unsigned files_seen;
    struct git_signing signing;
};

/* One config file that is being copied. */
struct git_source {
    struct git_copy *copy;
    const char *path; /* NULL for settings that come from no file */
    unsigned depth;
    bool trusted; /* no sandbox could have written it, or a file that leads to it */
    bool is_top;  /* it is the user's, and git reads it without an include */
    struct git_output output;
};

/* Its context is a struct git_source, whose output gets the setting, a stand-in for it, or nothing. */
gitconfig_visitor git_copy_setting;
/* Does that for each setting of the file at `path`, which `by` names. Returns whether the file could be used. */
bool git_copy_config(const struct git_source *by, const char *path, const struct resolution *found,
                     struct git_source *source);
/* Puts a copy in the private home, and returns its name there, or NULL. `wanted` is the name to try first, or NULL. */
const char *git_copy_file(const struct git_source *by, const char *path, const struct resolution *found,
                          const char *wanted, bool is_config);

/* Whether git is to read the original, under all the rules that hold for it, in place of a copy. */
bool git_copy_is_needless(const struct git_source *source, const struct resolution *found);
/* The host's path that a setting names. False for a relative one that starts from the work tree, and needs nothing. */
bool git_copy_locate(const struct git_source *source, const char *value, bool is_config, char path[PATH_MAX]);
