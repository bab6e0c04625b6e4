/* Keeps the table of execs and the record in step with what the keeper reports. */
#pragma once

#include "sandbox/keeper.h"

/* Its owner is the supervisor. */
extern const struct keeper_listener keeper_events;
