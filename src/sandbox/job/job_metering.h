/* Measures a job: its CPU time, and with an observer, which it has only for a receipt or an energy budget, the rest. */
#pragma once

#include "sandbox/job/job_state.h"

/* Of the job's whole tree so far, or -1. */
int64_t job_metering_cpu_us(struct job *job);

/* Gives the job an observer if it needs one. */
int job_metering_open(struct job *job, cordon_error *error);
/* For the streams' `hash`, with the job as its owner. */
void job_metering_add_bytes(void *owner, int relay, const char *bytes, size_t size);
/* Adds the observer's fields, and those that only a receipt has. */
void job_metering_report(struct job *job, json_t *result);
