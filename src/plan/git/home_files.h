/* The copies of the user's git files in the private home. A copy has the path of its original where that is a dot-file
 * of the home, and otherwise one in ~/.cordon-git. */
#pragma once

#include "plan/planner.h"

enum { GIT_FILES_MAX_BYTES = 2 << 20 };

struct git_files {
    struct planner *planner;
    char home[PATH_MAX];  /* the private one, with its links resolved; "" if it is not private */
    struct strings names; /* pairs of an original's path and its copy's name in the home */
    size_t bytes;
};

void git_files_begin(struct git_files *files, struct planner *planner);
void git_files_free(struct git_files *files);

/* Whether a file can be made at this name in the home. */
bool git_files_have_room(const struct git_files *files, const char *name);
/* The name of the copy of the host's `path`, or NULL if it has none yet. */
const char *git_files_find(const struct git_files *files, const char *path);
/* Gives it `wanted`, if that is not NULL and is free, or else another. NULL if there is room for none. */
const char *git_files_name(struct git_files *files, const char *path, const char *wanted);
void git_files_add(struct git_files *files, const char *name, const char *contents);
