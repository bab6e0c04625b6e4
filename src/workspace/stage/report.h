/* A stage's changes as JSON. */
#pragma once

#include "base/json.h"
#include "workspace/stage/handle.h"

/* "changes" lists the marked ones alone where `marked_only`. */
json_t *stage_report(const struct stage *stage, const struct changes *changes, bool marked_only);
