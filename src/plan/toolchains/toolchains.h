/* Shows the toolchains that the caller's PATH and other variables lead to, and passes those variables on. */
#pragma once

#include "plan/planner.h"

planner_step toolchains_show;
