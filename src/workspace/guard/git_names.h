/* The names that mean something to git: in a git folder, and those that make a folder one. All are given folded. */
#pragma once

#include "workspace/guard/state.h"

enum folder_fact {
    FOLDER_IS_GIT = 1 << 0,     /* by its name, or by what it holds */
    FOLDER_HAS_GIT = 1 << 1,    /* it has a ".git" of any type */
    FOLDER_UNREADABLE = 1 << 2, /* its repository's settings are */
    FOLDER_UNKNOWN = 1 << 3,    /* it cannot be looked into */
};

/* What a folder in a git folder is for. It holds for all beneath it. */
enum git_part {
    PART_HOOKS = 1 << 0,
    PART_REMOTES = 1 << 1,      /* the older files of URLs */
    PART_REPOSITORIES = 1 << 2, /* the git folders of worktrees and submodules */
    PART_WRITTEN = 1 << 3,      /* git writes text there that a command can choose, and follows links to do so */
    /* It is named as an object is. A symbolic ref can have a fetch write that name into "commondir". */
    PART_OBJECT_ID = 1 << 4,
};

extern const char git_names_hook_reason[];
extern const char git_names_config_reason[];

/* For a folder directly in a git folder: its enum git_part, or 0. */
unsigned git_names_part(const char *name);
/* Whether a new entry of this name can make a folder a git folder. */
bool git_names_completes(const char *name);
bool git_names_is_config(const char *name);
bool git_names_is_hook(const char *name);
bool git_names_is_sample(const char *name);
/* Whether the path is that of a file in X/worktrees/N. */
bool git_names_in_worktree_folder(const char *key);
/* Whether the path is that of X/hooks/NAME, for a name that git runs. */
bool git_names_is_hook_path(const char *key);

/* These two take the path as it is spelt. */

/* Whether it is a ".git" or lies in one, short of a workspace that does. The host's fetch can make a git folder of any
 * such folder, by writing refs that are named HEAD, objects/x and refs/x. */
bool git_names_is_within_dot_git(const struct guard *guard, const char *folder);
/* FOLDER_IS_GIT, FOLDER_HAS_GIT and FOLDER_UNKNOWN. */
unsigned git_names_probe(const struct guard *guard, const char *folder);
/* What holds for the path `key`, which lies directly in `around`. */
struct guard_match git_names_classify(const struct guard *guard, const struct surroundings *around, const char *key,
                                      mode_t type);
