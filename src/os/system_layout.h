/* Where this operating system keeps what programs expect to find. Each list ends with NULL. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct system_link {
    const char *path, *text;
};

struct system_layout {
    const char *const *public_paths;  /* programs, libraries, settings and databases that are there for every user */
    const char *const *basic_devices; /* those that reach no hardware, such as /dev/null */
    const char *const *temporary_folders;
    const struct system_link *device_links; /* ends with a NULL path */
    const char *device_folder, *terminal_folder, *shared_memory_folder;
    const char *runtime_folder, *lock_folder;
    const struct system_link *runtime_links; /* their older names; ends with a NULL path */
    const char *kernel_folder;               /* its view of devices and settings */
    const char *process_folder;              /* where the kernel shows processes as files */
};

extern const struct system_layout system_layout;

/* What XDG_RUNTIME_DIR names. */
void system_layout_user_runtime_folder(uid_t user, char out[PATH_MAX]);

/* Each takes a path that is absolute and clean. */
bool system_layout_is_system_path(const char *path); /* "/", or in a tree that is no user's or project's */
bool system_layout_is_process_path(const char *path);
