/* The volumes and header rules of an E2B sandbox. No snapshot keeps them, so they are noted in the sandbox's metadata,
 * the rules sealed, and are given again to each sandbox that takes over from it. */
#pragma once

#include "apps/server/core/request.h"

/* Adds what the body of a request to create asks for to `metadata`. */
int attachments_note(struct request *request, json_t *metadata);
int attachments_apply(struct request *request, cordon_policy *policy, const json_t *metadata);
/* Names of volumes and secrets mean something else to each token, so this refuses an operator another's. */
int attachments_check_owner(struct request *request, const json_t *record);
/* The array of {name, path}. */
json_t *attachments_mounts(const json_t *metadata);
/* Whether the path, by its spelling, is in a mounted volume. A relative one starts from `home`. */
bool attachments_path_is_in_volume(const json_t *metadata, const char *home, const char *path);
/* The rules are fixed while a sandbox lives, so this refuses any others. */
int attachments_check_same_rules(struct request *request, const json_t *metadata, const json_t *rules);
