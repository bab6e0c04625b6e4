/* A stage as a process holds it, and the host's folders that it covers. stage.h says what a stage is. */
#pragma once

#include "protocol/guard.h"
#include "store/sandbox_id.h"
#include "store/state_folder.h"
#include "workspace/journal/change_files.h"

enum {
    STAGE_MAX_ROOTS = 2, /* the workspace, and its repository where that lies outside */
    STAGE_MAX_DEPTH = 256,
};

/* The numbers are stored. */
enum stage_kind {
    STAGE_KIND_OVERLAY,     /* the provider mounts an overlay for each entry that names one */
    STAGE_KIND_COPY,        /* the entries' sources become copies */
    STAGE_KIND_TRANSFERRED, /* the provider sends each root to the sandbox, and gets it back with stage_receive */
};

#define STAGE_TREE "tree"
#define STAGE_WORK "work"

/* Tells a folder from another that has taken its path. */
struct stage_root_id {
    uint64_t inode;
    struct timespec born; /* zero where the file system does not say */
};

struct stage {
    char id[SANDBOX_ID_SIZE];
    enum stage_kind kind;
    struct timespec created;
    struct change_root roots[STAGE_MAX_ROOTS]; /* `host` is open once it has been found to be the same folder */
    struct stage_root_id root_ids[STAGE_MAX_ROOTS];
    char *layers[STAGE_MAX_ROOTS]; /* the paths of the folders that hold the roots' trees */
    size_t root_count;
    struct strings protected, unprotected; /* absolute */
    struct strings hidden;                 /* never copied or transferred */
    struct guard_setup rules;              /* by the host's paths; its areas are the roots */
    bool includes_held; /* the user has said so, and the files that the guard holds count as any others */

    /* For a grant's stage (grant.h): its path in the sandbox, its name if it is a file, and the next such stage. */
    char *shown_at, *only_file;
    struct stage *next;

    char *folder;
    int stages, dir;
    int description; /* holds the lock that says "in use" */
    bool has_layers, overlay_failed, established;
    bool written_here;       /* during this process's life, so that no power cut can have damaged its trees */
    struct origins *origins; /* while an overlay is watched */
    /* Git's index as it was at the start. Git replaces the file, so a descriptor keeps the old one at no cost. */
    int first_index;
    uint8_t first_index_root;
    char *first_index_path;
};

struct stage *stage_new(cordon_error *error);
void stage_free(struct stage *stage);

static inline void stage_release(struct stage **stage)
{
    stage_free(*stage);
}
#define AUTO_STAGE __attribute__((cleanup(stage_release))) struct stage

struct stage_path {
    char text[64];
};
/* From the stage's folder: `name` in a root's own. */
struct stage_path stage_layer_path(size_t root, const char *name);

/* Opens a root, and notes which folder it is. */
int stage_add_root(struct stage *stage, const char *path, cordon_error *error);
/* Opens the roots again, and refuses any that is no longer the same folder. */
int stage_find_roots(struct stage *stage, cordon_error *error);
/* Points the roots at their trees, once both they and the stage's folder are known. */
void stage_attach_trees(struct stage *stage);

/* Sets where git's index is, unless that is known. */
void stage_name_first_index(struct stage *stage);

/* Makes the roots the areas of its rules. */
void stage_add_areas(struct stage *stage, bool is_workspace);

/* Whether `path`, which starts from the root, is part of the stage. What is hidden must not be transferred. */
bool stage_includes(const struct stage *stage, size_t root, const char *path);
/* Relative for the workspace, and absolute for another root. */
const char *change_label(const struct stage *stage, const struct change *change, char out[2 * PATH_MAX]);
