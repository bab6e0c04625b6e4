/* The guest's side of the file API: one forked worker for each operation, with the guest's view and rights. */
#pragma once

#include "os/loop.h"
#include "protocol/file_api.h"

/* Serves a message of RANGE_FILES without blocking. The worker is a child that the caller must reap. */
int files_handle(struct loop *loop, struct message *message, cordon_error *error);

/* In the worker. */
int files_serve(struct files_link *link, const struct files_request *request, cordon_error *error);
int files_watch(struct files_link *link, const struct files_request *request, cordon_error *error);
