#include "apps/cli/help.h"

#include "apps/cli/flag_help.h"
#include "apps/cli/manual.h"
#include "base/words.h"

#include <stdio.h>
#include <string.h>

enum { LINE_COLUMNS = 80, INDENT_COLUMNS = 2, GAP_COLUMNS = 2 };

static const struct example common_examples[] = {
    { "run -- make test", "this project, no network" },
    { "run --allow-host example.com -- ./agent", "and one host" },
    { "run --stage -- ./agent", "then diff, and commit" },
    { "doctor", "does it work here?" },
    { 0 },
};

static const char *const common_verbs[] = { "run",  "explain", "doctor", "create", "exec", "destroy",
                                            "diff", "undo",    "commit", "mcp",    NULL };

static int wider(int columns, const char *text)
{
    return (int)strlen(text) > columns ? (int)strlen(text) : columns;
}

/* The cursor is at the column `indent` already. */
static void print_wrapped(int indent, const char *text)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > LINE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_entry(const char *term, int term_columns, const char *text)
{
    print_wrapped(printf("%*s%-*s", INDENT_COLUMNS, "", term_columns + GAP_COLUMNS, term), text);
}

static void print_examples(const struct example *examples)
{
    int columns = 0;
    for (const struct example *example = examples; example->arguments; example++)
        columns = wider(columns, example->arguments);
    printf("\nexamples:\n");
    for (const struct example *example = examples; example->arguments; example++)
        printf("  $ cordon %-*s  # %s\n", columns, example->arguments, example->remark);
}

static void print_overview(const struct verb *const *verbs, bool all)
{
    int columns = 0;
    size_t count = 0;
    for (; verbs[count]; count++)
        if (all || words_contain(common_verbs, verbs[count]->name))
            columns = wider(columns, verbs[count]->name);
    printf("Cordon runs unvetted commands in a sandbox, and says what it enforced.\n\n"
           "usage: cordon COMMAND [ARGUMENT...]\n");
    print_examples(common_examples);
    printf("\n%s:\n", all ? "commands" : "common commands");
    for (size_t i = 0; i < count; i++)
        if (all || words_contain(common_verbs, verbs[i]->name))
            print_entry(verbs[i]->name, columns, verbs[i]->summary);
    if (all)
        printf("\n`cordon help COMMAND --all` lists all of a command's flags.\n");
    else
        printf("\n`cordon help --all` lists all %zu commands; `cordon help COMMAND` explains one.\n", count);
}

static bool is_common(const struct verb *verb, const struct flag_help *flag)
{
    return flag->is_own || !verb->common_options || words_contain(verb->common_options, flag->info.flag);
}

void help_print_verb(const struct verb *verb, bool all)
{
    struct flag_help flags[HELP_MAX_FLAGS];
    size_t count = flag_help_of_verb(verb, flags);
    bool is_short = !all && verb->common_options;
    const char *heading = NULL;
    int columns = 0;
    printf("usage: cordon %s %s\n\n", verb->name, verb->usage);
    print_wrapped(0, verb->summary);
    if (verb->examples)
        print_examples(verb->examples);
    for (size_t i = 0; i < count; i++)
        if (!is_short || is_common(verb, &flags[i]))
            columns = wider(columns, flags[i].synopsis);
    for (size_t i = 0; i < count; i++) {
        const char *group = is_short ? "common flags" : flags[i].info.group;
        if (is_short && !is_common(verb, &flags[i]))
            continue;
        if (!text_equal(group, heading))
            printf("\n%s:\n", heading = group);
        print_entry(flags[i].synopsis, columns, flags[i].text);
    }
    if (is_short)
        printf("\n`cordon help %s --all` lists all %zu flags.\n", verb->name, count);
}

static int run_help(struct call *call)
{
    static const char *const formats[] = { "man", "markdown", NULL };
    const char *format = call_flag(call, "format");
    bool all = call_flag(call, "all");
    if (format) {
        int index = parse_choice(format, formats, &call->error);
        if (index >= 0)
            (index == 0 ? manual_print_man_page : manual_print_markdown)(call->verbs);
        return index < 0 ? index : 0;
    }
    if (call->operands.count == 0) {
        print_overview(call->verbs, all);
        return 0;
    }
    const struct verb *verb = verb_find(call->verbs, call->operands.items[0], &call->error);
    if (!verb)
        return -CORDON_ERROR_INVALID;
    help_print_verb(verb, all);
    return 0;
}

const struct verb verb_help = {
    .name = "help",
    .usage = "[COMMAND] [--all]",
    .summary = "list the commands, or one command's flags",
    .flags =
        (const struct flag[]){
            { "all", NULL, "list every command or flag, and not only the common ones" },
            { "format", "FORMAT", "print the man page (man) or the whole reference (markdown) instead" },
            { 0 },
        },
    .max_operands = 1,
    .run = run_help,
};
