/* What Cordon checks in a Dockerfile, and adds to it. Nothing here touches the host. */
#pragma once

#include "providers/compose/file/source_file.h"

/* Appends a Dockerfile with `instruction` after each FROM that is sure to be one. */
void dockerfile_mark_stages(const struct source_file *source, const char *instruction, struct buffer *out);
/* Refuses a Dockerfile in which an ADD may name a URL, which the engine would fetch over the host's network. */
int dockerfile_check_offline(const struct source_file *source, cordon_error *error);
