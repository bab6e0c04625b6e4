/* A snapshot: all that a sandbox has written, as layers that an overlay can mount, with its policy.
 *
 *   snapshots/layers/LAYER/tree      what changed since the layers beneath. It never changes, and snapshots share it.
 *   snapshots/ID.OWNER.NAME/         OWNER is a hash, so that a listing of names answers every look-up
 *                snapshot.json       the format's version, the report and the parts, with a checksum
 *                policy              as policy_put writes it
 *                uses/LAYER          an empty file for each layer. A stage may have this folder too.
 *                files/              the provider's own, if it has any
 *   snapshots/pending/ID/            one that is being made or removed, or that lasts only for a fork
 *
 * A snapshot appears and disappears by one rename. A layer stays while a `uses` folder names it or a process holds a
 * lock on it, and a pending folder while it is locked; sweep.h removes the rest. So a kill at any step leaves nothing
 * but what the next sweep removes. Later formats keep these names, so that no release sweeps another's layers.
 *
 * Everything in a tree is a sandbox's, and untrusted. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "store/sandbox_id.h"

#include <sys/types.h>
#include <time.h>

#define SNAPSHOTS_FOLDER "snapshots"
#define SNAPSHOT_LAYERS "layers"
#define SNAPSHOT_PENDING "pending"
#define SNAPSHOT_USES "uses"
#define SNAPSHOT_FILES "files"
#define LAYER_TREE "tree"

enum { SNAPSHOT_MAX_PARTS = 256, PART_MAX_LAYERS = 24, LAYER_CHECKSUM_SIZE = 32 + 1 };

struct snapshot_layer {
    char id[SANDBOX_ID_SIZE];
    uint64_t bytes, entries;
    char checksum[LAYER_CHECKSUM_SIZE];
};

enum part_kind {
    PART_HOST_FOLDER, /* a folder of the host's as it was, be it written directly or beneath a stage */
    PART_WRITTEN,     /* a private folder, or what is staged over the part before */
    PART_HOST_FILE,   /* a single file that was granted; it has no layers */
    PART_KIND_COUNT,
};

struct snapshot_part {
    char *path; /* inside the sandbox */
    enum part_kind kind;
    struct snapshot_layer layers[PART_MAX_LAYERS]; /* oldest first */
    size_t layer_count;
};

struct snapshot {
    char id[SANDBOX_ID_SIZE], sandbox[SANDBOX_ID_SIZE];
    char *name, *owner, *profile, *metadata; /* each may be NULL */
    char *provider;
    char *host;            /* the other host that has its files, or NULL: see fleet/remote/remote_snapshots.h */
    uint64_t remote_bytes; /* what they take there */
    int64_t created_at_ms;
    bool has_processes;
    uint64_t files_bytes; /* of the provider's own */
    uint64_t added_bytes; /* what no earlier snapshot had */

    struct buffer policy;
    struct strings network_changes; /* "+HOST" for an allow and "-HOST" for a revoke, oldest first */
    char *directory;                /* where the sandbox was created, from which the policy's relative paths start */
    char *home;
    uid_t host_uid;             /* who owns what the sandbox's user wrote */
    struct timespec host_as_of; /* what the host has changed since then is a conflict for a stage */
    struct snapshot_part *parts;
    size_t part_count;

    /* These are there once it has been opened for use (catalogue.h), and -1 or NULL before. */
    int folder, files;
    char *layers_path;
    bool is_passing; /* it lasts only for a fork */
    int *locks;      /* on its layers */
    size_t lock_count;
};

struct snapshot *snapshot_new(cordon_error *error);
/* Accepts NULL. */
void snapshot_free(struct snapshot *snapshot);

static inline void snapshot_release(struct snapshot **snapshot)
{
    snapshot_free(*snapshot);
}
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_release))) struct snapshot

/* NULL when out of memory, or beyond SNAPSHOT_MAX_PARTS. It moves the earlier parts. */
struct snapshot_part *snapshot_add_part(struct snapshot *snapshot, const char *path, enum part_kind kind);
/* Or NULL. `snapshot` may be NULL. */
const struct snapshot_part *snapshot_find_part(const struct snapshot *snapshot, const char *path, enum part_kind kind);
/* Whether an overlay at `path` would have any layer. `snapshot` may be NULL. */
bool snapshot_has_layers_at(const struct snapshot *snapshot, const char *path);

/* Takes a lock on a layer, which is then held for as long as the snapshot is. -1 with errno set. */
int snapshot_keep_lock(struct snapshot *snapshot, int lock);
void snapshot_drop_locks(struct snapshot *snapshot);

/* What the interface says of it. */
json_t *snapshot_report(const struct snapshot *snapshot);

/* Opens the folder of all snapshots, and makes it and those in it if need be. */
int snapshots_open(cordon_error *error);
