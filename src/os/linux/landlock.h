/* Landlock, from ABI 1 up. The caller has set no_new_privs. */
#pragma once

#include "protocol/guest.h"

enum {
    LANDLOCK_ABI_REFER = 2,
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_SCOPES = 6, /* signals and abstract sockets */
    LANDLOCK_ABI_SOCKET_FILES = 9,
};

/* 0 where there is none. */
int landlock_abi(void);

/* Confines this process to the set-up's rules, and closes signals, abstract sockets and socket files that lead out of
 * the sandbox as far as the ABI can. A rule whose path is missing grants nothing. Returns the ABI, or 0 for none. */
int landlock_confine(const struct setup *setup, cordon_error *error);

/* Builds the further layer that each command enters: only the set-up's commands (and the loaders they need) can be
 * executed, and with `shield_guest` no signal leaves the command's own tree. *ruleset is -1 when there is nothing to
 * add. A listed command that is not found, or a list that cannot be enforced, is an error. */
int landlock_prepare_commands(const struct setup *setup, bool shield_guest, int *ruleset, cordon_error *error);
/* Enters a domain that closes no file. All that changes is what changes in any: processes outside it can no longer be
 * traced or read through /proc, and nothing can be mounted. Does nothing before LANDLOCK_ABI_REFER. */
int landlock_set_apart(cordon_error *error);
/* One system call, for between vfork and exec. -1 with errno. */
int landlock_enter(int ruleset);
