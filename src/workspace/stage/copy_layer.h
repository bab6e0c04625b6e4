/* A stage that is a whole copy. Its manifest is a list of changes from what the host had (`base`) to the fresh copy
 * (`staged`), so that both sides can later be told apart from how they began without reading a file. */
#pragma once

#include "workspace/stage/handle.h"

#define COPY_MANIFEST "manifest"

/* Lists the roots in a manifest and, for STAGE_KIND_COPY, copies them. */
int copy_layer_make(const struct stage *stage, cordon_error *error);
/* File times come from a coarse clock. Once it has moved on, no write can leave a copy with the time that was noted. */
void copy_layer_await_clock_tick(const struct stage *stage);

/* For a program that shows the progress of copies; called from whichever thread makes one, and last with done equal to
 * total. */
typedef void stage_progress(uint64_t done, uint64_t total);
void stage_set_progress(stage_progress *show);
