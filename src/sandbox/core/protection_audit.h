/* Finds what mounts cannot stop: a protected path that was created, or lost its mount when the host replaced it. */
#pragma once

#include "plan/plan.h"
#include "sandbox/core/denials.h"

/* Sets aside what is safe to, and reports each change once: in `denials`, or if that is NULL as a notice. */
void protection_audit_run(struct plan *plan, struct denials *denials);
