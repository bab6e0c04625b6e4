/* Compose's ${VARIABLES}, and the files that assign them. Nothing here touches the host. */
#pragma once

#include "providers/compose/file/source_file.h"

/* Appends `text` with its $NAME and ${NAME...} replaced, from the first of the two lists that has the name. */
int variables_interpolate(const char *text, const struct strings *first, const struct strings *second,
                          struct buffer *out, cordon_error *error);
/* Assigns the variables of a .env file in `assigned`. Its values may use `variables`, and its earlier lines. */
int variables_parse_file(const struct source_file *source, struct strings *assigned, cordon_error *error);
