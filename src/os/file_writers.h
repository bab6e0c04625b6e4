/* Whether a program on the host has a file open for writing, or locked. A commit replaces files, so such a program
 * would go on writing to one that no longer has a name. */
#pragma once

#include "workspace/stage/changes.h"

/* What /proc said, for the files that the kernel cannot be asked about. Zeroed is "not read yet". */
struct writers {
    struct open_file *files;
    size_t count;
    bool listed;
};

#define AUTO_WRITERS __attribute__((cleanup(writers_free))) struct writers

bool host_file_is_busy(const struct stage *stage, const struct change *change, struct writers *writers);
void writers_free(struct writers *writers);
