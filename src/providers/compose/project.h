/* A Compose project: its file, found on this host and checked, and the variables that went into it. */
#pragma once

#include "providers/common/image_mounts.h"
#include "providers/compose/file/compose_file.h"
#include "providers/compose/workspace_path.h"

/* The owner sets `plan`, and later `folder` and `label_instruction`. */
struct project {
    const struct plan *plan;
    const char *folder;          /* the stack's own, in the state folder */
    char label_instruction[128]; /* for a Dockerfile */
    char file[PATH_MAX];         /* the Compose file */
    char base[PATH_MAX];         /* where its relative paths start */
    struct strings variables;    /* the policy's, the profile's inputs and those of .env */
    /* As in file/compose_file.h. prepare_project adds a "guest" to each service, merges "env_files" into "environment",
     * gives each bind its "source", and points each "build" at a copy. A private folder that is the caller's has a
     * "mode" and no "options". */
    json_t *stack;
    struct image_mounts image_mounts;
};

/* Reads and checks the file, and creates nothing. Call project_free either way. */
int project_load(struct project *project, cordon_error *error);
/* Adds the assignments of a .env file to `assigned`. */
int project_read_variables(const struct project *project, const struct workspace_path *file, struct strings *assigned,
                           cordon_error *error);
void project_free(struct project *project);
