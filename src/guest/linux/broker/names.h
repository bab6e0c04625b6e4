/* The calls that add a name to a folder or take one away. These return what a handler does: see context.h. */
#pragma once

#include "guest/linux/calls/target.h"

int names_make_folder(const struct request *request);
int names_make_node(const struct request *request);
int names_symlink(const struct request *request);
int names_link(const struct request *request);
int names_remove(const struct request *request);
int names_bind(const struct notification *call);

/* Whether a file can go from one to the other. Between two roots it cannot, as between two mounts. */
bool names_share_root(const struct target *from, const struct target *to);
