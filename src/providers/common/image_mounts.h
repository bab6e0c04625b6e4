/* A plan's view, as mounts over an image that brings its own system and toolchains. What has to be made up for them
 * (account files, covers for what is hidden) is made in a folder on the host. */
#pragma once

#include "base/buffer.h"
#include "plan/plan.h"

#define LAYOUT_HOSTNAME "cordon"
#define LAYOUT_HOSTS "127.0.0.1 localhost " LAYOUT_HOSTNAME "\n::1 localhost\n"

struct layout {
    /* Parents first. Each has "target" and "kind": "bind", with "source" and "writable"; "private", with "mode"; or
     * "device". */
    json_t *mounts;
    /* The host's paths that must stay what the plan saw until they are mounted: "path", "device" and "inode". */
    json_t *checks;
    /* What the guest is to make in private folders, as in struct setup. */
    struct strings initial_links, initial_files;
    char home[PATH_MAX]; /* with its links resolved, as those in the image's own folders cannot be made */
};

struct layout_request {
    const struct plan *plan;
    const char *folder;     /* exists, and is empty */
    const char *guest_path; /* where the guest is to appear */
    bool may_run_as_root;   /* the caller may be uid 0 inside */
};

/* Call layout_free either way. */
int layout_make(struct layout *layout, const struct layout_request *request, cordon_error *error);
void layout_free(struct layout *layout);

/* An engine would follow a protected link rather than hold it in place. The keeper's audit puts git's own back; this
 * tells whether the plan protects any other. */
bool layout_leaves_link_loose(const struct plan *plan);

/* What holds for every sandbox in an image, a virtual machine included. */

/* Whether an image brings its own in place of this entry. */
bool layout_comes_with_image(const struct entry *entry);
/* Appends the contents of /etc/passwd and /etc/group. */
void layout_accounts(const struct plan *plan, const char *home, bool may_run_as_root, struct buffer *users,
                     struct buffer *groups);
/* The stated memory, CPUs and processes, or their defaults. */
struct limits layout_limits(const struct plan *plan);
/* `env` is an image's list of NAME=VALUE. */
void layout_adopt_env(const json_t *env, struct strings *adopted);
