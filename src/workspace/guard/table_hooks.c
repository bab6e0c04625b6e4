#include "workspace/guard/table_hooks.h"

#include "base/text.h"
#include "base/words.h"

#include <string.h>

/* These two pass NULL on, so that a run of them needs one check. */
static const char *skip(const char *text, const char *expected)
{
    return text ? text_after(text, expected) : NULL;
}

/* A string in double quotes in which the shell expands nothing. Its wording changes from release to release. */
static const char *skip_message(const char *text)
{
    for (text = skip(text, "\""); text && *text != '"'; text++)
        if (*text < ' ' || *text > '~' || *text == '$' || *text == '`' || (*text == '\\' && text[1] != 'n'))
            return NULL;
    return skip(text, "\"");
}

bool table_hooks_is_lfs(const char *name, const struct buffer *contents)
{
    static const char *const names[] = { "pre-push", "post-checkout", "post-commit", "post-merge", NULL };
    if (!words_contain(names, name) || !contents->size || strlen(contents->data) != contents->size)
        return false;
    const char *rest = skip(contents->data, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ");
    const char *message = skip(rest, "echo >&2 ");
    if (!message)
        message = skip(rest, "printf >&2 \"\\n%s\\n\\n\" ");
    rest = skip(skip(skip(skip_message(message), "; exit 2; }\ngit lfs "), name), " \"$@\"\n");
    return rest && !*rest;
}
