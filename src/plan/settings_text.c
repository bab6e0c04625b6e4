#include "plan/settings_text.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/secret_text.h"

#include <limits.h>
#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define BLANKS " \t\r\n"
/* It ends a rule of Claude Code's for every command that starts so, as in "Bash(gh auth token:*)". */
#define ANY_ARGUMENTS ":*)"

struct copy {
    const struct secret_list *secrets;
    struct buffer *out;
    const char *at;
    const char *lead; /* the start of what says what the next value is, such as `"token": ` */
    size_t emptied;
};

static void copy_to(struct copy *copy, const char *end)
{
    buffer_add(copy->out, copy->at, (size_t)(end - copy->at));
    copy->at = end;
}

/* Settings often say where a secret is to be found, or whether one is used. */
static bool is_reference(const char *value)
{
    const char *source = text_after(value, "Bearer ") ? text_after(value, "Bearer ") : value;
    bool is_variable =
        !value[strspn(value, CAPITALS)] || (strchr(value, '_') && !value[strspn(value, CAPITALS "0123456789")]);
    if (is_variable || text_after(source, "${") || text_after(source, "{env:") || text_after(source, "{file:"))
        return !secret_text_is_suspect(source);
    return text_equal(value, "true") || text_equal(value, "false");
}

/* The end of the lead, as far as a name goes, and then the value, in the shell's way. */
static char *as_setting(const struct copy *copy, const char *value)
{
    struct buffer joined = { 0 };
    for (const char *at = copy->at - copy->lead > NAME_MAX ? copy->at - NAME_MAX : copy->lead; at < copy->at; at++)
        buffer_add(&joined, *at == ',' ? "=" : at, !strchr(BLANKS, *at));
    buffer_add(&joined, value, strlen(value) - (text_ends_with(value, ANY_ARGUMENTS) ? strlen(ANY_ARGUMENTS) : 0));
    return buffer_take(&joined);
}

static void copy_value(struct copy *copy, const char *end)
{
    AUTO_FREE char *value = strndup(copy->at, (size_t)(end - copy->at));
    AUTO_FREE char *setting = value ? as_setting(copy, value) : NULL;
    int has_placeholder = setting ? secret_list_conceal(copy->secrets, &value) : -1;
    copy->at = end;
    if (has_placeholder < 0)
        copy->out->failed = true;
    else if (has_placeholder || is_reference(value) || !secret_text_is_suspect(setting))
        buffer_add_text(copy->out, value);
    else
        copy->emptied++;
}

/* The closing quote of the string that `start` opens, or NULL if its line has none. */
static const char *string_end(const char *start)
{
    const char *at = start + 1;
    for (; *at && *at != '\n' && *at != *start; at++)
        at += *start == '"' && at[0] == '\\' && at[1] && at[1] != '\n';
    return *at == *start ? at : NULL;
}

/* False if none starts here. */
static bool copy_string(struct copy *copy)
{
    const char *start = copy->at;
    const char triple[] = { *start, *start, *start, '\0' };
    if (*start != '"' && *start != '\'')
        return false;
    size_t quote_size = text_after(start, triple) ? strlen(triple) : 1;
    const char *end = quote_size == 1 ? string_end(start) : strstr(start + quote_size, triple);
    if (!end)
        return false;
    const char *next = end + quote_size + strspn(end + quote_size, " \t");
    copy_to(copy, start + quote_size);
    if (*next != ':' && *next != '=')
        copy_value(copy, end);
    copy_to(copy, end + quote_size);
    /* In a list of arguments, a flag says what the next one is. */
    if (start[1] == '-' && *next == ',' && !text_after(next + 1 + strspn(next + 1, BLANKS "\"'"), "-")) {
        copy->lead = start;
        copy_to(copy, next + 1 + strspn(next + 1, BLANKS));
    } else if (*next == ':') {
        const char *value = next + 1 + strspn(next + 1, BLANKS);
        copy_to(copy, *value == '"' ? value : next);
    }
    return true;
}

/* At the start of a line, as in YAML's `token: abc` or an INI file's `token = abc`. */
static void copy_unquoted_value(struct copy *copy)
{
    const char *sign = copy->at + strcspn(copy->at, ":=\"'\r\n");
    const char *value = *sign == ':' || *sign == '=' ? sign + 1 : copy->at;
    value += strspn(value, " \t");
    if (strchr("\"'\r\n", *value) || *sign == '"' || *sign == '\'')
        return;
    copy_to(copy, value);
    copy_value(copy, value + strcspn(value, "\r\n"));
}

size_t settings_text_copy(const struct secret_list *secrets, const char *name, const char *text, struct buffer *out)
{
    struct copy copy = { secrets, out, text, text, 0 };
    bool quotes_all = text_ends_with(name, ".json") || text_ends_with(name, ".jsonc") || text_ends_with(name, ".toml");
    if (text_ends_with(name, ".md"))
        copy_to(&copy, text + strlen(text));
    while (*copy.at) {
        if (!quotes_all && (copy.at == text || copy.at[-1] == '\n'))
            copy_unquoted_value(&copy);
        if (!*copy.at || copy_string(&copy))
            continue;
        copy_to(&copy, copy.at + 1);
        if (strchr("\n{,", copy.at[-1]))
            copy.lead = copy.at;
    }
    return copy.emptied;
}
