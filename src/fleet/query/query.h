/* What one host says of itself. Every verb of the operator's is a question in JSON, which this host answers in the
 * calling process and any other through `cordon --answer`, with the same code:
 *
 *   {"ask": "status"}                                  vitals, counts and inventory
 *   {"ask": "stale", "older_than_ms": N}               leftovers, and what is past that age
 *   {"ask": "reap", "apply": BOOL}                     leftovers, and what became of each
 *   {"ask": "fit", "options": {}, "isolation": []}         live sandboxes, and whether a policy can be enforced
 *   {"ask": "canary", "options": {NAME: VALUE}}        the checks, with the status before and after
 *   {"ask": "attempt", "action": A, "target": T}       for the canary, from inside its sandbox
 *
 * Another host is also told its "work_dir". */
#pragma once

#include "base/json.h"

#define ANSWER_FLAG "--answer"

enum { QUESTION_MAX_BYTES = 4 << 20, ANSWER_MAX_BYTES = 8 << 20 };

json_t *answer_question(const json_t *question, cordon_error *error);

/* The whole of `cordon --answer`: reads a question on stdin, and prints the answer or {"error": TEXT}. */
int answer_main(void);

json_t *answer_status(const json_t *question, cordon_error *error);
json_t *answer_stale(const json_t *question, cordon_error *error);
json_t *answer_reap(const json_t *question, cordon_error *error);
json_t *answer_fit(const json_t *question, cordon_error *error);
json_t *answer_canary(const json_t *question, cordon_error *error);
json_t *answer_attempt(const json_t *question, cordon_error *error);

/* `isolation` is the caller's, which holds on the host too. NULL when out of memory. */
struct isolation;
json_t *fit_question(const cordon_policy *policy, const struct isolation *isolation);

/* Rebuilds what another host answered, keeping only the members that the schemas have. NULL if one is missing, too long
 * or of the wrong type. */
json_t *answer_vet(const json_t *question, const json_t *answer, cordon_error *error);
