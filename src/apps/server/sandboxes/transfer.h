/* Files in and out, a piece at a time. */
#pragma once

#include "apps/server/core/request.h"

int transfer_download(struct request *request, const char *path);
/* Prepares for the body as one file, or for a multipart body, whose parts name themselves unless `path` does. */
int transfer_begin_file(struct request *request, const char *path, unsigned mode);
int transfer_begin_parts(struct request *request, const char *path);
int transfer_feed(struct request *request, const char *bytes, size_t size);
/* An array that describes the files. */
json_t *transfer_finish(struct request *request);
void transfer_free(struct upload *upload);
