/* The random name of a container or a stack, the lease that shows it to be in use, and a folder for the files that are
 * generated for it. That is in the state folder, which no sandbox sees and which, unlike /tmp, a confined engine shares
 * with the host. */
#pragma once

#include "os/cleaner.h"
#include "store/lease.h"

#include <limits.h>

struct leased_folder {
    char name[sizeof("cordon-") + 16];
    char owner[LEASE_OWNER_SIZE];
    int lease;
    char path[PATH_MAX];
};

#define NO_LEASED_FOLDER ((struct leased_folder){ .lease = -1 })

/* Makes STATE/`parent`/NAME. Call leased_folder_remove either way. */
int leased_folder_make(struct leased_folder *folder, const char *parent, struct cleaner *cleaner, cordon_error *error);
void leased_folder_remove(struct leased_folder *folder);
