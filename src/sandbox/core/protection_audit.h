/* The keeper's side of the audit (workspace/audit/audit.h), for a sandbox that writes to the host's folders without a
 * broker. With one, none of this does anything. */
#pragma once

#include "sandbox/core/denials.h"
#include "sandbox/core/keeper_state.h"

/* Before anything may run inside. Until the audit has been run with nothing left running, a cleaner stands ready to run
 * it, and every change counts as the sandbox's. */
int protection_audit_begin(struct keeper *keeper, cordon_error *error);
/* The same for what the keeper does not see the end of: a stack's services, or file operations. */
int protection_audit_begin_for_good(struct keeper *keeper, cordon_error *error);
/* Sets aside what was planted, and reports each change once. A mount that was lost comes off the capabilities. */
void protection_audit_run(struct keeper *keeper, struct denials *denials, bool nothing_runs);
/* Once the sandbox is dead. What it still finds becomes notices. */
void protection_audit_close(struct keeper *keeper);

/* Before a plan is made: runs the audits of keepers that were killed together with their cleaners. */
void protection_audit_finish_abandoned(void);
/* Adds as notices what was found in the plan's workspace after a kill. */
void protection_audit_tell_earlier_findings(struct plan *plan);
