/* Gives a sandbox one tool's settings. What came from a variable stays one, since that wins over a project's files. */
#pragma once

#include "plan/registries/reader.h"

void output_variable(struct reader *reader, const char *name, const char *value);

/* Makes the file `name` of the home, unless `text` is empty. Where that place is the host's, the file goes elsewhere
 * and the variable `locator` leads to it; NULL for a tool that has none. */
void output_file(struct reader *reader, const char *name, const char *locator, const struct buffer *text);

/* Copies the certificates of the file that `setting` names, which the gate then also believes for this tool's hosts.
 * Returns the copy's name in the home, or NULL. Call it once the hosts are allowed. */
const char *output_authority(struct reader *reader, const char *path, const char *certificates);
