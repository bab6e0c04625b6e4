/* What must be known about an overlay file system without mounting it: where one can work, and how its upper layer
 * records what was done to the lower. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Whether the folder's file system can hold an upper layer. It leaves an extended attribute on the folder. */
bool overlay_can_store_in(int dir);
/* Whether the file has an access control list. An overlay cannot write a file whose list names another user or group.
 */
bool overlay_lower_has_acl(int fd);
/* Whether a file system is mounted somewhere beneath one of these absolute paths. An overlay would not show it. */
bool overlay_lower_has_mounts(const char *const *folders, size_t count);

/* For an entry of an upper layer, whose mode the caller has just read. */

/* It stands for something that was deleted. */
bool overlay_is_whiteout(int dir, const char *name, mode_t mode);
/* It is a folder that hides what the lower layer has in its place. */
bool overlay_is_opaque(int dir, const char *name, mode_t mode);
/* It began as a copy of something in the lower layer. */
bool overlay_was_copied_up(int dir, const char *name, mode_t mode);
