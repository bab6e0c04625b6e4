/* The caller's requests to the worker on another host: see fleet/wire/protocol.h. */
#pragma once

#include "base/json.h"
#include "client/host_link.h"
#include "fleet/wire/protocol.h"
#include "protocol/file_api.h"

/* Is called for each REMOTE_NOTICE. */
struct notice_listener {
    void (*notify)(void *owner, const char *text);
    void *owner;
};

int worker_link_open(const char *host, struct files_link *link, cordon_error *error);
/* Waits for the end of a request. `listener` and `reply` may be NULL. */
int worker_link_await(struct files_link *link, const struct notice_listener *listener, json_t **reply,
                      cordon_error *error);
/* Asks for a tree, which is then to be received. */
int worker_link_fetch(struct files_link *link, const char *id, const char *label, const char *name,
                      cordon_error *error);
int worker_link_release(struct files_link *link, const char *id, const struct notice_listener *listener,
                        cordon_error *error);
