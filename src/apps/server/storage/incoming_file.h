/* A request's body, on its way into a file of the token's storage. The file appears whole or not at all. */
#pragma once

#include "apps/server/core/request.h"
#include "os/locate.h"

/* Takes `location`. Unless `replaces`, a name that is taken is CORDON_ERROR_CONFLICT, now or at the end. */
int incoming_file_begin(struct request *request, struct location *location, mode_t mode, bool replaces);
int incoming_file_feed(struct request *request, const char *bytes, size_t size);
/* The file's descriptor, which stays the request's. */
int incoming_file_fd(const struct request *request);
int incoming_file_finish(struct request *request);
void incoming_file_free(struct request *request);

/* fail_errno, with the code that the cause implies. */
int fail_for_file(struct request *request, const char *action, const char *path);
