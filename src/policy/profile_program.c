#include "policy/profile_program.h"

#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "policy/profile_catalogue.h"

#include <string.h>

bool profile_program_is_known(const char *program)
{
    char line[sizeof("\nprogram: \n") + NAME_MAX_LENGTH];
    const char *text = catalogue_built_in_text(path_name(program));
    return text && text_print(line, sizeof(line), "\nprogram: %s\n", path_name(program)) && strstr(text, line);
}

void profile_program_add_arguments(const struct profile *profile, struct strings *argv)
{
    if (!profile || !profile->arguments.count || !argv->count ||
        !text_equal(profile->program, path_name(argv->items[0])))
        return;
    struct strings longer = { .failed = argv->failed };
    strings_add(&longer, argv->items[0]);
    strings_add_all(&longer, &profile->arguments);
    for (size_t i = 1; i < argv->count; i++)
        strings_add(&longer, argv->items[i]);
    strings_free(argv);
    *argv = longer;
}
