/* The one dispatcher of seccomp notifications. A process can have only one listener above it, so every part of the
 * guest that wants to see the commands' system calls registers here.
 *
 * Commands enter a filter of their own, which the guest and its workers are not under, and send its listener to the
 * guest. No argument lets a call past it, and a command cannot lay another listener over it.
 *
 * A command can change its memory and descriptors while its call waits. So where a handler is a wall, it acts on its
 * own copies and answers with notify_return; notify_continue is never a grant. */
#pragma once

#include "os/linux/seccomp/notify_filter.h"
#include "os/loop.h"

#include <limits.h>
#include <sys/types.h>

/* A call that waits. It is a plain value: a handler may keep a copy, and answer later. */
struct notification {
    enum notified_call call; /* a 32-bit program's socketcall arrives as the call that it stands for */
    uint64_t args[6];
    pid_t thread;
    uint64_t id;
    uint64_t listener;
};

/* Must see to it that the call gets one answer. */
typedef void notify_handler(void *owner, const struct notification *notification);

/* Some hosts allow no listener: gVisor, Linux before 5.9 (5.19 where one is required), and a sandbox that has one. */
enum notify_need {
    NOTIFY_IF_POSSIBLE, /* there, the call gets its default answer (see notify_filter.c) */
    NOTIFY_REQUIRED,    /* there, no command starts */
};

/* Before the first command. A call has one handler; with NULL it always gets its default answer. */
int notify_register(struct loop *loop, enum notified_call call, enum notify_need need, notify_handler *handler,
                    void *owner, cordon_error *error);

/* Puts this process, and all that it starts, under the filter. Safe between vfork and exec. -1 with errno set. */
int notify_enter(void);

/* Lets the kernel run the call. */
void notify_continue(const struct notification *notification);
/* Ends the call with 0, or with the errno `cause`. */
void notify_return(const struct notification *notification, int cause);
void notify_return_number(const struct notification *notification, int number);
/* Gives the caller a duplicate of `fd`. Returns its number there, or -1 with errno set. */
int notify_add_fd(const struct notification *notification, int fd, bool close_on_exec);
/* False once the caller has been killed or interrupted. Its thread id may then be another's. */
bool notify_is_waiting(const struct notification *notification);

/* These reach into the caller, and check that it still waits. They return -1 with errno set. */
int notify_read(const struct notification *notification, uint64_t address, void *out, size_t size);
int notify_read_path(const struct notification *notification, uint64_t address, char out[PATH_MAX]);
int notify_write(const struct notification *notification, uint64_t address, const void *bytes, size_t size);
/* Returns a duplicate of the caller's descriptor. */
int notify_copy_fd(const struct notification *notification, int fd);
/* Returns an O_PATH descriptor for the caller's descriptor, or for its working directory if that is AT_FDCWD. */
int notify_open_fd(const struct notification *notification, int fd);
