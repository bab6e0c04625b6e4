/* A stage takes a sandbox's writes to the workspace, and keeps them until its owner commits or discards them.
 *
 *   stages/ID/stage      what is staged, and how; locked while a sandbox uses it
 *   stages/ID/N/tree     for root N: an overlay's upper layer, or a whole copy
 *   stages/ID/manifest   for a copy: what the host had
 *   stages/ID/origins    for an overlay: what the host had at the names that were written
 *   stages/ID/changes    written once the sandbox has ended, so that later steps never walk a tree
 *   stages/pending/      stages being made, and the journals of commits: all that a crash can leave half done
 *
 * Everything in a tree is untrusted. It is reached by descriptor, one name at a time, and never run.
 * This header is for the keeper; review.h is for the stage's owner. */
#pragma once

#include "plan/plan.h"
#include "store/state.h"

enum {
    STAGE_MAX_ROOTS = 2, /* the workspace, and its repository where that lies outside */
    STAGE_MAX_DEPTH = 256,
    STAGE_MAX_PATH_BYTES = PATH_MAX - 96, /* leaves room for a commit's own names */
    STAGE_MAX_ENTRIES = 4 * 1000 * 1000,
    STAGE_MAX_GROWTH_ENTRIES = 1000 * 1000, /* of a carried root */
    /* Up to this many changes are flushed one by one. More are flushed with their whole file system, which takes one
     * wait for the disk but also writes out everybody else's data. */
    STAGE_FLUSH_SINGLY_MAX = 128,
};

#define STAGE_MAX_GROWTH_BYTES ((uint64_t)16 << 30)

enum stage_kind {
    KIND_OVERLAY, /* the provider mounts an overlay for each entry that names one */
    KIND_COPY,    /* the entries' sources become copies */
    KIND_CARRIED, /* the provider carries each root away, and brings it back with stage_take_back */
};

#define STAGE_TREE "tree"
#define STAGE_WORK "work"

struct stage_root {
    char *path;
    char *layer; /* holds its tree */
    uint64_t inode;
    struct timespec born; /* zero where the file system does not say */
    int host;             /* the folder itself, once it has been found to be the same one */
};

struct stage {
    char id[SANDBOX_ID_SIZE];
    enum stage_kind kind;
    struct timespec created;
    struct stage_root roots[STAGE_MAX_ROOTS];
    size_t root_count;
    struct strings protected, unprotected; /* absolute */
    struct strings hidden;                 /* never copied or carried */

    /* For a grant's stage (grant.h): its path in the sandbox, its name if it is a file, and the next such stage. */
    char *shown_at, *only_file;
    struct stage *next;

    char *folder;
    int stages, dir;
    int description; /* holds the lock that says "in use" */
    bool laid, overlay_failed, established;
    bool written_here;       /* during this process's life, so that no power cut can have damaged its trees */
    struct origins *origins; /* while an overlay is watched */
    /* Git's index as it was at the start. Git replaces the file, so a descriptor keeps the old one at no cost. */
    int first_index;
    uint8_t first_index_root;
    char *first_index_path;
};

/* Whether the plan has a workspace of the host's that the command may write. */
bool stage_is_possible(const struct plan *plan);
/* Takes the staged folders' protections out of the plan's view, since the commit enforces them in full. `id` may be
 * empty, for a new one. */
struct stage *stage_create(struct plan *plan, const char *id, cordon_error *error);
/* NULL if an overlay is worth trying, else the reason. */
const char *stage_overlay_obstacle(const struct stage *stage);
/* Makes the layer, in place of any earlier one, and points the plan's view at it. */
int stage_lay(struct stage *stage, struct plan *plan, enum stage_kind kind, cordon_error *error);
/* The sandbox is about to run commands: from here on the stage is kept. A one-shot run's gets its record here. */
int stage_establish(struct stage *stage, const struct plan *plan, const char *tier, const char *provider,
                    cordon_error *error);
/* For KIND_OVERLAY, until the stage is closed: see origins.h. */
struct loop;
int stage_watch_origins(struct stage *stage, struct loop *loop, cordon_error *error);
/* Once nothing in the sandbox is alive. Notes the changes, or removes a stage that was never established. Accepts
 * NULL. */
void stage_close(struct stage *stage);

/* For KIND_CARRIED. `path` starts from the root; what is hidden must not be carried. */
bool stage_carries(const struct stage *stage, size_t root, const char *path);
/* Receives the root's whole tree (FILES_TREE_OUT). Until that has succeeded, the root counts as unchanged. It may
 * have grown by STAGE_MAX_GROWTH_*, and may take nine tenths of the free space. */
struct files_link;
int stage_take_back(struct stage *stage, size_t root, struct files_link *link, cordon_error *error);

/* The SHA-256 of the changes so far, as `cordon diff --json` gives it. `idle`: nothing will write to the stage again.
 */
enum { STAGE_DIGEST_SIZE = 64 + 1 };
int stage_digest(struct stage *stage, bool idle, char out[STAGE_DIGEST_SIZE], cordon_error *error);

/* Finishes or undoes what killed processes left. It costs one listing of a folder that is normally empty. */
void stage_sweep(void);

/* For a program that shows the progress of copies; called from whichever thread makes one, and last with done equal to
 * total. */
typedef void stage_progress(uint64_t done, uint64_t total);
void stage_set_progress(stage_progress *show);
