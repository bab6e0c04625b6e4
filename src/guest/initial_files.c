#include "guest/initial_files.h"

#include "os/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int initial_files_make(const struct setup *setup, cordon_error *error)
{
    char *const *links = setup->initial_links.items;
    char *const *files = setup->initial_files.items;
    for (size_t i = 0; i + 1 < setup->initial_links.count; i += 2)
        if (symlink(links[i + 1], links[i]) < 0)
            return fail_errno(error, "make the link '%s' in the sandbox", links[i]);
    for (size_t i = 0; i + 1 < setup->initial_files.count; i += 2)
        if (file_replace(AT_FDCWD, files[i], files[i + 1], strlen(files[i + 1]), 0644) < 0)
            return fail_errno(error, "make '%s' in the sandbox", files[i]);
    return 0;
}
