/* Stores values in a policy, so that the layers win in their order whichever is read first. */
#pragma once

#include "policy/option.h"

struct setting {
    const struct policy_option *option;
    const char *value;
    enum layer layer;
};

/* Checks and stores a value. A failure's message does not name the option: the caller knows how it was spelt. An
 * OPTION_SOURCE is only marked as stated; policy_apply loads what it names. */
int setting_apply(cordon_policy *policy, const struct setting *setting, cordon_error *error);
int setting_check_length(const struct setting *setting, cordon_error *error);
/* Whether a later layer has stated the option already. */
bool setting_is_outranked(const cordon_policy *policy, const struct setting *setting);
/* Marks a list as stated, with nothing added. */
void setting_mark_stated(cordon_policy *policy, const struct policy_option *option, enum layer layer);

/* Frees every value, and leaves each option unstated and at its default. The policy may be all zeros. */
void settings_reset(cordon_policy *policy);
/* The same for the option of that key. */
void setting_forget(cordon_policy *policy, const char *key);
/* Gives the policy, as its caller's, what `changes` states beyond a profile. Lists are added to. */
int settings_lay_over(cordon_policy *policy, const cordon_policy *changes, cordon_error *error);
/* Takes back all that a profile stated. */
void settings_forget_profile(cordon_policy *policy);

/* Whether the option of that key was given at all, if only as an empty list. */
bool policy_states(const cordon_policy *policy, const char *key);
/* The same, by the caller or a policy file. */
bool policy_states_beyond_profile(const cordon_policy *policy, const char *key);
/* The FILE:LINE that stated this entry of `deny` or `protect`, or NULL. */
const char *policy_origin(const cordon_policy *policy, const char *path);
