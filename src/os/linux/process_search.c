#include "os/process_search.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { CMDLINE_MAX_BYTES = 1 << 20 };

bool process_search(const char *text)
{
    AUTO_CLOSEDIR DIR *processes = listing_open(AT_FDCWD, "/proc");
    for (const struct dirent *entry; processes && (entry = listing_next(processes));) {
        AUTO(buffer_free) struct buffer words = { 0 };
        char path[NAME_MAX + sizeof("/cmdline")];
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9' &&
            text_print(path, sizeof(path), "%s/cmdline", entry->d_name) &&
            file_read(dirfd(processes), path, CMDLINE_MAX_BYTES, &words) == 0 && words.data &&
            memmem(words.data, words.size, text, strlen(text)))
            return true;
    }
    return false;
}
