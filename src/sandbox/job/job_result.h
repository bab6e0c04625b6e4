/* Makes the result of a job that has ended. It does not look inside the sandbox, which may be gone by then. */
#pragma once

#include "sandbox/job/job_state.h"

json_t *job_result_make(struct job *job);
