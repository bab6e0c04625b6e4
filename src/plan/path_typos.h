/* A restriction may name what does not exist yet, so a typo in one would leave its files open without a word. */
#pragma once

#include "base/error.h"
#include "plan/resolve.h"

/* Refuses a missing path that has the marks of a typo, with its file and line if it came from one. `key` is the
 * option's, `base` is where relative paths start, and `found` is where `path` led. */
int path_typos_check(const cordon_policy *policy, const char *base, const char *key, const char *path,
                     const struct resolution *found, cordon_error *error);

/* The same for each restriction of a profile, with the current directory for its workspace. */
struct profile;
int path_typos_check_profile(const struct profile *profile, cordon_error *error);
