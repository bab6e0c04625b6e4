/* Which host a remote sandbox is on, without the database: ssh/ID.host in the state folder is a link whose text is the
 * host's name. It only spares a look at the record, which decides. */
#pragma once

#include "client/sandbox.h"

#define SSH_FOLDER "ssh"

/* Whether this state folder has ever been used with another host. It costs one system call. */
bool host_index_in_use(void);
/* Where the sandbox's policy is kept for its snapshots, beside the link. */
bool host_index_policy_path(const char *id, char out[PATH_MAX]);
/* A NULL `host` removes the link, and that policy. */
void host_index_set(const char *id, const char *host);
/* If there is a link for `id`, gives the handle that id and its host. */
bool host_index_lookup(cordon_sandbox *sandbox, const char *id);
