/* A model file's old version in the step's folder, and how it compares with what the host has. */
#pragma once

#include "workspace/undo/model.h"

/* ENOENT if it was not kept, and ESTALE if it has changed since, as by a program that had the removed file open. */
int old_version_locate(const struct model *model, const struct model_file *file, struct location *at);
/* Whether the file can be made again. A folder, a FIFO and a socket can be without one. */
bool old_version_is_enough(const struct model *model, const struct model_file *file);
/* A descriptor, perhaps path-only, with the old extended attributes and owner. Both return -1 with errno set. */
int old_version_open_attributes(const struct model *model, const struct model_file *file);
int old_version_open_contents(const struct model *model, const struct model_file *file);

enum likeness { LIKENESS_SAME, LIKENESS_DIFFERENT, LIKENESS_UNKNOWN };

/* By the contents, the extended attributes and the owner. */
enum likeness old_version_compare(struct model *model, const struct model_file *file, struct model_entry *entry);
