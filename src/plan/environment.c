/* The command's environment, which is built and never inherited. */
#include "plan/environment.h"

#include "plan/planner.h"

#include <fnmatch.h>
#include <string.h>

bool environment_is_presentation(const char *assignment)
{
    static const char *const prefixes[] = {
        "TERM=", "COLORTERM=", "NO_COLOR=", "LANG=", "LANGUAGE=", "TZ=",
        /* Not every LC_ name: people carry secrets in them, as sshd lets them through. */
        "LC_ALL=", "LC_COLLATE=", "LC_CTYPE=", "LC_MESSAGES=", "LC_MONETARY=", "LC_NUMERIC=", "LC_TIME=", "LC_ADDRESS=",
        "LC_IDENTIFICATION=", "LC_MEASUREMENT=", "LC_NAME=", "LC_PAPER=", "LC_TELEPHONE="
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(assignment, prefixes[i]))
            return true;
    return false;
}

int survey_environment(struct survey *survey, cordon_error *error)
{
    struct plan *plan = survey->plan;
    const struct strings *stated = &survey->policy->env;
    (void)error;
    strings_add(&plan->env, "PATH=" DEFAULT_SEARCH_PATH);
    strings_add_format(&plan->env, "HOME=%s", plan->home);
    strings_add_format(&plan->env, "USER=%s", plan->user);
    strings_add_format(&plan->env, "LOGNAME=%s", plan->user);
    /* Root's tar restores owners, and fails where it cannot: a sandbox has only one. */
    if (plan->uid == 0 && plan->isolation.tier > TIER_NONE)
        strings_add(&plan->env, "TAR_OPTIONS=--no-same-owner");
    for (char **assignment = environ; assignment && *assignment; assignment++)
        if (text_after(*assignment, "PATH=") || environment_is_presentation(*assignment))
            strings_assign(&plan->env, *assignment);
    for (size_t i = 0; i < stated->count; i++)
        environment_state(&plan->stated_env, stated->items[i]);
    return 0;
}

/* A value that was stated by name wins, whether it comes before the pattern or after. */
static void pass_matching(struct strings *env, const char *pattern)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        AUTO_FREE char *name = strndup(*assignment, strcspn(*assignment, "="));
        env->failed |= !name;
        if (name && name[0] && (*assignment)[strlen(name)] && fnmatch(pattern, name, 0) == 0 &&
            !strings_value(env, name))
            strings_add(env, *assignment);
    }
}

void environment_state(struct strings *env, const char *stated)
{
    const char *value = getenv(stated);
    if (strchr(stated, '=')) {
        strings_assign(env, stated);
    } else if (strpbrk(stated, "*?[")) {
        pass_matching(env, stated);
    } else if (value) {
        AUTO_FREE char *assignment = text_format("%s=%s", stated, value);
        if (assignment)
            strings_assign(env, assignment);
        else
            env->failed = true;
    }
}
