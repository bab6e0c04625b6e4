#include "sandbox/learn/variables.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/secret_text.h"
#include "plan/variable_kinds.h"

#include <fnmatch.h>
#include <string.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

/* A shell sets these itself. */
static const char *const of_the_shell[] = { "_",        "PWD",     "OLDPWD", "SHLVL",     "SHELL",
                                            "HOSTNAME", "PS[0-9]", "BASH_*", "MAKELEVEL", "MFLAGS" };
/* These describe the caller's session or lead to its services, and would mislead inside. */
static const char *const of_the_session[] = { "MAIL",        "TMPDIR",    "TMP",    "TEMP",        "LS_COLORS",
                                              "DISPLAY",     "WAYLAND_*", "XAUTH*", "DBUS_*",      "XDG_RUN*",
                                              "XDG_SE*",     "SSH_*",     "GPG_*",  "SUDO_*",      "TMUX*",
                                              "TERM_*",      "*_proxy",   "LD_*",   "GIT_CONFIG*", "GIT_SSH*",
                                              "GIT_ASKPASS", "CORDON_*",  "LC_*",   "VSCODE_*",    "DOCKER_HOST" };
/* Wider than the check of a listed setting, since these names are on no list. */
static const char *const secret_names[] = {
    "*TOKEN",    "*TOKEN_*",  "*TOKENS", "*SECRET*", "*PASSW*",   "*PASSPHRASE*", "*PASS",   "*PASS_*",    "*PWD*",
    "*_PW",      "*KEY",      "*KEY_*",  "*KEYS",    "*CRED*",    "*AUTH",        "*AUTH_*", "*AUTHORIZ*", "*COOKIE*",
    "*SESSION*", "*PRIVATE*", "*SALT",   "*_DSN",    "*WEBHOOK*", "*_PAT",        "*JWT*",   "*BEARER*",   "*_PIN",
};

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool variables_look_secret(const char *assignment)
{
    AUTO_FREE char *name = strndup(assignment, strcspn(assignment, "="));
    if (!name || matches_any(name, secret_names, COUNT_OF(secret_names)) || secret_text_is_suspect(assignment))
        return true;
    /* That check passes over a word with a slash, which is likely a path. One that does not start as a path does may
     * be a key in base64. */
    AUTO_FREE char *value = strdup(assignment + strlen(name));
    for (char *at = value; value && value[0] && !strchr("/.~", value[1]) && (at = strchr(at, '/'));)
        *at = 'a';
    return !value || secret_text_is_suspect(value);
}

static bool holds_stated_secret(const struct plan *plan, const char *value)
{
    for (size_t i = 0; i < plan->secrets.count; i++)
        if (strstr(value, plan->secrets.items[i].value))
            return true;
    return false;
}

/* The plan has passed a listed variable, or has had its reason not to. */
static bool is_candidate(const struct plan *plan, const char *name, const char *assignment)
{
    return name[0] && assignment[strlen(name)] == '=' && !matches_any(name, of_the_shell, COUNT_OF(of_the_shell)) &&
           variable_kind_of(assignment) == VARIABLE_UNLISTED && !strings_value(&plan->env, name) &&
           !strings_value(&plan->stated_env, name);
}

static enum variable_fate choose_fate(const struct plan *plan, const char *name)
{
    AUTO_FREE char *assignment = text_format("%s=%s", name, getenv(name));
    if (matches_any(name, of_the_session, COUNT_OF(of_the_session)))
        return VARIABLE_IS_OF_SESSION;
    bool is_secret = !assignment || variables_look_secret(assignment) || holds_stated_secret(plan, assignment);
    return is_secret ? VARIABLE_IS_SECRET : VARIABLE_IS_PASSED;
}

void variables_note_mention(struct learnt_variables *variables, size_t index, const char *path)
{
    if (index < variables->names.count && !variables->mentions[index])
        variables->mentions[index] = strdup(path);
}

static void note_in_arguments(void *variables, size_t index)
{
    variables_note_mention(variables, index, "");
}

int variables_choose(struct learnt_variables *variables, const struct plan *plan, const struct strings *argv,
                     cordon_error *error)
{
    struct strings *names = &variables->names;
    for (char **assignment = environ; *assignment && names->count < LEARN_MAX_VARIABLES; assignment++) {
        AUTO_FREE char *name = strndup(*assignment, strspn(*assignment, NAME_CHARACTERS));
        if (name && is_candidate(plan, name, *assignment) && !strings_contain(names, name))
            strings_add(names, name);
    }
    strings_sort(names);
    for (size_t i = 0; i < names->count; i++)
        variables->fates[i] = choose_fate(plan, names->items[i]);
    for (size_t i = 0; i < argv->count; i++)
        learn_find_names(names, cursor_over(argv->items[i], strlen(argv->items[i])), note_in_arguments, variables);
    return names->failed ? fail_memory(error) : 0;
}

void variables_free(struct learnt_variables *variables)
{
    for (size_t i = 0; i < variables->names.count; i++)
        free(variables->mentions[i]);
    strings_free(&variables->names);
}
