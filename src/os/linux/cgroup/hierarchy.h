/* Where a process stands in each mounted cgroup hierarchy. */
#pragma once

#include "base/buffer.h"

#include <limits.h>
#include <sys/types.h>

/* Stands for cgroup v2 where a v1 controller's name is expected. */
#define HIERARCHY_UNIFIED ""

/* The text of /proc/PID/cgroup; pid 0 is this process. */
struct membership {
    char text[2 * PATH_MAX];
};
bool membership_read(pid_t pid, struct membership *membership);

/* The process's cgroup, from the root of the hierarchy. Returns the hierarchy's number, or -1 if there is none. */
int membership_find(const struct membership *membership, const char *controller, char out[PATH_MAX]);
/* The same, as a folder that exists. */
int membership_locate(const struct membership *membership, const char *controller, char out[PATH_MAX]);

/* The folder at which one of the mounts in the text of /proc/self/mountinfo shows that cgroup. */
bool hierarchy_find_mount(const char *mountinfo, const char *controller, const char *cgroup, char out[PATH_MAX]);

/* Whether a list with commas, spaces or newlines between its words has this one. */
bool word_listed(const char *list, size_t length, const char *word);
