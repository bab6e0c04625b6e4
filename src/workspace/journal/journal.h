/* Changes many files so that all of them change or none does, whatever fails and whenever the process is killed.
 *
 *   NAME.prepare   the new files and folders are being built beside their places, under names of the commit's own
 *   NAME.swap      the old ones are being moved aside, and the new ones in, by renames alone
 *   NAME.done      the old ones are being removed
 *
 * The journal lists the changes, and its name is the phase, so that moving on needs no space on the disk. A commit that
 * stops before "done" is undone, and one that stops later is finished. Every step of both can be repeated.
 *
 * This folder works on descriptors and uses only base, os and protocol, so that the static guest can link it:
 * tests/helpers/guest_links.c fails to build otherwise. It takes no locks, so the caller keeps other commits out. */
#pragma once

#include "workspace/journal/change_files.h"

enum { JOURNAL_TOKEN_SIZE = 12 + 1 };

enum journal_phase { JOURNAL_PREPARE, JOURNAL_SWAP, JOURNAL_DONE, JOURNAL_PHASE_COUNT };

struct journal_outcome {
    const struct changes *steps;
    bool applied;          /* otherwise all is undone */
    bool may_have_swapped; /* which moves the change times of the host's files on, even when it is undone */
    bool last;             /* as given to journal_apply */
};

/* All of it is borrowed. */
struct journal {
    const struct change_root *roots;
    size_t root_count;
    int dir; /* holds the journal; open for reading, since it is flushed */
    const char *name;
    int draft_dir;   /* where it is written before it has that name: the caller's alone, on the same file system */
    int flush_first; /* a file that the caller needs for a recovery, and so must reach the disk first; or -1 */
    /* Like fail_errno, for the journal's own file. Only the caller knows which disk that is on. */
    int (*fail_to_store)(cordon_error *error, const char *action);
    /* The host's files have reached their final state. The journal is removed only after this has succeeded, so after
     * a crash it may be called again. */
    int (*settled)(void *owner, const struct journal_outcome *outcome, cordon_error *error);
    void *owner;
};

/* `steps` is sorted, and each `base` is what the host has. `last` is only stored, for `settled`. Returns what that
 * returned. */
int journal_apply(const struct journal *journal, const struct changes *steps, bool last, cordon_error *error);

/* The journal of a commit that was cut short. */
struct journal_contents {
    struct changes steps;
    char token[JOURNAL_TOKEN_SIZE]; /* in the names of the commit's own files */
    enum journal_phase phase;
    bool last;
};

/* Fills zeroed `contents`, and returns 1, or 0 if there is no journal. Call journal_contents_free either way. */
int journal_load(const struct journal *journal, struct journal_contents *contents, cordon_error *error);
/* Finishes or undoes that commit. Returns what `settled` returned. */
int journal_resume(const struct journal *journal, const struct journal_contents *contents, cordon_error *error);
void journal_contents_free(struct journal_contents *contents);
