/* A policy as bytes, for handing to another process of Cordon's. Options travel by key, so that two releases agree on
 * those that both know, and one that the reader does not know is refused rather than dropped. */
#pragma once

#include "base/buffer.h"
#include "policy/fields.h"

/* The whole policy, environment values and profile included. */
void policy_put(struct buffer *body, const cordon_policy *policy);
/* Fills a policy that is new. After a failure, discard it. */
int policy_wire_read(struct cursor *body, cordon_policy *policy, cordon_error *error);
