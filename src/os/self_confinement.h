/* Confines a forked child for good, with no exec and no namespace. It can then read libraries and use the devices that
 * it is allowed, but cannot start a process, open a socket other than a pair, or outlive its parent. Every rule is
 * decided before the fork. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "os/confinement.h"

#include <sys/types.h>

enum { SELF_CONFINEMENT_KEPT_FDS = 2 };

/* It must not be moved once it is open. Zeroed can be freed. */
struct self_confinement {
    struct strings paths; /* all that the child can read, with links resolved */
    struct path_rule *rules;
    size_t rule_count;
    pid_t parent;
    bool has_devices;
    char own_folder[32]; /* where the system shows the child to itself */
};

/* In the parent. Allows what it takes to load a library. `paths.failed` says if memory ran out, here or below. */
void self_confinement_open(struct self_confinement *confinement);
/* A path that is missing grants nothing. */
void self_confinement_allow_reading(struct self_confinement *confinement, const char *path);
void self_confinement_allow_device(struct self_confinement *confinement, const char *path);
void self_confinement_free(struct self_confinement *confinement);

/* In the child, with every signal blocked. Drops what stdio has buffered, and closes every descriptor but stdio and
 * `kept`. Returns the version of Landlock's interface that is in force. */
int self_confinement_enter(struct self_confinement *confinement, const int kept[SELF_CONFINEMENT_KEPT_FDS],
                           cordon_error *error);
