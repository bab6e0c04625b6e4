/* Bringing one record up to date. A sandbox that has ended is closed in this order, each step of which may be repeated:
 * its outputs and staged changes are fetched, the host releases them, and the record ends. */
#pragma once

#include "fleet/remote/mirror.h"
#include "fleet/remote/worker_link.h"

/* On a link to the worker on the sandbox's host. With `with_stage`, a live sandbox's changes are fetched too. */
int mirror_sync(struct files_link *link, const char *id, bool with_stage, const struct notice_listener *listener,
                cordon_error *error);
/* The same, on a link of its own. A failure is also noted in the record. */
int mirror_sync_alone(const struct record *record, bool with_stage, const struct notice_listener *listener,
                      cordon_error *error);
/* For a host that will not be asked again: the stage stays if any changes have been fetched. */
void mirror_sync_abandon_stage(const char *id);
