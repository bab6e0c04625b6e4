/* An E2B sandbox's timeout, its pauses, and what wakes it. What a record has no field for is in its metadata. */
#pragma once

#include "apps/server/core/request.h"

/* From the body of a request to create: the timeout, autoPause, autoPauseMemory and autoResume. */
int e2b_lifecycle_apply(cordon_policy *policy, const json_t *body, json_t *metadata, cordon_error *error);
/* Adds "lifecycle". */
void e2b_lifecycle_describe(const json_t *record, json_t *description);
/* CORDON_ERROR_GONE unless the request's sandbox runs or is paused, since E2B has no records of the past. */
int e2b_lifecycle_require_live(struct request *request);
/* Serves the body of a request to connect. Returns 1 if the sandbox had to be resumed. */
int e2b_lifecycle_connect(struct request *request);
/* Before a call or a proxied request reaches a sandbox: resumes one that is paused and has autoResume. One that stays
 * paused is CORDON_ERROR_GONE, as it is to E2B's clients. */
int e2b_lifecycle_wake(cordon_sandbox *sandbox, cordon_error *error);
