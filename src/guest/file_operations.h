/* The operations of the file API, as a worker carries them out. */
#pragma once

#include "protocol/file_api.h"

int file_operations_serve(struct files_link *link, const struct files_request *request, cordon_error *error);
