/* Gives a sandbox one tool's settings. What came from a variable stays one, since that wins over a project's files. */
#pragma once

#include "plan/registries/reader.h"

void output_variable(struct reader *reader, const char *name, const char *value);

/* Makes the file `name` of the home, unless `text` is empty. Where that place is the host's, the file goes elsewhere
 * and the variable `locator` leads to it; NULL for a tool that has none. */
void output_file(struct reader *reader, const char *name, const char *locator, const struct buffer *text);

/* Has the sandbox trust the authorities of the file `stated` or, if that is NULL, those in the text `certificates`.
 * With
 * --allow-registry the gate believes them too. Returns a file that holds them inside, by a path that is absolute or
 * starts with "~/"; NULL if there are none. */
const char *output_authority(struct reader *reader, const char *stated, const char *certificates);
