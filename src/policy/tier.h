/* The tier and the provider that a policy asks for, by name or through its other options. */
#pragma once

#include "policy/fields.h"

/* Whether the policy states a tier, a provider, an image or a Compose file. */
bool policy_names_tier(const cordon_policy *policy);
/* The least tier that those ask for; TIER_PROCESS if it names none of them. */
enum tier policy_tier(const cordon_policy *policy);
/* The provider that the policy names or implies, or NULL. */
const char *policy_provider(const cordon_policy *policy);
/* Whether it is to be a stack of several services. */
bool policy_wants_stack(const cordon_policy *policy);
