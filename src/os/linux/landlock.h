/* Landlock, from ABI 1 up. The caller has set no_new_privs. */
#pragma once

#include "base/list.h"
#include "os/confinement.h"
#include "os/kernel.h"

/* Confines this process to the rules, and closes signals and socket files that lead out of the sandbox as far as the
 * ABI can. A rule whose path is missing grants nothing. Returns the ABI, or 0 for none. */
int landlock_restrict(const struct path_rule *rules, size_t count, bool close_abstract_sockets, cordon_error *error);

/* Only closes abstract sockets that lead out, where the ABI can. Unlike any rule for files, this leaves mounts allowed.
 */
int landlock_close_abstract_sockets(cordon_error *error);

/* The further layer that each command enters. */
struct command_layer {
    /* Unless this is NULL, only these, as found along `search_path`, and the loaders they need can be executed. */
    const struct strings *commands;
    const char *search_path;
    bool shields_guest; /* no signal leaves the command's own tree */
    /* Unless this is NULL, files can be changed only beneath these paths. Truncation is the caller's to stop. */
    const struct strings *writable;
};

/* *ruleset is -1 when there is nothing to add. A listed command that is not found, or a list that cannot be enforced,
 * is an error. */
int landlock_build_command_layer(const struct command_layer *wanted, int *ruleset, cordon_error *error);
/* Enters a domain that closes no file. All that changes is what changes in any: processes outside it can no longer be
 * traced or read through /proc, and nothing can be mounted. Does nothing before LANDLOCK_ABI_REFER. */
int landlock_set_apart(cordon_error *error);
/* One system call, for between vfork and exec. -1 with errno. */
int landlock_enter(int ruleset);
