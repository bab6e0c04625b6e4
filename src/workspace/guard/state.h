/* What the parts of the guard share. */
#pragma once

#include "protocol/guard.h"
#include "workspace/guard/marks.h"
#include "workspace/guard/match.h"

#include <limits.h>

/* A folder, and what it and the folders above it mean for the names in it. */
struct surroundings {
    uint64_t epoch;
    size_t length;
    unsigned facts;           /* enum folder_fact, of the folder itself */
    unsigned parts;           /* enum git_part, for every git folder around it */
    size_t git_length;        /* of the innermost git folder; these are 0 for none */
    size_t part_length;       /* of the outermost git folder that it is a part of */
    size_t repository_length; /* of the innermost git folder or work tree */
    bool is_unreadable;       /* the settings of a repository around it are */
    bool is_within_dot_git;
    char path[PATH_MAX];
};

struct hard_link {
    dev_t device;
    ino_t inode;
    char *path; /* a guarded name that the file had */
};

struct guard {
    const struct guard_setup *setup;

    /* These are kept for the guard's life. */
    struct marks marks;
    struct strings repositories;     /* the folders that have a pointer, or whose settings led to a mark */
    struct strings relative_folders; /* the git folders whose settings name a path in each of their work trees */
    struct hard_link *hard_links;
    size_t hard_link_count;
    bool is_scanned;     /* all of the roots have been searched */
    int scan_failure;    /* or why they could not be */
    bool is_overwhelmed; /* something could not be kept, so that nothing is known to be unguarded */

    /* What is known of a folder holds for one epoch. */
    uint64_t epoch;
    uint64_t epoch_start_us;
    uint64_t spent_us; /* on looking, in this epoch */
    uint64_t scan_due_us;
    struct known_folder *folders;
    struct surroundings last;

    /* During a preview. */
    const struct guard_change *pending;
    const char *objection; /* why the change must not happen, whatever the files hold */
};

static inline const struct guard_area *state_root_of(const struct guard *guard, const char *path)
{
    const struct guard_area *area = guard_setup_find_area(guard->setup, path);
    return guard_area_is_root(area) ? area : NULL;
}
