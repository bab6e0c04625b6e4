/* Sandboxes on other hosts, as the API sees them.
 *
 *   caller ── cordon-link ══ ssh ══ cordon --over-ssh ─┬─ keeper   every request that a keeper serves
 *                                                      └─ worker   copies, creation, one-shot runs, the host's records
 *
 * The first two run as the caller, and the rest as the account that ssh logs in to. None has a privilege of its own.
 * The caller does not trust the host: its replies are checked, and its changes to files come back through a stage.
 *
 * Nothing runs on the caller's machine between calls. Its record mirrors the host's, and is brought up to date when it
 * is read. A record ends only when the host confirms that its sandbox has. */
#pragma once

#include "client/exec.h"
#include "client/host_index.h"

/* Both return 1 if the policy is for another host and has been served there, and 0 if it is for this one. */
int remote_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error);
int remote_spawn(const cordon_policy *policy, const cordon_command *command, cordon_exec **exec, cordon_error *error);

/* Asks the hosts, side by side, about one sandbox or with NULL about all. A host that does not answer is noted in its
 * records; for one sandbox it is also a failure. */
int remote_refresh(const char *id_or_name, cordon_error *error);
/* The same, and fetches what a live sandbox has staged so far. */
int remote_refresh_stage(const char *id_or_name, cordon_error *error);
/* Returns 1 if the sandbox was on another host, and has ended there; 0 if no other host has a part in this. */
int remote_destroy(cordon_sandbox *sandbox, cordon_error *error);
