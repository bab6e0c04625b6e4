/* The two ways to hold a sandbox's writes, and how each finds the changes again. Scans add to `found`, unsorted. */
#pragma once

#include "workspace/stage/changes.h"

int overlay_layer_make(const struct stage *stage, size_t root, cordon_error *error);
int overlay_scan(const struct stage *stage, bool idle, struct changes *found, cordon_error *error);

#define COPY_MANIFEST "manifest"

/* Lists the roots in a manifest and, unless they are carried, copies them. */
int copy_layer_make(const struct stage *stage, cordon_error *error);
int copy_scan(const struct stage *stage, bool idle, struct changes *found, cordon_error *error);
