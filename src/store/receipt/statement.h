/* The in-toto Statement that a receipt signs. Its predicate is a result, with what the caller knows added. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define STATEMENT_TYPE "https://in-toto.io/Statement/v1"
#define PREDICATE_TYPE "urn:cordon:receipt:v1"

enum { RECEIPT_ID_SIZE = 33 };

/* What the caller knows. A function has no argv, and any member may be zero. */
struct statement_request {
    struct strings argv;
    struct strings env_names;
    char *label, *cwd;
    int64_t started_at_ms;
};

void statement_request_free(struct statement_request *request);

/* Sets "grants" and "policy_sha256" in `fields`. Takes `policy`, and drops the options that only say how to report, so
 * that runs under the same walls have the same hash. -1 when out of memory. */
int statement_set_policy(json_t *fields, json_t *policy);

/* Returns the statement as JSON text. What `result` lacks is null, and its streams are empty if nothing ran. */
char *statement_make(const struct statement_request *request, const json_t *result, char id[RECEIPT_ID_SIZE],
                     cordon_error *error);

/* A receipt's id is also a checksum of its statement. Anyone can compute it, so it proves nothing: it only tells which
 * of payload and signature was damaged, once they are known not to match. */
bool statement_matches_id(const struct buffer *payload);
/* Pure. Refuses a version that this build does not know. */
json_t *statement_parse(struct cursor text, cordon_error *error);
