/* A command may confine itself further with Landlock, as other sandboxes do. The broker acts with the guest's rights,
 * and must not lend them to such a process.
 *
 * So the guest enters each ruleset too, in a domain of its own, and marks the process with that domain's number. The
 * mark is its hard RLIMIT_LOCKS: children inherit that, Linux has ignored it since 2.4.25, and commands are kept from
 * changing it. A process whose mark is not known is refused. The limit is a whole process's, so a ruleset that one
 * thread enters binds the others' changes to the roots too. */
#pragma once

#include "guest/linux/calls/target.h"

/* After the other handlers of prlimit. */
int nested_rules_register(struct loop *loop, cordon_error *error);

/* Returns what `run` does under the caller's own rulesets, if it has any. -1 with errno set. */
long nested_rules_run(const struct notification *call, long (*run)(void *argument), void *argument);

/* Names the call that the broker is working on, or with NULL says that it works for itself again. */
void nested_rules_set_caller(const struct notification *call);
/* For what the broker does by other calls than the one asked for, as with a guarded file: whether the caller's rulesets
 * let it make, read, write and remove files where the target is. Returns 0 or an errno. */
int nested_rules_check(const struct target *target);

/* Lets go of the rulesets that no process is under any more. */
void nested_rules_drop_unused(void);
