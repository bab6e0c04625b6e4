/* The engine fetches the URL of an ADD itself, whatever network the build has. Quotes, escapes and variables can all
 * spell one, so an ADD passes only with plain paths. Engines differ on which lines continue the one before, so every
 * line is taken for the start of an instruction. */
#include "providers/compose/file/dockerfile.h"

#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static bool has_plain_arguments(const char *at)
{
    while (text_after(at += strspn(at, " \t"), "--chown="))
        while (isalnum((unsigned char)*at) || (*at && strchr("-=:_.", *at)))
            at++;
    while (isalnum((unsigned char)*at) || (*at && strchr(" \t\r._-/*?[],\"+=~", *at)))
        at++;
    return !*at || *at == '\n';
}

static bool may_fetch(const char *at)
{
    static const char *const keywords[] = { "ADD", "ONBUILD" };
    /* Unicode has spaces of its own, which the engine passes over too. */
    while (*at && *at != '\n' && !isgraph((unsigned char)*at))
        at++;
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '-')
        length++;
    bool goes_on = at[length] == '\\' || at[length] == '`' || (at[length] & 0x80);
    for (size_t i = 0; length && i < COUNT_OF(keywords); i++)
        if (strncasecmp(at, keywords[i], length) == 0)
            return keywords[i][length] ? goes_on : !has_plain_arguments(at + length);
    return false;
}

int dockerfile_check_offline(const struct source_file *source, cordon_error *error)
{
    AUTO_FREE char *text = NULL;
    int status = source_file_text(source, &text, error);
    if (status < 0)
        return status;
    char *rest = text;
    for (unsigned line = 1; rest; line++)
        if (may_fetch(strsep(&rest, "\n")))
            return fail(error, CORDON_ERROR_INVALID,
                        "%s:%u: this may ADD a URL, and the build has no network: use COPY, or --build-net full",
                        source->name, line);
    return 0;
}

void dockerfile_mark_stages(const struct source_file *source, const char *instruction, struct buffer *out)
{
    AUTO_FREE char *text = strndup(source->size ? source->bytes : "", source->size);
    bool has_here_documents = text && strstr(text, "<<");
    bool goes_on = false;
    out->failed |= !text;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        buffer_add_format(out, "%s\n", line);
        const char *start = text_after(line, "\ufeff") ? text_after(line, "\ufeff") : line + strspn(line, " \t\r");
        const char *last = strchr(start, '\0');
        if (start == last || *start == '#')
            continue;
        while (--last > start && isspace((unsigned char)*last))
            continue;
        bool begins_stage = !goes_on && strncasecmp(start, "FROM ", strlen("FROM ")) == 0;
        goes_on = *last == '\\' || *last == '`';
        if (begins_stage && !goes_on && !has_here_documents)
            buffer_add_format(out, "%s\n", instruction);
    }
}
