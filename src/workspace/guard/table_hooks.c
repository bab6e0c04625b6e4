#include "workspace/guard/table_hooks.h"

#include "base/text.h"

#include <string.h>

/* These two pass NULL on, so that a run of them needs one check. */
static const char *skip(const char *text, const char *expected)
{
    return text ? text_after(text, expected) : NULL;
}

/* A string in double quotes in which neither the shell nor printf expands anything. Its wording changes from release to
 * release. */
static const char *skip_message(const char *text)
{
    for (text = skip(text, "\""); text && *text != '"'; text++)
        if (*text < ' ' || *text > '~' || strchr("$`%", *text) || (*text == '\\' && text[1] != 'n'))
            return NULL;
    return skip(text, "\"");
}

bool table_hooks_is_lfs(const char *name, const struct buffer *contents)
{
    bool is_named = text_equal(name, "pre-push") || text_equal(name, "post-checkout") ||
                    text_equal(name, "post-commit") || text_equal(name, "post-merge");
    if (!is_named || !contents->size || strlen(contents->data) != contents->size)
        return false;
    const char *rest = skip(contents->data, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ");
    const char *message = skip(rest, "echo >&2 ");
    if (!message)
        message = skip(rest, "printf >&2 \"\\n%s\\n\\n\" ");
    if (!message)
        message = skip(rest, "printf >&2 ");
    rest = skip(skip(skip(skip_message(message), "; exit 2; }\ngit lfs "), name), " \"$@\"\n");
    return rest && !*rest;
}
