/* Finds what mounts cannot stop: a protected path that was created, or that lost its mount when the host replaced it.
 */
#pragma once

#include "sandbox/job.h"

/* Sets aside what is safe to, and records each change once, as a denial of `job`, which may be NULL. */
void audit_guarded_paths(struct plan *plan, struct job *job);
