/* A checked stack, settled against this host: each path that it names is looked up as the sandbox would see it, so a
 * service gets no more of the workspace than a command does. */
#pragma once

#include "providers/common/image_mounts.h"
#include "providers/compose/file/stack.h"

/* The owner sets `plan`, and later `folder` and `label_instruction`. */
struct project {
    const struct plan *plan;
    const char *folder;          /* the stack's own, in the state folder */
    char label_instruction[128]; /* for a Dockerfile */
    char file[PATH_MAX];         /* the Compose file */
    char base[PATH_MAX];         /* where its relative paths start */
    struct strings variables;    /* the policy's, the profile's inputs and those of .env */
    /* As in file/stack.h. project_prepare adds a "guest" to each service, merges "env_files" into "environment", gives
     * each bind its "source", and points each "build" at a copy. A private folder that is the caller's has a "mode"
     * and no "options". */
    json_t *stack;
    struct layout layout;
};

/* project.c */

/* Reads and checks the file, and creates nothing. Call project_free either way. */
int project_load(struct project *project, cordon_error *error);
int project_prepare(struct project *project, cordon_error *error);
void project_free(struct project *project);

/* paths.c */

struct reach {
    char path[PATH_MAX];   /* in the sandbox's view, with no link on the way */
    char source[PATH_MAX]; /* the host's file behind it, which need not exist */
    bool writable;
};

/* Refuses a path that leads out of the workspace, or to something hidden. A relative one starts from `base`. */
int reach_path(const struct plan *plan, const char *base, const char *path, struct reach *reach, cordon_error *error);
/* Appends a regular file. One that is missing is CORDON_ERROR_NOT_FOUND. */
int reach_read(const struct reach *reach, struct buffer *bytes, cordon_error *error);
/* Follows no link, and returns -1 with errno set. `flags` are for open(2). */
int open_plainly(const char *path, int flags);

/* binds.c: adds the covers, and for the main service the plan's whole view, to a service's mounts. */
int binds_settle(struct project *project, const char *name, json_t *service, cordon_error *error);

/* orders.c: mounts the guest, cordon-service-init and its orders. */
int orders_give(const struct project *project, const char *name, json_t *service, cordon_error *error);

/* context.c: copies what the sandbox may see of a build's context, and its Dockerfile. */
int context_prepare(const struct project *project, const char *name, json_t *build, cordon_error *error);
