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
    bool narrow; /* it is a 32-bit program's */
    pid_t thread;
    uint32_t slot;
    uint64_t id;
    uint64_t listener;
    uint8_t handler; /* which of the call's has it now */
};

/* Must see to it that the call gets one answer. */
typedef void notify_handler(void *owner, const struct notification *notification);

/* Some hosts allow no listener: gVisor, Linux before 5.9 (5.19 where one is required), and a sandbox that has one. */
enum notify_need {
    NOTIFY_IF_POSSIBLE, /* there, the call gets its default answer (see notify_filter.c) */
    NOTIFY_REQUIRED,    /* there, no command starts */
    NOTIFY_ALWAYS,      /* the same, and the call is shown whatever its arguments */
};

/* Before the first command. Of a call's handlers, the later sees it first. With NULL it always gets its default answer.
 */
int notify_register(struct loop *loop, enum notified_call call, enum notify_need need, notify_handler *handler,
                    void *owner, cordon_error *error);

/* Puts this process, and all that it starts, under the filter. Safe between vfork and exec. -1 with errno set. */
int notify_enter(uint32_t slot);
/* `ended` hears when no process is left under the filter that a slot entered. */
void notify_watch_slots(void (*ended)(uint32_t slot));

/* Leaves the call to the next handler, or to the kernel if there is none. */
void notify_pass(const struct notification *notification);
/* Lets the kernel run the call. */
void notify_continue(const struct notification *notification);
/* Ends the call with 0, or with the errno `cause`. */
void notify_return(const struct notification *notification, int cause);
void notify_return_number(const struct notification *notification, int number);
/* Gives the caller a duplicate of `fd`. Returns its number there, or -1 with errno set. */
int notify_add_fd(const struct notification *notification, int fd, bool close_on_exec);
/* Both at once: ends the call with the new number, unless it returns -1. */
int notify_return_fd(const struct notification *notification, int fd, bool close_on_exec);
/* The same with a number of the guest's choice, in place of whatever the caller has there. */
int notify_return_fd_as(const struct notification *notification, int fd, int number, bool close_on_exec);
/* For a child of the guest's that is to answer the call: the descriptor that it must keep open. */
int notify_listener_fd(const struct notification *notification);
/* False once the caller has been killed or interrupted. Its thread id may then be another's. */
bool notify_is_waiting(const struct notification *notification);

/* These reach into the caller, and check that it still waits. They return -1 with errno set. */
int notify_read(const struct notification *notification, uint64_t address, void *out, size_t size);
int notify_read_path(const struct notification *notification, uint64_t address, char out[PATH_MAX]);
int notify_write(const struct notification *notification, uint64_t address, const void *bytes, size_t size);
