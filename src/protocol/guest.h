/* What a caller, a keeper and a guest say to each other. This is the protocol's main header.
 *
 *   caller ── CALLER_*, SANDBOX_* ──► keeper ── GUEST_*, COMMAND_*, FILES_*, GATE_* ──► guest ──► commands
 *
 * The caller and the keeper run on the host with the user's privileges, and may be one process. The guest runs inside
 * the walls, where a command may take it over, so the keeper trusts nothing that it sends. Each link is a channel: a
 * Unix socket, or a tunnel where there is only a byte stream.
 *
 * The numbers are for good: a long-lived sandbox outlives an upgrade, and an image keeps the guest it was built with.
 */
#pragma once

#include "protocol/command.h"
#include "protocol/message.h"
#include "protocol/setup.h"

/* The guest's end of a local channel. Started with the argument "stream", it speaks through a tunnel on stdio. */
enum { GUEST_CHANNEL_FD = 3 };
/* `cordon-guest plain FOLDER` has this socket too, and forks the cleaner of that folder with it. */
enum { GUEST_CLEANER_FD = 4 };

enum message_type {
    GUEST_SETUP = RANGE_GUEST + 1, /* keeper: struct setup; comes first, and once */
    GUEST_READY,                   /* guest: struct evidence */
    GUEST_FAILED,                  /* guest: an error; it then exits */

    /* The id is a slot, which runs one command at a time and keeps hold of what that command leaves behind. */
    COMMAND_START = RANGE_COMMAND + 1, /* keeper: struct command; a descriptor for each STREAM_DESCRIPTOR, the kept
                                          ones last, then those that join cgroups. A new id makes a new slot. */
    COMMAND_SIGNAL,                    /* keeper: u32 signal, u8 for the whole process group */
    COMMAND_KILL,                      /* keeper: ends every process of the slot */
    COMMAND_RESIZE,                    /* keeper: u16 rows, u16 columns */
    COMMAND_RESUME,                    /* keeper: u8 in the terminal's foreground */
    COMMAND_RETIRE,                    /* keeper: the slot is no longer needed */
    COMMAND_STARTED,                   /* guest: u32 pid; the terminal's master, if there is one */
    COMMAND_STOPPED,                   /* guest: u32 signal */
    COMMAND_ENDED,                     /* guest: struct ending */
    COMMAND_DRAINED,                   /* guest: what the command left behind has ended too */
    COMMAND_SLOT_GONE,                 /* guest: u32 wait status of the slot's own process, u32 commands it took */
    COMMAND_SIGNAL_FOREGROUND,         /* from the guest to a slot: u32 signal, for the terminal's foreground group */
    COMMAND_DENIED,                    /* guest: struct denial_report; only one of the keeper's own build sends it */

    /* One connection carries one command at a time. The id is the caller's, and is echoed. */
    CALLER_EXEC = RANGE_CALLER + 1, /* caller: struct command; a descriptor for each STREAM_DESCRIPTOR, then a socket
                                       for the terminal, if there is one, then the kept descriptors */
    CALLER_SIGNAL,                  /* caller: as COMMAND_SIGNAL */
    CALLER_KILL,
    CALLER_RESIZE,   /* caller: as COMMAND_RESIZE */
    CALLER_RESUME,   /* caller: as COMMAND_RESUME */
    CALLER_STOPPED,  /* keeper: u32 signal; only for a command with job control */
    CALLER_FINISHED, /* keeper: the result, as JSON text */
    CALLER_FAILED,   /* keeper: an error */
    CALLER_DETACHED, /* keeper: the exec's id, as a string */
    /* Only for a command with tell_denials, whose terminal the caller has not taken. */
    CALLER_TERMINAL_WANTED, /* keeper: a line waits to be written to it */
    CALLER_TERMINAL_FREE,   /* caller: the answer, once no other program is drawing on it */
    CALLER_RECORDED,        /* worker: the id under which its run now has a record; only with tell_denials too */
};
