/* Builds a plan's view as a mount namespace's root, by descriptor (Linux 5.12). Except where it says so, all of this
 * runs in the builder: it allocates nothing, and fails with -1 and errno. */
#pragma once

#include "plan/view.h"
#include "providers/native/layer_mounts.h"
#include "providers/native/private_root_mounts.h"
#include "providers/native/tmpfs.h"

/* In the tmpfs, and out of sight but for its read-only mount. */
#define BOOT_ID_FILE "boot_id"

struct root_mounts {
    const struct view *view;
    int *trees;        /* for each entry a detached mount, or -1; then as many again, for overlays' layers */
    bool as_host_root; /* the sandbox's user is the host's root, to whom file modes close nothing */
    bool nested;       /* commands will mount things too */
    size_t current;    /* the entry being worked on, for a failure's message */
    int proc_context;  /* borrowed; see struct init_process */
    int fd;
    const char *boot_id; /* see struct plan */

    const struct tmpfs *tmpfs; /* borrowed, for the private folders */
    struct layer_mounts layers;
    struct private_root_mounts private_root; /* its `plan` is NULL without one */
};

/* These two run in the keeper. Call root_mounts_close either way. */
int root_mounts_prepare(struct root_mounts *root, const struct view *view, bool as_host_root);
void root_mounts_close(struct root_mounts *root);

static inline int *root_mounts_layer(const struct root_mounts *root, const struct entry *entry)
{
    return root->trees + root->view->count + (entry - root->view->entries);
}

/* A private, detached copy of the mounts at `source`, without setuid or devices. */
int root_mounts_clone(int source, bool writable);

/* Opens every source that is not open yet, checks that it is still the file that was planned, and clones its mounts.
 * A caller who is root does this outside, since the sandbox's own user may not reach them. */
int root_mounts_open_sources(struct root_mounts *root);
/* Attaches the entries to a new root. */
int root_mounts_assemble(struct root_mounts *root);
/* Makes it the only root, read-only unless it is a private one. */
int root_mounts_enter(struct root_mounts *root);
