/* An overlay, as for a staged folder, mounted without privilege in the sandbox's own user namespace (Linux 5.11). As in
 * root_mounts.h, this runs between clone and exec. */
#pragma once

/* Returns a detached overlay, whose writes are not flushed to the disk. `lowers` is a list with colons. */
int overlay_mount_create(const char *lowers, const char *upper, const char *work);
/* The same, of two or more lower layers alone. */
int overlay_mount_create_read_only(const char *lowers);

/* Mounts the overlay at `target`. `lower` is the host's folder and `layer` the stage's, both as detached mounts, and
 * neither stays in the namespace. Returns -1 with errno set. */
int overlay_mount_attach(int lower, int layer, int target);
