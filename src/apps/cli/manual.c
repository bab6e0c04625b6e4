#include "apps/cli/manual.h"

#include "apps/cli/flag_help.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

struct term {
    const char *name, *meaning;
};

static const struct term exit_statuses[] = {
    { "0 to 255", "the command's own" },
    { "128+N", "the command was ended by signal N" },
    { "124", "it timed out" },
    { "125", "Cordon refused or failed" },
    { "126", "the program cannot be run" },
    { "127", "the program was not found" },
};

static const struct term variables[] = {
    { "CORDON_CONFIG", "a further deployment config, which can only tighten the system's and the user's" },
    { "CORDON_REQUIRE_SANDBOX", "if 1, the modes permissive and disabled are ruled out" },
    { "CORDON_STATE_DIR", "where records, keys and staged changes are kept; by default ~/.local/state/cordon" },
};

static const struct term files[] = {
    { "/etc/cordon/config.yaml", "the system's deployment config" },
    { "~/.config/cordon/config.yaml", "the user's; XDG_CONFIG_HOME is honoured" },
    { "~/.config/cordon/profiles/, /etc/cordon/profiles/", "profiles, searched before the built-in ones" },
};

/* One line of text, which roff must not take for a request. */
static void print_roff(const char *font, const char *text)
{
    printf("\\&\\f%s", font);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text == '\\' ? 'e' : *text);
    }
    printf("\\fR\n");
}

static void print_term(const char *name, const char *meaning)
{
    printf(".TP\n");
    print_roff("B", name);
    print_roff("R", meaning);
}

static void print_terms(const char *heading, const struct term *terms, size_t count)
{
    printf(".SH %s\n", heading);
    for (size_t i = 0; i < count; i++)
        print_term(terms[i].name, terms[i].meaning);
}

static void print_verb(const struct verb *verb)
{
    char synopsis[HELP_TEXT_SIZE];
    struct flag_help flags[HELP_MAX_FLAGS];
    size_t count = flag_help_of_verb(verb, flags);
    text_print(synopsis, sizeof(synopsis), "cordon %s %s", verb->name, verb->usage);
    print_term(synopsis, verb->summary);
    if (count == 0 || !flags[0].is_own)
        return;
    printf(".RS\n");
    for (size_t i = 0; i < count && flags[i].is_own; i++)
        print_term(flags[i].synopsis, flags[i].text);
    printf(".RE\n");
}

static const char *remark(const struct option_info *option)
{
    if (option->repeatable)
        return "; repeatable";
    return option->flag_only ? "; not a key of files" : "";
}

static void print_options(void)
{
    printf(".SH OPTIONS\n"
           "These make up a policy. A policy file is YAML or JSON, and its keys are the flags' names with _ for \\-.\n"
           "Flags win over a file, and a file over a profile; lists add up. K, M and G are binary.\n");
    const char *group = NULL;
    struct flag_help flag;
    for (size_t i = 0; flag_help_of_option(i, &flag); i++) {
        char text[2 * HELP_TEXT_SIZE];
        if (!text_equal(flag.info.group, group))
            printf(".SS %s\n", group = flag.info.group);
        text_print(text, sizeof(text), "%s%s", flag.text, remark(&flag.info));
        print_term(flag.synopsis, text);
    }
}

void manual_print_man_page(const struct verb *const *verbs)
{
    printf(".TH CORDON 1 \"\" \"Cordon %s\" \"User Commands\"\n.nh\n.ad l\n", cordon_version());
    printf(".SH NAME\ncordon \\- run unvetted commands in a sandbox\n"
           ".SH SYNOPSIS\n.B cordon\n.I COMMAND\n.RI [ ARGUMENT ...]\n"
           ".SH DESCRIPTION\n"
           "Cordon runs a command that nobody has vetted inside a sandbox, and reports what it enforced.\n"
           "By default the command can write the workspace (the enclosing git work tree, else the current directory)\n"
           "and read the system's programs. It sees no other file, none of the caller's environment and no network.\n"
           "If the policy cannot be enforced, the command does not start.\n"
           ".SH COMMANDS\n");
    for (size_t i = 0; verbs[i]; i++)
        print_verb(verbs[i]);
    print_options();
    print_terms("EXIT STATUS", exit_statuses, COUNT_OF(exit_statuses));
    print_terms("ENVIRONMENT", variables, COUNT_OF(variables));
    print_terms("FILES", files, COUNT_OF(files));
    printf(".SH EXAMPLES\n");
    print_term("cordon run -- make test", "run a project's tests under the default policy");
    print_term("cordon run --allow-host api.example.com --memory 512M --timeout 5m -- ./agent",
               "with one host and two limits");
}

static void print_cell(const char *text)
{
    for (; *text; text++) {
        if (*text == '|' || *text == '*')
            putchar('\\');
        putchar(*text);
    }
}

/* The last two cells of a row, which is left open. */
static void print_flag_cells(const struct flag_help *flag)
{
    printf("| `");
    print_cell(flag->synopsis);
    printf("` | ");
    print_cell(flag->text);
}

static void print_markdown_options_taken(const struct verb *verb)
{
    struct option_info option;
    size_t left_out = 0;
    printf("\nIt takes the [policy options](#policy-options)");
    for (size_t i = 0; options_describe(i, &option); i++)
        if (!verb_takes(verb, &option))
            printf("%s`--%s`", left_out++ ? ", " : " other than ", option.flag);
    printf(".\n");
}

static void print_markdown_verb(const struct verb *verb)
{
    struct flag_help flags[HELP_MAX_FLAGS];
    size_t count = flag_help_of_verb(verb, flags);
    printf("\n### cordon %s\n\n`cordon %s%s%s`\n\n%c%s.\n", verb->name, verb->name, verb->usage[0] ? " " : "",
           verb->usage, toupper((unsigned char)verb->summary[0]), verb->summary + 1);
    if (verb->options)
        print_markdown_options_taken(verb);
    for (size_t i = 0; i < count && flags[i].is_own; i++) {
        if (i == 0)
            printf("\n| flag | meaning |\n| --- | --- |\n");
        print_flag_cells(&flags[i]);
        printf(" |\n");
    }
}

void manual_print_markdown(const struct verb *const *verbs)
{
    struct flag_help flag;
    printf("# Commands and options\n\n`cordon help --format markdown` prints this page.\n\n## Commands\n");
    for (size_t i = 0; verbs[i]; i++)
        print_markdown_verb(verbs[i]);
    printf("\n## Policy options\n\n| group | flag | meaning |\n| --- | --- | --- |\n");
    for (size_t i = 0; flag_help_of_option(i, &flag); i++) {
        char least[QUANTITY_TEXT_SIZE];
        char most[QUANTITY_TEXT_SIZE];
        printf("| %s ", flag.info.group);
        print_flag_cells(&flag);
        if (options_range(i, least, most))
            printf("; from %s to %s", least, most);
        printf("%s |\n", remark(&flag.info));
    }
}
