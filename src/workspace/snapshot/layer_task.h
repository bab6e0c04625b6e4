/* The work of the helper cordon-layers, which makes and checks layers. It is a process so that it can enter a user
 * namespace, in which no mode closes a sandbox's file to it, and so that it can be killed at any moment.
 *
 * It has the folder of all layers, answers each message in turn with LAYER_DONE or LAYER_FAILED, and ends with its
 * socket. */
#pragma once

#include "protocol/guard.h"
#include "protocol/message.h"
#include "store/snapshot/snapshot.h"

enum { LAYER_HELPER_LAYERS_FD = 4, LAYER_HELPER_NAMESPACE_FD = 5 };

enum layer_message_type {
    LAYER_WRITE = 1, /* a task, with its descriptors -> a layer, of which only the bytes and entries count */
    LAYER_SEAL,      /* a layer, u8 whether to wait for the disk, with its folder -> the same, with its checksum */
    LAYER_DONE,
    LAYER_FAILED, /* an error */
    LAYER_SWEEP,  /* see store/snapshot/sweep.h */
};

enum layer_task_fd {
    TASK_FD_SOURCE,
    TASK_FD_TARGET, /* an empty folder, which gets the LAYER_TREE */
    TASK_FD_NEW_STAMPS,
    TASK_FD_OLD_STAMPS, /* those two are files in memory, and optional: see stamps.h */
};

struct file_owner {
    uid_t uid;
    gid_t gid;
};

/* Writes a layer which, laid on `base`, shows what the source shows when laid on `beneath`. Both are oldest first, and
 * start from the same floor, which is not looked at. */
struct layer_task {
    char *path; /* of the source, inside the sandbox */
    struct snapshot_part base, beneath;
    bool is_upper_layer;        /* the source's whiteouts and opaque folders are real */
    bool is_flat;               /* the result lies on nothing, and so gets no whiteout or opaque folder */
    bool omits_closed;          /* what would be stored as empty and closed is left out */
    bool is_hosts;              /* it may change meanwhile, and have files that the sandbox could not read either */
    struct file_owner from, to; /* what the first owns, the second owns in the layer */
    struct guard_setup rules;   /* what these deny is stored as empty and closed */
    struct strings covered;     /* and so are these paths, where the sandbox sees something else */
    struct strings generated; /* pairs of a path and what Cordon wrote there, which is left out while it is unchanged */
};

void layer_task_put(struct buffer *body, const struct layer_task *task);
void layer_task_get(struct cursor *body, struct layer_task *task);
void layer_task_free(struct layer_task *task);

void layer_put(struct buffer *body, const struct snapshot_layer *layer);
void layer_get(struct cursor *body, struct snapshot_layer *layer);

/* Returns the helper's socket. `user_namespace` is the sandbox's, or -1. The caller reaps `*pid`. */
int layer_helper_start(int layers, int user_namespace, pid_t *pid, cordon_error *error);
/* Reads an answer. */
int layer_helper_read(struct message *answer, struct snapshot_layer *layer, cordon_error *error);
/* For a caller without a loop: sends one message and waits for its answer. */
int layer_helper_ask(int socket, struct message *message, const struct buffer *body, struct snapshot_layer *layer,
                     cordon_error *error);
/* Starts a helper for this one request, and waits for its end. */
int layer_helper_ask_once(int layers, struct message *message, struct buffer *body, cordon_error *error);
