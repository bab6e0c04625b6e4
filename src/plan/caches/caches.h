/* --caches. To the rest of the plan a cache is a read-only folder of the host's. A provider that has the capability
 * lays an overlay on it, and for any other the view is made anew without them (plan_leave_out_caches). */
#pragma once

#include "plan/planner.h"

/* Before anything is hidden, so that it is hidden in these too. */
planner_step caches_show;
/* Afterwards: takes back those that other rules reach into, and tells the tools where the rest are. */
planner_step caches_settle;
