/* Changes to a folder, as a stream of events that lasts until the client closes its socket. */
#pragma once

#include "protocol/file_api.h"

/* Serves FILES_WATCH, in a worker. */
int file_watch_serve(struct files_link *link, const struct files_request *request, cordon_error *error);
