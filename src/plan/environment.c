#include "plan/environment.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/variable_kinds.h"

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

bool environment_is_portable(const char *assignment)
{
    enum variable_kind kind = variable_kind_of(assignment);
    return kind == VARIABLE_IDENTITY || kind == VARIABLE_PORTABLE || environment_is_presentation(assignment) ||
           text_after(assignment, "GIT_CONFIG_");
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

void environment_set(struct strings *env, const char *name, const char *value)
{
    AUTO_FREE char *assignment = value ? text_format("%s=%s", name, value) : NULL;
    if (assignment)
        strings_assign(env, assignment);
    else
        env->failed = true;
}

void environment_assign(struct strings *env, const char *stated)
{
    const char *value = getenv(stated);
    if (strchr(stated, '=')) {
        strings_assign(env, stated);
    } else if (strpbrk(stated, "*?[")) {
        pass_matching(env, stated);
    } else if (value) {
        environment_set(env, stated, value);
    }
}
