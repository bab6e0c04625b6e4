#include "guest/linux/accounts/sudo_options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

const char sudo_usage[] =
    "usage: sudo [-bEHinPS] [-u USER] [-g GROUP] [-D FOLDER] [NAME=VALUE]... [-i | -s] [COMMAND]\n"
    "This is Cordon's sudo. It asks for no password, and keeps the environment.\n";

static const struct option long_options[] = {
    { "askpass", no_argument, NULL, 'A' },
    { "background", no_argument, NULL, 'b' },
    { "chdir", required_argument, NULL, 'D' },
    { "group", required_argument, NULL, 'g' },
    { "help", no_argument, NULL, 'h' },
    { "list", no_argument, NULL, 'l' },
    { "login", no_argument, NULL, 'i' },
    { "non-interactive", no_argument, NULL, 'n' },
    { "preserve-env", optional_argument, NULL, 'E' },
    { "preserve-groups", no_argument, NULL, 'P' },
    { "prompt", required_argument, NULL, 'p' },
    { "remove-timestamp", no_argument, NULL, 'K' },
    { "reset-timestamp", no_argument, NULL, 'k' },
    { "set-home", no_argument, NULL, 'H' },
    { "shell", no_argument, NULL, 's' },
    { "stdin", no_argument, NULL, 'S' },
    { "user", required_argument, NULL, 'u' },
    { "validate", no_argument, NULL, 'v' },
    { "version", no_argument, NULL, 'V' },
    { 0 },
};

/* The letters that are missing here concern the password. */
static void take_option(int letter, struct sudo_options *options)
{
    options->user = letter == 'u' ? optarg : options->user;
    options->group = letter == 'g' ? optarg : options->group;
    options->directory = letter == 'D' ? optarg : options->directory;
    options->login |= letter == 'i';
    options->shell |= letter == 's';
    options->keeps_home |= letter == 'E' && !optarg;
    options->sets_home |= letter == 'H';
    options->keeps_groups |= letter == 'P';
    options->in_background |= letter == 'b';
    if (strchr("vK", letter))
        options->action = SUDO_NOTHING;
    else if (strchr("lVh", letter))
        options->action = letter == 'l' ? SUDO_LIST : letter == 'V' ? SUDO_VERSION : SUDO_HELP;
}

static bool is_assignment(const char *word)
{
    return word && word[0] != '=' && word[strcspn(word, "=/")] == '=';
}

bool sudo_options_read(int argc, char **argv, struct sudo_options *options)
{
    bool forgets_password = false;
    int letter;
    *options = (struct sudo_options){ 0 };
    while ((letter = getopt_long(argc, argv, "+AbD:Eg:HhiKklnPp:Ssu:Vv", long_options, NULL)) > 0 && letter != '?') {
        take_option(letter, options);
        forgets_password |= letter == 'k';
    }
    options->command = options->assignments = argv + optind;
    while (is_assignment(*options->command))
        options->command++;
    bool has_work = options->action != SUDO_RUN || *options->command || options->login || options->shell;
    if (letter == '?' || (!has_work && !forgets_password))
        return (void)fputs(sudo_usage, stderr), false;
    options->action = has_work ? options->action : SUDO_NOTHING;
    return true;
}
