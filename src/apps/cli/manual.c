/* The man page and the reference page's table. */
#include "apps/cli/help.h"
#include "base/scope.h"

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
    size_t count = describe_flags(verb, flags);
    text_print(synopsis, sizeof(synopsis), "cordon %s %s", verb->name, verb->usage);
    print_term(synopsis, verb->summary);
    if (count == 0 || flags[0].option)
        return;
    printf(".RS\n");
    for (size_t i = 0; i < count && !flags[i].option; i++)
        print_term(flags[i].synopsis, flags[i].text);
    printf(".RE\n");
}

static const char *remark(const struct policy_option *option)
{
    if (option->type == OPTION_LIST)
        return "; repeatable";
    return option->traits & TRAIT_CALLER_ONLY ? "; not a key of files" : "";
}

static void print_options(void)
{
    printf(".SH OPTIONS\n"
           "These make up a policy. A policy file is YAML or JSON, and its keys are the flags' names with _ for \\-.\n"
           "Flags win over a file, and a file over a profile; lists add up. K, M and G are binary.\n");
    for (const struct policy_option *option = policy_options; option->key; option++) {
        struct flag_help flag;
        char text[2 * HELP_TEXT_SIZE];
        describe_option(option, &flag);
        if (option == policy_options || !text_equal(option->group, option[-1].group))
            printf(".SS %s\n", option->group);
        text_print(text, sizeof(text), "%s%s", flag.text, remark(option));
        print_term(flag.synopsis, text);
    }
}

void print_man_page(void)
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

void print_option_reference(void)
{
    printf("| group | flag | meaning |\n| --- | --- | --- |\n");
    for (const struct policy_option *option = policy_options; option->key; option++) {
        struct flag_help flag;
        char least[QUANTITY_TEXT_SIZE];
        char most[QUANTITY_TEXT_SIZE];
        describe_option(option, &flag);
        printf("| %s | `", option->group);
        print_cell(flag.synopsis);
        printf("` | ");
        print_cell(flag.text);
        if (option->quantity)
            printf("; from %s to %s", option_format(option, option->quantity->least, least),
                   option_format(option, option->quantity->most, most));
        printf("%s |\n", remark(option));
    }
}
