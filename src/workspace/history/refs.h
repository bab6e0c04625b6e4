/* Reads the ids that a git folder's refs name, without git: HEAD, branches, tags, stashes and the rest, for every work
 * tree. The folder may be a command's to write, so no link is followed and everything has a limit. */
#pragma once

#include "workspace/history/object_id.h"

enum { REFS_MAX_TIPS = 1 << 17 };

struct refs {
    struct id_set tips; /* the likeliest to be checked out come last */
    bool is_repository;
    /* Git may find a tip that is not among them, now or without a change that ref_paths.h knows of: a ref is too large,
     * unreadable, a link, or has a second name or a writer. */
    bool is_incomplete;
};

/* Fills a zeroed `refs`. Looking for writers takes several times as long. */
void refs_read(int git_folder, bool looks_for_writers, struct refs *refs);
void refs_free(struct refs *refs);
