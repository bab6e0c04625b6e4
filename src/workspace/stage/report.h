/* A stage's changes as JSON. */
#pragma once

#include "base/json.h"
#include "workspace/stage/handle.h"

/* One entry of a report, from `host` to `staged`. `label` is its path for the user. */
json_t *report_change(const char *label, const struct change *change);

/* "changes" lists the marked ones alone where `marked_only`. */
json_t *stage_report(const struct stage *stage, const struct changes *changes, bool marked_only);
