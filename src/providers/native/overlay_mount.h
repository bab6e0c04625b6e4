/* A staged folder as an overlay, mounted without privilege in the sandbox's own user namespace (Linux 5.11). As in
 * root_mounts.h, this runs between clone and exec. */
#pragma once

/* Mounts the overlay at `target`. `lower` is the host's folder and `layer` the stage's, both as detached mounts, and
 * neither stays in the namespace. Returns -1 with errno set. */
int overlay_mount_attach(int lower, int layer, int target);
