#include "apps/mcp/shell_state.h"

#include "base/scope.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

struct report {
    const char *directory, *umask, *exports;
};

static bool take_report(struct cursor *reports, struct report *report)
{
    struct report next;
    next.directory = cursor_string(reports);
    next.umask = cursor_string(reports);
    next.exports = cursor_string(reports);
    if (!reports->failed)
        *report = next;
    return !reports->failed;
}

/* Up to the first newline that is not quoted, in any of the ways that shells quote: '...', "..." and $'...'. */
static size_t statement_length(const char *text)
{
    char quote = 0;
    bool has_escapes = true;
    size_t at = 0;
    for (; text[at] && (quote || text[at] != '\n'); at++) {
        if (text[at] == '\\' && has_escapes && text[at + 1]) {
            at++;
        } else if (text[at] == quote) {
            quote = 0;
            has_escapes = true;
        } else if (!quote && (text[at] == '"' || text[at] == '\'')) {
            quote = text[at];
            has_escapes = quote == '"' || (at && text[at - 1] == '$');
        }
    }
    return at;
}

/* Each shell process sets these for itself. */
static bool is_shells_own(const char *name)
{
    static const char *const names[] = { "_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "UID", "EUID", "PPID" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return text_after(name, "__cordon_");
}

/* From `export NAME=VALUE`, or bash's `declare -x NAME=VALUE`. An array is not in the environment, so it is left out.
 */
static void add_variable(struct strings *variables, const char *statement)
{
    const char *flags = text_after(statement, "declare -");
    const char *assignment = flags ? strchr(flags, ' ') : text_after(statement, "export");
    if (!assignment || *assignment++ != ' ')
        return;
    size_t length = strspn(assignment, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    AUTO_FREE char *name = strndup(assignment, length);
    variables->failed |= !name;
    if (name && length && assignment[length] == '=' && assignment[length + 1] != '(' && !is_shells_own(name))
        strings_add_format(variables, "%s=export %s", name, assignment);
}

/* As NAME=STATEMENT, with the umask under a name that no variable has. */
static void list_settings(const struct report *report, struct strings *settings)
{
    size_t digits = strspn(report->umask, "01234567");
    if (digits && digits <= 4)
        strings_add_format(settings, "-=umask %.*s", (int)digits, report->umask);
    for (const char *at = report->exports; *at && !settings->failed; at += *at == '\n') {
        size_t length = statement_length(at);
        AUTO_FREE char *statement = strndup(at, length);
        if (statement)
            add_variable(settings, statement);
        settings->failed |= !statement || settings->count > SHELL_STATE_MAX_VARIABLES;
        at += length;
    }
}

static void add_differences(struct strings *changes, const struct strings *before, const struct strings *after)
{
    for (size_t i = 0; i < after->count; i++)
        if (!strings_contain(before, after->items[i]))
            strings_assign(changes, after->items[i]);
    for (size_t i = 0; i < before->count; i++) {
        AUTO_FREE char *name = strndup(before->items[i], strcspn(before->items[i], "="));
        if (name && (name[0] == '-' || strings_value(after, name)))
            continue;
        AUTO_FREE char *removal = name ? text_format("%s=unset %s", name, name) : NULL;
        if (removal)
            strings_assign(changes, removal);
        changes->failed |= !removal;
    }
}

static int update_settings(struct shell_state *state, const struct report *first, const struct report *last,
                           cordon_error *error)
{
    AUTO(strings_free) struct strings before = { 0 };
    AUTO(strings_free) struct strings after = { 0 };
    AUTO(shell_state_free) struct shell_state next = { 0 };
    AUTO(buffer_free) struct buffer script = { 0 };
    list_settings(first, &before);
    list_settings(last, &after);
    strings_add_all(&next.changes, &state->changes);
    add_differences(&next.changes, &before, &after);
    shell_state_write_script(&next, &script);
    if (before.failed || after.failed || next.changes.failed || script.failed || script.size > SHELL_STATE_MAX_BYTES)
        return fail(error, CORDON_ERROR_LIMIT,
                    "this command's variables were not kept: a shell keeps at most %d, with %d KiB in all",
                    SHELL_STATE_MAX_VARIABLES, SHELL_STATE_MAX_BYTES >> 10);
    strings_free(&state->changes);
    state->changes = next.changes;
    next.changes = (struct strings){ 0 };
    return 0;
}

int shell_state_update(struct shell_state *state, struct cursor reports, bool keep_directory, cordon_error *error)
{
    struct report first;
    struct report last;
    if (!take_report(&reports, &first) || !take_report(&reports, &last))
        return 0;
    while (take_report(&reports, &last))
        continue;
    size_t length = strlen(last.directory);
    if (keep_directory && last.directory[0] == '/' && last.directory[length - 1] == '\n' && length < PATH_MAX &&
        strcmp(first.directory, last.directory) != 0) {
        char *directory = strndup(last.directory, length - 1);
        if (!directory)
            return fail_memory(error);
        free(state->directory);
        state->directory = directory;
    }
    return update_settings(state, &first, &last, error);
}

void shell_state_write_script(const struct shell_state *state, struct buffer *script)
{
    for (size_t i = 0; i < state->changes.count; i++) {
        const char *change = state->changes.items[i];
        buffer_add_format(script, "%s\n", change + strcspn(change, "=") + 1);
    }
}

void shell_state_free(struct shell_state *state)
{
    free(take_pointer(&state->directory));
    strings_free(&state->changes);
}
