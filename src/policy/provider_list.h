/* The providers that a policy may name. The build makes the list, so that this layer knows no back end. */
#pragma once

#include "policy/fields.h"

/* Ends with NULL. */
extern const char *const provider_list_names[];

/* A name that is not listed, as from a later release, counts as TIER_CONTAINER. */
enum tier provider_list_tier(const char *name);
