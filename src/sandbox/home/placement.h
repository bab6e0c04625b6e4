/* Puts into a kept home what a provider would put into an empty one: mount points, links and generated files. It takes
 * them out again afterwards, so that they neither pile up nor go stale.
 *
 * An earlier command may have left anything under those names. So each path is opened one name at a time, no link is
 * followed, and whatever is in the way is renamed for the length of the run. These return -1 with errno set. */
#pragma once

#include "plan/view.h"
#include "sandbox/home/run_log.h"

struct placement {
    int files; /* the home itself */
    int log;
    /* The provider has no mounts, so that a link to the host's own path stands in for each. */
    bool by_links;
    struct strings *notices;
    /* What this run needs, each with a final slash. Empty ones among them and above them stay for the next run, which
     * mostly needs the same: removing a folder and making it again costs more than all the rest. */
    struct strings folders;
};

/* For both, `path` leads from the home to where `entry` belongs. Note every entry before anything is undone. */
void placement_note(struct placement *placement, const char *path, const struct entry *entry);
int placement_add(const struct placement *placement, const char *path, const struct entry *entry);
/* Undoes the changes of `log`, as far as the command has left them as they were, and takes them off it. */
int placement_undo(const struct placement *placement, const struct run_log *log);
