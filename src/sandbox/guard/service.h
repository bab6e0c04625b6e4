/* The keeper's side of the guarded workspace: it answers the broker's requests (protocol/guard.h).
 *
 * That takes a thread, since a request may copy a large file or run git. It is started at the first request, so that a
 * command which changes nothing pays nothing. */
#pragma once

#include "base/json.h"
#include "sandbox/guard/state.h"

/* Opens the socket, and returns the guest's end. */
int guard_service_listen(struct guard_service *service, struct loop *loop, cordon_error *error);
/* Waits for a request that is under way, and ends the steps that are left. Accepts NULL. */
void guard_service_close(struct guard_service *service);

/* What the command in `slot` changes from now on is one step. These accept NULL for a sandbox with no broker. */
struct guard_step *guard_service_begin_step(struct guard_service *service, uint32_t slot, const struct strings *argv);
/* The command's last process has gone, so the step can be undone from now on. */
void guard_service_finish_step(struct guard_step *step);
void guard_service_report(struct guard_step *step, json_t *result);
void guard_service_end_step(struct guard_step *step);
