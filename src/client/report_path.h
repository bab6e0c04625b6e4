/* Opening the file for a report or a receipt, without following a link that an earlier sandbox could have left.
 *
 * The file is opened before there is a plan, and also where there never will be one. So the folders that a sandbox may
 * have written are those that the policy names, and any that could have been a workspace by default. */
#pragma once

#include "os/report_file.h"
#include "policy/policy.h"

/* report_file_open, with that check. `policy` may be NULL. */
int report_path_open(struct report_file *file, const char *path, const cordon_policy *policy, cordon_error *error);
/* Whether `real` lies in one of those folders, or in one that the policy shows. `current` is the current directory. */
bool report_path_may_be_shared(const char *real, const char *current, const cordon_policy *policy);
