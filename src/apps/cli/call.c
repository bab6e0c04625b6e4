#include "apps/cli/call.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/words.h"

#include <string.h>

struct scan {
    struct call *call;
    char **at, **end;
    int status; /* of the first fault; scanning goes on, so that --result is known */
    cordon_error error;
};

static void keep_first_fault(struct scan *scan, int status)
{
    if (status < 0 && scan->status == 0) {
        scan->status = status;
        scan->call->error = scan->error;
    }
}

static const struct flag *own_flag(const struct verb *verb, const char *name)
{
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return flag;
    return NULL;
}

const struct verb *verb_find(const struct verb *const *verbs, const char *name, cordon_error *error)
{
    struct nearest nearest = { .typed = name };
    for (size_t i = 0; verbs[i]; i++)
        if (strcmp(verbs[i]->name, name) == 0)
            return verbs[i];
    for (size_t i = 0; verbs[i]; i++)
        nearest_offer(&nearest, verbs[i]->name);
    if (nearest.best)
        fail_unknown(error, "command", &nearest);
    else
        error_set(error, CORDON_ERROR_INVALID, "unknown command '%.64s'; see cordon --help", name);
    return NULL;
}

bool verb_takes(const struct verb *verb, const struct option_info *option)
{
    return (verb->options & option->scopes) && !own_flag(verb, option->flag);
}

static int fail_unknown_flag(const struct verb *verb, const char *name, cordon_error *error)
{
    struct option_info options[OPTIONS_MAX_COUNT];
    struct nearest nearest = { .typed = name };
    for (const struct flag *flag = verb->flags; flag && flag->name; flag++)
        nearest_offer(&nearest, flag->name);
    for (size_t i = 0; options_describe(i, &options[i]); i++)
        if (verb_takes(verb, &options[i]))
            nearest_offer(&nearest, options[i].flag);
    if (nearest.best)
        return fail(error, CORDON_ERROR_INVALID, "unknown flag '--%.64s'; did you mean '--%s'?", name, nearest.best);
    return fail(error, CORDON_ERROR_INVALID, "unknown flag '--%.64s'; see cordon %s --help", name, verb->name);
}

/* A flag is never taken for a value, as it would be after `--deny $UNSET`. Such a value is written --flag=--value. */
static int take_value(struct scan *scan, const char *name, const char *argument, const char **value)
{
    if (!*value && scan->at < scan->end && !text_after(*scan->at, "--"))
        *value = *scan->at++;
    return *value ? 0 : fail(&scan->error, CORDON_ERROR_INVALID, "--%s needs a value: --%s %s", name, name, argument);
}

static int read_own_flag(struct scan *scan, const struct flag *flag, const char *value)
{
    if (!flag->argument && value)
        return fail(&scan->error, CORDON_ERROR_INVALID, "--%s takes no value", flag->name);
    if (flag->argument && take_value(scan, flag->name, flag->argument, &value) < 0)
        return -CORDON_ERROR_INVALID;
    strings_add_format(&scan->call->flags, "%s=%s", flag->name, value ? value : "");
    return 0;
}

static int read_option(struct scan *scan, const char *name, const char *value)
{
    const struct verb *verb = scan->call->verb;
    struct option_info option;
    for (size_t i = 0; verb->options && options_describe(i, &option); i++) {
        if (strcmp(option.flag, name) != 0)
            continue;
        if (!verb_takes(verb, &option))
            return fail(&scan->error, CORDON_ERROR_INVALID, "--%s does not apply to %s; see cordon %s --help", name,
                        verb->name, verb->name);
        if (option.argument && take_value(scan, name, option.argument, &value) < 0)
            return -CORDON_ERROR_INVALID;
        return options_set(scan->call->policy, i, value ? value : "true", &scan->error);
    }
    return fail_unknown_flag(verb, name, &scan->error);
}

/* `word` is what follows the dashes. */
static int read_flag(struct scan *scan, const char *word)
{
    const struct verb *verb = scan->call->verb;
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    AUTO_FREE char *name = strndup(word, length);
    if (!name)
        return fail_memory(&scan->error);
    const struct flag *flag = own_flag(verb, name);
    return flag ? read_own_flag(scan, flag, value) : read_option(scan, name, value);
}

static bool dashes_follow(const struct scan *scan)
{
    for (char **at = scan->at; at < scan->end; at++)
        if (strcmp(*at, "--") == 0)
            return true;
    return false;
}

static void read_operand(struct scan *scan, const char *word, bool after_dashes)
{
    struct call *call = scan->call;
    if (!call->verb->takes_command || call->operands.count < call->verb->max_operands) {
        strings_add(&call->operands, word);
        return;
    }
    /* After a bad flag this may be its value, and the flags go on up to the "--". */
    if (scan->status < 0 && !after_dashes && dashes_follow(scan))
        return;
    strings_add(&call->command, word);
    while (scan->at < scan->end)
        strings_add(&call->command, *scan->at++);
}

static int check_complete(const struct call *call, cordon_error *error)
{
    const struct verb *verb = call->verb;
    if (call->operands.failed || call->command.failed || call->flags.failed)
        return fail_memory(error);
    if (call->operands.count > verb->max_operands)
        return fail(error, CORDON_ERROR_INVALID, "unexpected argument '%.200s'; usage: cordon %s %s",
                    call->operands.items[verb->max_operands], verb->name, verb->usage);
    if (call->operands.count < verb->min_operands)
        return fail(error, CORDON_ERROR_INVALID, "an argument is missing; usage: cordon %s %s", verb->name,
                    verb->usage);
    if (verb->takes_command && call->command.count == 0)
        return fail(error, CORDON_ERROR_INVALID, "no command was given; usage: cordon %s %s", verb->name, verb->usage);
    return 0;
}

int call_parse(struct call *call, int argc, char **argv)
{
    const struct verb *verb = call->verb;
    call->policy = verb->options ? cordon_policy_new(&call->error) : NULL;
    if (verb->options && !call->policy)
        return -CORDON_ERROR_SYSTEM;
    struct scan scan = { .call = call, .at = argv, .end = argv + argc };
    bool after_dashes = false;
    while (scan.at < scan.end) {
        const char *word = *scan.at++;
        if (after_dashes || word[0] != '-' || !word[1]) {
            read_operand(&scan, word, after_dashes);
        } else if (strcmp(word, "--") == 0) {
            after_dashes = true;
        } else if (scan.status == 0 && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)) {
            return CALL_ASKS_FOR_HELP;
        } else if (word[1] == '-') {
            keep_first_fault(&scan, read_flag(&scan, word + 2));
        } else {
            keep_first_fault(&scan, fail(&scan.error, CORDON_ERROR_INVALID,
                                         "unknown flag '%.2s': flags start with two dashes; see cordon %s --help", word,
                                         verb->name));
        }
    }
    keep_first_fault(&scan, check_complete(call, &scan.error));
    return scan.status;
}

void call_free(struct call *call)
{
    cordon_policy_free(take_pointer(&call->policy));
    strings_free(&call->operands);
    strings_free(&call->command);
    strings_free(&call->flags);
}

static const char *flag_value(const char *assignment, const char *name)
{
    const char *rest = text_after(assignment, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *call_flag(const struct call *call, const char *name)
{
    const char *value = NULL;
    for (size_t i = call->flags.count; !value && i-- > 0;)
        value = flag_value(call->flags.items[i], name);
    return value;
}

void call_flag_values(const struct call *call, const char *name, struct strings *values)
{
    for (size_t i = 0; i < call->flags.count; i++) {
        const char *value = flag_value(call->flags.items[i], name);
        if (value)
            strings_add(values, value);
    }
}
