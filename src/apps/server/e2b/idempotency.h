/* Creating a sandbox once for each Idempotency-Key, for as long as that sandbox lives. The key leads to the sandbox's
 * name, which is unique among live ones and outlasts the server. With no such header these do nothing. */
#pragma once

#include "apps/server/core/request.h"

/* Zeroed is none. */
struct idempotency {
    struct idempotency *next; /* among those that are under way */
    bool has_turn;
    char name[sizeof("e2b-") + 32], fingerprint[32 + 1];
};

/* Waits for any other request with the same key. Returns 1, with the request's sandbox and record set, if one has
 * made it already. */
int idempotency_begin(struct request *request, struct idempotency *idempotency);
int idempotency_note(const struct idempotency *idempotency, cordon_policy *policy, json_t *metadata,
                     cordon_error *error);
void idempotency_end(struct idempotency *idempotency);
