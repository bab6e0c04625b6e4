/* A policy is what the caller asks for. Values are checked as they are set; what needs the host's files to judge is
 * left to the plan. This layer runs in the caller's process with the caller's rights, and starts no other.
 *
 * Its modules, each built on those before it:
 *
 *   fields, option       the struct, and the table that describes each field once
 *   setting              stores one value, so that the caller's wins over a file's, and that over a profile's
 *   policy_document      the settings in a file
 *   profile              a named recipe, of which some keys are settings
 *   policy               makes, loads, copies and frees the whole
 *   config, isolation    what the deployment requires, and what that and a policy come to together */
#pragma once

#include "policy/document.h"
#include "policy/policy_json.h"
#include "policy/policy_wire.h"
#include "policy/setting.h"
#include "policy/tier.h"
#include "policy/tighten.h"

static inline void policy_release(cordon_policy **policy)
{
    cordon_policy_free(*policy);
}
#define AUTO_POLICY __attribute__((cleanup(policy_release)))

/* As setting_apply, and also loads the policy file or profile that a setting names. If that fails, the policy is left
 * as it was. */
int policy_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error);
/* Applies a parsed policy file, with the profile that it names. */
int policy_apply_file(cordon_policy *policy, const struct document *document, cordon_error *error);

/* For a policy that is to be stored, since these hold the values of secrets. */
void policy_drop_tenant_grants(cordon_policy *policy);

/* Makes a policy from what policy_put wrote. */
cordon_policy *policy_get(struct cursor *body, cordon_error *error);
