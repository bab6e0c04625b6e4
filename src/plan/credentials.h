#pragma once

#include "plan/planner.h"

/* Whether the host's `real` is in a credential store or under a --deny. For a file that is copied in, which the covers
 * of later steps cannot reach. */
bool survey_withholds(const struct survey *survey, const char *real);
