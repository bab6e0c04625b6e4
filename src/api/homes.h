/* For the command's verb that looks after the homes of --keep-home. */
#pragma once

#include "base/json.h"

/* The report that the verb prints with --json, which is the caller's to release. */
json_t *homes_list(cordon_error *error);
/* `reference` is an id, or the name of a home of `workspace`. That is found as a run finds it, also when it is NULL. */
int homes_remove(const char *reference, const char *workspace, cordon_error *error);
