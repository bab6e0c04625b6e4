/* What the operands `[ID] [PATH...]` of diff, commit and undo mean: a stage or a step, and paths in it. */
#pragma once

#include "apps/cli/call.h"
#include "base/json.h"

#define FLAG_WORKSPACE                                                                                                 \
    {                                                                                                                  \
        "workspace", "DIR", "look for the last run there, and not in the current folder"                               \
    }

enum change_purpose { TARGET_TO_SHOW, TARGET_TO_COMMIT, TARGET_TO_UNDO };

struct change_target {
    const char *id;
    json_t *step;    /* as cordon_step_find gives it; NULL for a stage */
    bool was_chosen; /* no id was given */
    /* The first operand, if it was taken for a path only because it names nothing at all; or NULL. */
    const char *guess;
    struct strings paths;
};

#define AUTO_CHANGE_TARGET __attribute__((cleanup(change_target_free))) struct change_target

/* Fills a zeroed target. */
int change_target_find(struct call *call, enum change_purpose purpose, struct change_target *target);
void change_target_free(struct change_target *target);
/* NULL for everything. */
const char *const *change_target_paths(const struct change_target *target);

/* After a failure: if nothing was found, the guess may have been a mistyped id, and the error then says so. */
void change_target_explain_guess(struct call *call, const struct change_target *target);
/* Fails if there was a guess, and it has selected nothing in the report. */
int change_target_check_guess(struct call *call, const struct change_target *target, const json_t *report);
