/* Which of the caller's variables the command gets while it is learnt from, and which of them it seems to use. */
#pragma once

#include "plan/plan.h"
#include "protocol/learn.h"

enum variable_fate { VARIABLE_IS_PASSED, VARIABLE_IS_SECRET, VARIABLE_IS_OF_SESSION };

struct learnt_variables {
    struct strings names; /* sorted: all that the policy does not pass already */
    enum variable_fate fates[LEARN_MAX_VARIABLES];
    char *mentions[LEARN_MAX_VARIABLES]; /* the first file that names each, "" for the arguments, or NULL */
};

int variables_choose(struct learnt_variables *variables, const struct plan *plan, const struct strings *argv,
                     cordon_error *error);
/* `index` may be any number. */
void variables_note_mention(struct learnt_variables *variables, size_t index, const char *path);
/* By its name or its value. `assignment` is NAME=VALUE. */
bool variables_look_secret(const char *assignment);
void variables_free(struct learnt_variables *variables);
