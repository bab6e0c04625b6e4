/* The system calls that are judged by their number alone. Each list is of names with a space between them. */
#pragma once

extern const char calls_allowed[];
/* Allowed only where the sandbox has an IPC namespace of its own. */
extern const char calls_of_ipc[];
/* These get EPERM. What is in no list gets ENOSYS, so that a program falls back as it would on an older kernel. */
extern const char calls_refused[];
