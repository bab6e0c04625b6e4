/* The one way by which a denial is reported as it happens:
 *
 *   gate, guest ─► job_denials ─┬─► the job's list ─┬─► denial_lines ─► stderr
 *                               │                   └─► the result
 *                               └─► the sandbox's events */
#pragma once

#include "sandbox/core/denials.h"

struct job;
struct keeper;
struct verdict;

void job_denials_add(struct job *job, const struct denial *denial);
/* For one of the gate's, whose command is not known: every job that has no result yet gets it. */
void job_denials_add_verdict(struct keeper *keeper, const struct verdict *verdict);
/* For what programs try in passing. The last few are kept, and job_denials_note_failure adds them. */
void job_denials_add_if_failing(struct job *job, const struct denial *denial);
void job_denials_note_failure(struct job *job);
/* For streams.error_bytes. */
void job_denials_follow_errors(void *job, const char *bytes, size_t size);
/* At the command's end: what it was still waiting to be allowed, it did not get. */
void job_denials_add_unanswered(struct job *job);
/* Adds those that were found only at the command's end to the events, where whoever has the result then finds all. */
void job_denials_announce(const struct job *job, const json_t *result);
