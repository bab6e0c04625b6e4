/* A plan's view, as mounts over an image that brings its own system and toolchains. The sources that the host
 * lacks (account files, and covers for what is hidden) are generated in a folder on the host. */
#pragma once

#include "base/buffer.h"
#include "providers/provider.h"

struct image_mounts {
    /* Parents first. Each has "target" and "kind": "bind", with "source" and "writable"; "private", with "mode"; or
     * "device". */
    json_t *list;
    /* The host's paths that must stay what the plan saw until they are mounted: "path", "device" and "inode". */
    json_t *checks;
    /* What the guest is to make in private folders, as in struct setup. */
    struct strings initial_links, initial_files;
    char home[PATH_MAX]; /* from image_system_home */
};

struct image_mounts_request {
    const struct plan *plan;
    const char *folder;     /* exists, and is empty */
    const char *guest_path; /* where the guest is to appear */
    bool may_run_as_root;   /* the caller may be uid 0 inside */
};

/* Call image_mounts_free either way. */
int image_mounts_make(struct image_mounts *mounts, const struct image_mounts_request *request, cordon_error *error);
void image_mounts_free(struct image_mounts *mounts);

/* Gives the guest its home, and the links and files that it is to make. */
void image_mounts_tell_guest(const struct image_mounts *mounts, struct guest_start *guest);

/* An engine would follow a protected link rather than hold it in place. The keeper's audit puts git's own back; this
 * tells whether the plan protects any other. */
bool image_mounts_leave_link_unprotected(const struct plan *plan);

#define IMAGE_MOUNTS_LINK_GAP                                                                                          \
    "a protected path is a symbolic link, which an engine cannot hold in place: replace it, or --unprotect it"
