#include "apps/cli/flag_help.h"

#include "base/text.h"

#include <string.h>

static void write_texts(struct flag_help *flag)
{
    const struct option_info *info = &flag->info;
    text_print(flag->synopsis, sizeof(flag->synopsis), "--%s%s%s", info->flag, info->argument ? " " : "",
               info->argument ? info->argument : "");
    text_print(flag->text, sizeof(flag->text), "%s", info->help);
    for (size_t i = 0; info->choices && info->choices[i]; i++) {
        size_t used = strlen(flag->text);
        text_print(flag->text + used, sizeof(flag->text) - used, "%s%s%s", i ? ", " : ": ", info->choices[i],
                   text_equal(info->choices[i], info->default_choice) ? " (default)" : "");
    }
}

bool flag_help_of_option(size_t index, struct flag_help *out)
{
    if (!options_describe(index, &out->info))
        return false;
    out->is_own = false;
    write_texts(out);
    return true;
}

size_t flag_help_of_verb(const struct verb *verb, struct flag_help out[HELP_MAX_FLAGS])
{
    size_t count = 0;
    for (const struct flag *flag = verb->flags; flag && flag->name && count < HELP_MAX_FLAGS; flag++) {
        struct flag_help *help = &out[count++];
        *help = (struct flag_help){ .info = { .argument = flag->argument, .group = "flags", .help = flag->help },
                                    .is_own = true };
        text_print(help->info.flag, sizeof(help->info.flag), "%s", flag->name);
        write_texts(help);
    }
    for (size_t i = 0; count < HELP_MAX_FLAGS && flag_help_of_option(i, &out[count]); i++)
        count += verb_takes(verb, &out[count].info);
    return count;
}
