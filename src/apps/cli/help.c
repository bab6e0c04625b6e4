#include "apps/cli/help.h"

#include "policy/words.h"

#include <stdio.h>
#include <string.h>

enum { SYNOPSIS_COLUMNS = 26, LINE_COLUMNS = 100 };

const struct verb *verb_find(const char *name, cordon_error *error)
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

static void describe(const struct flag *flag, const char *group, struct flag_help *out)
{
    *out = (struct flag_help){ .argument = flag->argument, .group = group };
    text_print(out->name, sizeof(out->name), "%s", flag->name);
    text_print(out->text, sizeof(out->text), "%s", flag->help);
    text_print(out->synopsis, sizeof(out->synopsis), "--%s%s%s", flag->name, flag->argument ? " " : "",
               flag->argument ? flag->argument : "");
}

void describe_option(const struct policy_option *option, struct flag_help *out)
{
    char name[OPTION_FLAG_SIZE];
    describe(&(struct flag){ option_flag(option, name), option->argument, option->help }, option->group, out);
    out->option = option;
    for (unsigned i = 0; option->choices && option->choices[i]; i++) {
        size_t used = strlen(out->text);
        text_print(out->text + used, sizeof(out->text) - used, "%s%s%s", i ? ", " : ": ", option->choices[i],
                   option->type == OPTION_CHOICE && i == option->initial ? " (default)" : "");
    }
}

size_t describe_flags(const struct verb *verb, struct flag_help out[HELP_MAX_FLAGS])
{
    size_t count = 0;
    for (const struct flag *flag = verb->flags; flag && flag->name && count < HELP_MAX_FLAGS; flag++)
        describe(flag, "flags", &out[count++]);
    for (const struct policy_option *option = policy_options; option->key && count < HELP_MAX_FLAGS; option++)
        if (verb_takes(verb, option))
            describe_option(option, &out[count++]);
    return count;
}

static void print_entry(const char *term, int term_columns, const char *text)
{
    int indent = term_columns + 3;
    int column = printf("  %-*s ", term_columns, term);
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > LINE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf(" %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

void print_overview(void)
{
    printf("Cordon runs commands that nobody has vetted in a sandbox, and says what it enforced.\n\n"
           "usage: cordon COMMAND [ARGUMENT...]\n\ncommands:\n");
    for (size_t i = 0; verbs[i]; i++)
        print_entry(verbs[i]->name, (int)strlen("completion"), verbs[i]->summary);
    printf("\nStart with `cordon run -- make test`. `cordon COMMAND --help` lists a command's flags.\n");
}

void print_help(const struct verb *verb)
{
    struct flag_help flags[HELP_MAX_FLAGS];
    size_t count = describe_flags(verb, flags);
    printf("usage: cordon %s %s\n\n%s\n", verb->name, verb->usage, verb->summary);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !text_equal(flags[i].group, flags[i - 1].group))
            printf("\n%s:\n", flags[i].group);
        print_entry(flags[i].synopsis, SYNOPSIS_COLUMNS, flags[i].text);
    }
}

static int run_help(struct call *call)
{
    static const char *const formats[] = { "man", "markdown", NULL };
    const char *format = call_flag(call, "format");
    if (format) {
        int index = parse_choice(format, formats, &call->error);
        if (index >= 0)
            (index == 0 ? print_man_page : print_option_reference)();
        return index < 0 ? index : 0;
    }
    if (call->operands.count == 0) {
        print_overview();
        return 0;
    }
    const struct verb *verb = verb_find(call->operands.items[0], &call->error);
    if (!verb)
        return -CORDON_ERROR_INVALID;
    print_help(verb);
    return 0;
}

const struct verb verb_help = {
    .name = "help",
    .usage = "[COMMAND]",
    .summary = "list the commands, or one command's flags",
    .flags =
        (const struct flag[]){
            { "format", "FORMAT", "print the man page (man) or the table of options (markdown) instead" },
            { 0 },
        },
    .max_operands = 1,
    .run = run_help,
};
