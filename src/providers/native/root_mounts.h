/* Builds a plan's view as a mount namespace's root, by descriptor (Linux 5.12). Except where it says so, all of this
 * runs in the builder: it allocates nothing, and fails with -1 and errno. */
#pragma once

#include "plan/view.h"
#include "providers/native/tmpfs.h"

struct root {
    const struct view *view;
    int *trees;        /* for each entry a detached mount, or -1; then as many again, for overlays' layers */
    bool as_host_root; /* the sandbox's user is the host's root, to whom file modes close nothing */
    size_t current;    /* the entry being worked on, for a failure's message */
    int proc_context;  /* borrowed; see struct hull */
    int fd;

    const struct tmpfs *tmpfs; /* borrowed, for the private folders */
};

/* These two are for outside. Call root_close either way. */
int root_prepare(struct root *root, const struct view *view, bool as_host_root);
void root_close(struct root *root);

static inline int *root_layer(const struct root *root, const struct entry *entry)
{
    return root->trees + root->view->count + (entry - root->view->entries);
}

/* Opens every source that is not open yet, checks that it is still the file that was planned, and clones its mounts.
 * A caller who is root does this outside, since the sandbox's own user may not reach them. */
int root_open_sources(struct root *root);
/* Attaches the entries to a new root. */
int root_assemble(struct root *root);
/* Makes it the only root, read-only. */
int root_enter(struct root *root);

/* Opens an ENTRY_BIND's source as O_PATH; ESTALE if it is no longer the file that was planned. */
int entry_open_source(const struct entry *entry);
/* Whether there is anything to build for it. */
bool entry_needed(const struct entry *entry, bool as_host_root);
