/* Where a step comes from, and how the guest names a file in it. */
#pragma once

#include "plan/plan.h"
#include "protocol/guard.h"

/* All of it is borrowed, for as long as the recording lasts. */
struct recording_origin {
    const struct plan *plan;
    char *const *root_paths; /* on the host, by the index of the area; NULL for one that is no root */
    size_t root_count;
    const char *label; /* the command, for the user */
};

/* A file in a root. */
struct root_file {
    uint8_t root;
    int root_fd;      /* borrowed */
    const char *path; /* from the root, and not yet checked */
};
