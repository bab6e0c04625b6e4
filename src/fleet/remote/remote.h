/* Sandboxes on other hosts, as the rest of the library sees them.
 *
 *   caller ── cordon-link ══ ssh ══ cordon ─┬─ keeper      every verb that a keeper serves
 *                                           └─ clerk       copies, creation, one-shot runs, and the host's records
 *
 * Nothing runs on the caller's machine between calls. Its record mirrors the host's, and is brought up to date when it
 * is read. Only the host's word ends one. */
#pragma once

#include "client/exec.h"
#include "client/sandbox.h"

/* Both return 1 if the policy is for another host and has been served there, and 0 if it is for this one. */
int remote_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error);
int remote_spawn(const cordon_policy *policy, const cordon_command *command, cordon_exec **exec, cordon_error *error);

/* Whether this state folder has ever been used with another host. It costs one system call. */
bool remote_in_use(void);
/* The host of a sandbox that is open there, by a link in the state folder whose text is the host's name. It only spares
 * a look at the record, which decides. A NULL `host` removes the link. */
void remote_link_host(const char *id, const char *host);
bool remote_lookup(cordon_sandbox *sandbox, const char *id);
/* Asks the hosts, side by side, about one sandbox or with NULL about all. A host that does not answer is noted in its
 * records; for one sandbox it is also a failure. */
int remote_refresh(const char *id_or_name, cordon_error *error);
/* The same, and fetches what a live sandbox has staged so far. */
int remote_refresh_stage(const char *id_or_name, cordon_error *error);
/* Returns 1 if the sandbox was on another host, and has ended there; 0 if no other host has a part in this. */
int remote_destroy(cordon_sandbox *sandbox, cordon_error *error);
