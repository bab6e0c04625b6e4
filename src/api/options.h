/* For the front ends: the policy's options as flags, and what cordon.h does not tell of policies and profiles. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/units.h"

enum { OPTIONS_MAX_COUNT = 64, OPTIONS_FLAG_SIZE = 32 };

/* The kinds of sandbox that an option applies to. */
enum options_scope { OPTIONS_NONE = 0, OPTIONS_ONE_SHOT = 1, OPTIONS_LONG_LIVED = 2 };

struct option_info {
    char flag[OPTIONS_FLAG_SIZE]; /* without its dashes */
    const char *argument;         /* such as "FILE"; NULL for a switch */
    const char *group, *help;
    const char *const *choices; /* ends with NULL; or NULL */
    const char *default_choice; /* or NULL */
    unsigned scopes;
    bool repeatable;
    bool flag_only; /* no file may state it */
};

/* Options are numbered from 0, in the order in which help lists them. False after the last. */
bool options_describe(size_t index, struct option_info *info);
/* False unless the option is a quantity. */
bool options_range(size_t index, char least[QUANTITY_TEXT_SIZE], char most[QUANTITY_TEXT_SIZE]);
/* cordon_policy_set, but a failure names the flag and not the file's key. */
int options_set(cordon_policy *policy, size_t index, const char *value, cordon_error *error);

/* Whether changes to the workspace are held back, which either of two options may ask for. */
bool options_stage_changes(const cordon_policy *policy);

/* Appends a profile's file as it was written. It holds no control character. */
int options_profile_source(const char *reference, struct buffer *source, cordon_error *error);
/* An array of {subject, valid, error}. A subject is a file or a profile's name; with none, every profile is checked. */
json_t *options_validate_profiles(const char *const *subjects, cordon_error *error);
