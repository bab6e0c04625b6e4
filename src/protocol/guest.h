/* What a keeper and its guest say to each other, and what a caller and a keeper do. The numbers are for good: a
 * long-lived sandbox outlives an upgrade, and an image keeps the guest it was built with. */
#pragma once

#include "os/confinement.h"
#include "os/kernel.h"
#include "protocol/message.h"

enum { PROTOCOL_VERSION = 1 };

/* The guest's end of a local channel. Started with the argument "stream", it speaks through a tunnel on stdio. */
enum { GUEST_CHANNEL_FD = 3 };
/* `cordon-guest bare FOLDER` has this socket too, and forks the cleaner of that folder with it. */
enum { GUEST_CLEANER_FD = 4 };

/* Each subject has a range of 256 types, and a header of its own where it is not described here. */
enum message_range {
    RANGE_GUEST = 0x000,
    RANGE_COMMAND = 0x100,
    RANGE_FILES = 0x200,
    RANGE_GATE = 0x300,
    RANGE_CALLER = 0x400,
    RANGE_SANDBOX = 0x500,
    RANGE_TUNNEL = 0x600,
    RANGE_REMOTE = 0x800,
    RANGE_MASK = 0xff00,
};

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
};

/* The walls that a guest can see around itself. The first are in the order of namespace_names. */
enum wall {
    WALL_USER_NAMESPACE = 1 << 0,
    WALL_MOUNT_NAMESPACE = 1 << 1,
    WALL_PID_NAMESPACE = 1 << 2,
    WALL_NETWORK_NAMESPACE = 1 << 3,
    WALL_IPC_NAMESPACE = 1 << 4,
    WALL_UTS_NAMESPACE = 1 << 5,
    WALL_CGROUP_NAMESPACE = 1 << 6,
    WALL_READ_ONLY_ROOT = 1 << 7,
    WALL_NO_CAPABILITIES = 1 << 8,
    WALL_NO_NEW_PRIVILEGES = 1 << 9,
    WALL_LANDLOCK = 1 << 10,
    WALL_SECCOMP = 1 << 11,
    WALL_LOOPBACK_ONLY = 1 << 12, /* no other network interface is up */
    WALL_SUBREAPERS = 1 << 13,    /* the kernel has them, which older releases of gVisor do not */
};

/* How the guest is to confine itself. When decoded, the strings point into the message. */
struct setup {
    bool one_shot; /* the guest is the only slot, and ends with its command */
    bool landlock; /* applied as far as the kernel can; the evidence says how far */
    bool close_abstract_sockets;
    uint8_t filter;
    bool close_unix_sockets; /* adds a filter that leaves only socket pairs */
    bool seal_devices;       /* for a guest that is the host's root, and still may mount: makes the nodes read-only */
    bool change_user;        /* for a guest that is started as root */
    uint32_t uid, gid;
    uint64_t open_files, processes; /* rlimits of commands; 0 leaves one alone */
    bool mute_terminals;            /* the kernel sends no signal for Ctrl-C or a resize, so the guest does */
    bool restrict_commands;
    struct strings commands;
    const char *search_path; /* where `commands` are looked up */
    const char *cwd;
    struct strings initial_links, initial_files; /* pairs of a path in a private folder and its text */
    struct path_rule *rules;
    size_t rule_count;
};

struct evidence {
    uint32_t walls; /* without the namespaces, which only the keeper can judge */
    uint64_t namespace_ids[NAMESPACE_COUNT];
    uint8_t landlock_abi;
    bool takes_extras; /* it knows the last group of struct command; always sent as true */
};

/* The last is only for a kept descriptor. */
enum stream_kind { STREAM_NULL, STREAM_DESCRIPTOR, STREAM_TERMINAL, STREAM_SAME_AS_STDOUT, STREAM_SAME_AS_STDERR };

enum { KEPT_MAX_COUNT = 16, KEPT_MAX_NUMBER = 999 };
enum kept_access { KEPT_READ, KEPT_WRITE, KEPT_SOCKET };

/* A descriptor beyond stdio, which the command gets under the caller's number. */
struct kept_descriptor {
    uint16_t number;
    uint8_t kind, access;
    bool to_terminal;
    int fd; /* the command's own while a keeper has yet to connect it; otherwise -1 */
};

enum { TERMINAL_CONTROL_CHARACTERS = 32 };

struct terminal {
    bool wanted;
    bool background; /* the command starts outside the foreground, and stops when it first needs the terminal */
    bool passed;     /* the keeper opened it, and its slave is the first descriptor */
    uint16_t rows, columns;
    bool has_modes;
    uint32_t modes[4]; /* termios: input, output, control, local */
    uint8_t control[TERMINAL_CONTROL_CHARACTERS];
};

/* A command, from caller to keeper and from keeper to guest. It owns its strings; those that are unset are NULL. */
struct command {
    struct strings argv, env;
    char *cwd, *label, *service;
    uint8_t streams[3];
    struct terminal terminal;
    uint64_t timeout_ms;      /* 0 leaves the policy's */
    uint8_t captured;         /* a bit for each stream that goes to the caller's memory, and so needs a cap */
    uint64_t ignored_signals; /* bit N-1 for signal N, as after nohup */
    bool job_control, detach, receipt;
    bool keep_stdin, await_reader; /* for a detached command */

    uint8_t to_terminal; /* a bit for each stream whose descriptor is a terminal of the caller's */
    bool has_umask, has_presentation;
    uint16_t umask;
    struct strings presentation; /* the caller's locale, time zone and kind of terminal, as variables */
    struct kept_descriptor kept[KEPT_MAX_COUNT];
    uint8_t kept_count;
};

struct ending {
    uint32_t wait_status;
    uint32_t start_errno;   /* not 0 if the command never ran */
    const char *start_step; /* what failed then: "" for execve itself */
    uint64_t cpu_us;        /* of the processes reaped so far */
    bool alone;             /* nothing of the command is left */
};

void setup_put(struct buffer *body, const struct setup *setup);
int setup_get(struct cursor *body, struct setup *setup, cordon_error *error);
void setup_add_rule(struct setup *setup, const char *path, uint8_t rights);
void setup_free(struct setup *setup);

void evidence_put(struct buffer *body, const struct evidence *evidence);
void evidence_get(struct cursor *body, struct evidence *evidence);

void command_put(struct buffer *body, const struct command *command);
int command_get(struct cursor *body, struct command *command, cordon_error *error);
void command_free(struct command *command);

void ending_put(struct buffer *body, const struct ending *ending);
void ending_get(struct cursor *body, struct ending *ending);
