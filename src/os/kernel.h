/* Which ways to confine a process this kernel offers. A system that lacks one answers 0 or false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The versions of Landlock's interface that brought something which Cordon depends on. */
enum {
    LANDLOCK_ABI_REFER = 2, /* moves between folders */
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_SCOPES = 6, /* signals and abstract sockets */
    LANDLOCK_ABI_SOCKET_FILES = 9,
};

/* Of the version of Linux. */
bool kernel_is_at_least(long major, long minor);
int kernel_landlock_abi(void);
bool kernel_has_syscall_filters(void);
/* Whether the guest of a sandbox that this process starts could answer system calls in the kernel's place. */
bool kernel_has_syscall_listeners(void);

/* What would keep such a guest from reading its commands' memory and descriptors. */
enum inspection_obstacle {
    INSPECTION_POSSIBLE,
    INSPECTION_FORBIDDEN, /* by a setting of the kernel's */
    INSPECTION_FILTERED,  /* by a system call filter around this process */
    INSPECTION_NO_PROCESS_FOLDER,
};
enum inspection_obstacle kernel_inspection_obstacle(void);

/* User, mount, PID, network, IPC, UTS and cgroup, in that order. */
enum { NAMESPACE_COUNT = 7 };
extern const char *const namespace_names[NAMESPACE_COUNT];
/* What tells this process's namespace of a kind from others; 0 if unknown. */
uint64_t kernel_namespace_id(size_t kind);

/* Where the kernel shows its processes as files. */
extern const char kernel_process_folder[];
