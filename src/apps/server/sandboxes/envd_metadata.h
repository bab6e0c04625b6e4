/* E2B's metadata of a file: headers X-Metadata-KEY of an upload, kept as extended attributes user.e2b.KEY. */
#pragma once

#include "apps/server/core/request.h"

/* Adds NAME=VALUE for each attribute that the request asks for. */
int envd_metadata_read(struct request *request, struct strings *attributes);
int envd_metadata_apply(cordon_file *file, const struct strings *attributes, cordon_error *error);
/* From what cordon_sandbox_stat says. NULL if there is none. */
json_t *envd_metadata_json(const json_t *info);
