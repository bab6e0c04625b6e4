/* How a keeper tells its guest to confine itself, and what the guest reports back. */
#pragma once

#include "base/buffer.h"
#include "os/confinement.h"
#include "os/kernel.h"
#include "protocol/guard.h"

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
    WALL_LOOPBACK_ONLY = 1 << 12,  /* no other network interface is up */
    WALL_SUBREAPERS = 1 << 13,     /* the kernel has them, which older releases of gVisor do not */
    WALL_BROKER = 1 << 14,         /* commands can change the guarded folders only through it */
    WALL_REPORTED_CALLS = 1 << 15, /* no wall itself: the filter leaves some refusals to it, which it reports */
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
    struct guard_setup guard; /* with any area, the message brings the broker's socket */
};

struct evidence {
    uint32_t walls; /* without the namespaces, which only the keeper can judge */
    uint64_t namespace_ids[NAMESPACE_COUNT];
    uint8_t landlock_abi;
    bool takes_extras;       /* it knows the last group of struct command; always sent as true */
    bool takes_rule_changes; /* it knows GATE_STAND_BY and the messages after that; the same */
    bool takes_connects;     /* it knows GATE_CONNECT; the same */
    bool freezes;            /* it knows protocol/freeze.h; the same */
};

void setup_put(struct buffer *body, const struct setup *setup);
int setup_get(struct cursor *body, struct setup *setup, cordon_error *error);
void setup_add_rule(struct setup *setup, const char *path, uint8_t rights);
void setup_free(struct setup *setup);

void evidence_put(struct buffer *body, const struct evidence *evidence);
void evidence_get(struct cursor *body, struct evidence *evidence);
