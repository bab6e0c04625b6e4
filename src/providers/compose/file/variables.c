#include "providers/compose/file/variables.h"

#include "base/scope.h"
#include "base/text.h"
#include "policy/document.h"

#include <ctype.h>
#include <string.h>

struct expansion {
    const struct strings *lists[2];
    cordon_error *error;
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static const char *look_up(const struct expansion *expansion, const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(expansion->lists); i++) {
        const struct strings *list = expansion->lists[i];
        for (size_t j = 0; list && j < list->count; j++)
            if (strncmp(list->items[j], name, length) == 0 && list->items[j][length] == '=')
                return list->items[j] + length + 1;
    }
    return NULL;
}

/* `out` is NULL for a part that is only read past. */
static void emit(struct buffer *out, const char *text, size_t size)
{
    if (out)
        buffer_add(out, text, size);
}

// NOLINTBEGIN(misc-no-recursion): no deeper than STACK_MAX_NESTING

static int expand(const struct expansion *expansion, const char **at, unsigned depth, struct buffer *out);

/* `*at` is behind "${". */
static int expand_braces(const struct expansion *expansion, const char **at, unsigned depth, struct buffer *out)
{
    const char *name = *at;
    int length = (int)name_length(name);
    bool empty_is_unset = name[length] == ':';
    const char *sign = name + length + empty_is_unset;
    if (!length || !*sign || !strchr(empty_is_unset ? "-+?" : "-+?}", *sign))
        return fail(expansion->error, CORDON_ERROR_INVALID,
                    "'${%.*s' is not of the form ${NAME} or ${NAME:-default}; write $$ for a dollar sign",
                    length < 64 ? length + 1 : 64, name);
    if (depth == STACK_MAX_NESTING)
        return fail(expansion->error, CORDON_ERROR_INVALID, "variables nest more than %d deep", STACK_MAX_NESTING);
    const char *value = look_up(expansion, name, (size_t)length);
    bool is_set = value && (value[0] || !empty_is_unset);
    bool takes_rest = *sign == '+' ? is_set : *sign == '-' && !is_set;
    *at = sign + (*sign != '}');
    int status = expand(expansion, at, depth + 1, takes_rest ? out : NULL);
    if (status < 0)
        return status;
    if (*(*at)++ != '}')
        return fail(expansion->error, CORDON_ERROR_INVALID, "'${%.*s' is not closed", length, name);
    if (out && *sign == '?' && !is_set)
        return fail(expansion->error, CORDON_ERROR_INVALID, "the variable %.*s is required: give it with --env", length,
                    name);
    if (is_set && *sign != '+')
        emit(out, value, strlen(value));
    return 0;
}

/* Stops at the end, or within braces before the one that closes them. */
static int expand(const struct expansion *expansion, const char **at, unsigned depth, struct buffer *out)
{
    for (;;) {
        size_t plain = strcspn(*at, depth ? "$}" : "$");
        emit(out, *at, plain);
        *at += plain;
        if (out && out->size > DOCUMENT_MAX_BYTES)
            return fail(expansion->error, CORDON_ERROR_INVALID, "a value grows beyond 1 MiB");
        if (**at != '$')
            return 0;
        size_t length = name_length(++*at);
        if (**at == '{') {
            ++*at;
            int status = expand_braces(expansion, at, depth, out);
            if (status < 0)
                return status;
            continue;
        }
        const char *value = length ? look_up(expansion, *at, length) : "$";
        emit(out, value ? value : "", value ? strlen(value) : 0);
        *at += length ? length : **at == '$';
    }
}

// NOLINTEND(misc-no-recursion)

int variables_interpolate(const char *text, const struct strings *first, const struct strings *second,
                          struct buffer *out, cordon_error *error)
{
    size_t start = out->size;
    buffer_add_text(out, "");
    int status = expand(&(struct expansion){ { first, second }, error }, &text, 0, out);
    if (status < 0 || out->failed)
        return status < 0 ? status : fail_memory(error);
    for (size_t i = start, length; i < out->size; i += length)
        if (!(length = text_utf8_length(out->data + i, out->size - i)))
            return fail(error, CORDON_ERROR_INVALID, "a variable's value is not UTF-8");
    return 0;
}

/* Gives the value as variables_interpolate takes it, and returns what follows; NULL if the quote is not closed. */
static const char *unquote(const char *at, struct buffer *value)
{
    static const char *const escapes[] = { "n\n", "r\r", "t\t", "\\\\", "\"\"", "$$$" };
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        const char *meaning = quote == '\'' && *at == '$' ? "$$" : NULL;
        for (size_t i = 0; quote == '"' && *at == '\\' && i < COUNT_OF(escapes); i++)
            meaning = at[1] == escapes[i][0] ? escapes[i] + 1 : meaning;
        if (quote == '\'' && text_after(at, "\\'"))
            meaning = "'";
        if (meaning)
            buffer_add_text(value, meaning);
        else if (!text_after(at, "\r\n"))
            buffer_add(value, at, 1);
        at += meaning && *at == '\\';
    }
    return *at ? at + 1 : NULL;
}

static const char *read_unquoted(const char *at, struct buffer *value)
{
    size_t size = 0;
    while (at[size] && at[size] != '\n' && !(at[size] == '#' && isblank((unsigned char)at[(ptrdiff_t)size - 1])))
        size++;
    while (size && isspace((unsigned char)at[size - 1]))
        size--;
    buffer_add(value, at, size);
    return at + size;
}

/* Leaves `*at` within the assignment's last line. Messages never show a value, which may be a secret. */
static int read_assignment(const char **at, const struct strings *variables, struct strings *assigned,
                           cordon_error *error)
{
    AUTO(buffer_free) struct buffer value = { 0 };
    AUTO(buffer_free) struct buffer assignment = { 0 };
    const char *name = text_after(*at, "export ") ? *at + strlen("export") : *at;
    name += strspn(name, " \t");
    size_t length = strcspn(name, "= \t\r\n");
    const char *rest = name + length + strspn(name + length, " \t\r");
    if (!length || (*rest && !strchr("=\n", *rest)))
        return fail(error, CORDON_ERROR_INVALID, "expected NAME=VALUE");
    buffer_add_format(&assignment, "%.*s=", (int)length, name);
    if (*rest == '=') {
        rest += 1 + strspn(rest + 1, " \t");
        rest = *rest == '"' || *rest == '\'' ? unquote(rest, &value) : read_unquoted(rest, &value);
    } else if (look_up(&(struct expansion){ .lists = { variables } }, name, length)) {
        buffer_add_format(&value, "${%.*s}", (int)length, name);
    } else {
        return 0;
    }
    if (!rest)
        return fail(error, CORDON_ERROR_INVALID, "a quote is not closed");
    *at = rest;
    int status = value.failed
                     ? fail_memory(error)
                     : variables_interpolate(value.size ? value.data : "", variables, assigned, &assignment, error);
    if (status == 0)
        strings_assign(assigned, assignment.data);
    return status < 0 ? status : (int)assignment.size;
}

static int read_assignments(const char **at, const struct strings *variables, struct strings *assigned,
                            cordon_error *error)
{
    size_t count = 0;
    size_t total_bytes = 0;
    for (; *(*at += strspn(*at, " \t\r\n")); *at += strcspn(*at, "\n")) {
        int size = **at == '#' ? 0 : read_assignment(at, variables, assigned, error);
        if (size < 0)
            return size;
        total_bytes += (size_t)size;
        count += size > 0;
        if (count > STACK_MAX_VARIABLES || total_bytes > DOCUMENT_MAX_BYTES)
            return fail(error, CORDON_ERROR_INVALID, "more than %d variables, or 1 MiB of them", STACK_MAX_VARIABLES);
    }
    return assigned->failed ? fail_memory(error) : 0;
}

int variables_parse_file(const struct source_file *source, struct strings *assigned, cordon_error *error)
{
    AUTO_FREE char *text = NULL;
    int status = source_file_text(source, &text, error);
    if (status < 0)
        return status;
    for (char *end = strchr(text, '\n') ? NULL : text; end && (end = strchr(end, '\r'));)
        *end = '\n';
    size_t references = 0;
    for (const char *sign = text; (sign = strchr(sign, '$')); sign++)
        if (++references > STACK_MAX_REFERENCES)
            return fail(error, CORDON_ERROR_INVALID, "%s: more than %d uses of variables", source->name,
                        STACK_MAX_REFERENCES);
    const char *at = text_after(text, "\ufeff") ? text_after(text, "\ufeff") : text;
    status = read_assignments(&at, source->variables, assigned, error);
    unsigned line = 1;
    for (const char *before = text; status < 0 && before < at; before++)
        line += *before == '\n';
    if (status < 0)
        error_prefix(error, "%s:%u", source->name, line);
    return status;
}
