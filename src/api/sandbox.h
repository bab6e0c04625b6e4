/* The life of a long-lived sandbox, on whichever host: what the front ends need of it beyond cordon.h. */
#pragma once

#include "client/sandbox.h"

/* Gives a handle from sandbox_new a new sandbox, under a new id unless the caller has put one there. */
int sandbox_start(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                  cordon_error *error);
/* Returns a connection with which the sandbox ends, even if this process is killed. */
int sandbox_tether(cordon_sandbox *sandbox, cordon_error *error);
/* record_check_handle, for a caller that has not loaded the record. */
int sandbox_check_handle(const char *id_or_name, cordon_error *error);
