/* Keeps all steps together within the config's size and age, a number, and the room that is free on their disk.
 *
 * A step reserves room before it uses it, in growing pieces, and the file "usage" has the sum. So a run looks at the
 * other steps only when some must go, and then the oldest make way, with a tenth to spare. A step that is killed keeps
 * its last reservation until then. The sum is only a cache: any pruning makes it anew.
 *
 * Steps take at most half of the room that their disk would have without them. So they cannot fill it, and the fuller
 * it gets, the less of what a command deletes is kept. */
#pragma once

#include "policy/config.h"
#include "workspace/step/step.h"

enum { QUOTA_MAX_STEPS = 2000 };

struct quota_request {
    uint64_t least_bytes, most_bytes;
    bool takes_disk; /* for a copy; a link takes no room that was free */
    /* A large file leaves a quarter of the quota, so that one of them does not cost a step thousands of small ones. */
    bool is_large;
};

/* Counts a step that has just been made, with its `summary.bytes`. */
void quota_add_step(const struct step *step, const struct undo_limits *limits);
/* Raises `summary.bytes` by an amount within the request. Otherwise -1, with errno EDQUOT for the config's size or
 * ENOSPC for the disk. */
int quota_reserve(struct step *step, const struct undo_limits *limits, const struct quota_request *request);
/* For a copy that was reserved as a link, which then could not be made. Sets errno. */
bool quota_disk_has_room(const struct step *step, uint64_t bytes);
/* Sets `summary.bytes` to what the step takes in the end. */
void quota_settle(struct step *step, uint64_t bytes);

/* Removes the steps that are too old. None goes for its size, since the user may be about to undo it. */
void quota_expire(int steps, const struct undo_limits *limits);
/* The caller holds the step's exclusive lock. -1 with errno set. */
int quota_remove_step(const struct step *step);
