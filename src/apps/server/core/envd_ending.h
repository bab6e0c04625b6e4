/* Telling E2B's clients that a sandbox has ended. They look for certain words to choose their exception. */
#pragma once

#include "apps/server/core/request.h"

/* CORDON_ERROR_GONE if the request's sandbox has ended or is ending, and otherwise 0. */
int envd_ending_check(struct request *request);
/* Before a failure is answered: gives it those words, if the sandbox's end is its cause. A stream that is under way
 * does without, so that its client asks /health and then says that the sandbox ended meanwhile. */
void envd_ending_explain(struct request *request);
