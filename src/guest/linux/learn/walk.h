/* Follows a path one name at a time, and has a copy made of each that a private folder lacks. */
#pragma once

#include "guest/linux/calls/request.h"

#include <sys/stat.h>

struct walked {
    char path[PATH_MAX]; /* with no link on the way */
    struct stat status;  /* its mode is 0 if only the folder exists */
    bool is_private;
};

/* False if the path leads nowhere, or into /proc. With no `call`, a relative one starts where the guest is. */
bool walk_to(const struct notification *call, const struct path_argument *argument, struct walked *walked);
bool walk_to_text(const struct notification *call, const char *path, struct walked *walked);
