/* What a plan holds of a private root: a copy-on-write one, in which commands may become any account. Its steps are in
 * private_root/, and the view's entries say which of the host's folders are part of it. */
#pragma once

#include "os/id_ranges.h"

#include <stddef.h>

/* Beneath the state folder: the copy of the host's system folders, for where they cannot serve as they are. See
 * store/root_copy/root_copy.h. */
#define ROOT_COPY_FOLDER "root"
#define ROOT_COPY_TREE "tree-1"
#define ROOT_COPY_LEFT_OUT "left-out"

enum seed_kind {
    SEED_FOLDER,
    SEED_EMPTY_FOLDER, /* in place of the host's, if there is one */
    SEED_FILE,
    SEED_LINK,
    SEED_NOTHING, /* in place of the host's file */
};

/* Something that the root has from the start, besides the view. It is root's, and commands can change it. */
struct seed {
    enum seed_kind kind;
    mode_t mode;
    char *path; /* with no link on the way */
    char *text; /* of a file or a link */
};

struct private_root {
    bool is_on;
    bool is_left_out; /* a provider has failed to give it */
    char *gap;        /* why it is not on, with the remedy; NULL if it is on or was not asked for */
    struct id_ranges ids;
    char *copy; /* the tree to show in place of the host's folders, or NULL */
    struct seed *seeds;
    size_t seed_count;
};

/* What this host needs for one: NULL, or else the cause and the remedy. Fills in `ids` and `copy`. */
const char *private_root_examine_host(struct private_root *root);
/* Whether root can show the host's folder under other owners, which takes an id-mapped mount. */
bool private_root_can_map(const char *folder);
void private_root_free(struct private_root *root);
