/* Which files of a workspace a command may not simply change, and why. The broker asks before each change, and a
 * stage's commit asks too.
 *
 * Paths are absolute and clean, as the asking process sees them, with no link on the way. Nothing walks a tree at the
 * start: what is known of a repository is learnt when a path in it first comes up. This folder uses only what the
 * static guest can link.
 *
 * A path is guarded by its name (table.h, git_names.h), by the folders around it (folders.h), or because a repository's
 * settings or a link lead to it (discovery.h, marks.h). What is guarded when a sandbox first sees it is the user's. So
 * the one rule is that no file comes under guard unjudged: neither by a write, nor by a change elsewhere (preview.h).
 * For that, nothing is learnt from a file that a command can have written freely.
 */
#pragma once

#include "protocol/guard.h"
#include "workspace/guard/match.h"

struct guard;

/* Borrows the set-up. Touches no file. NULL when out of memory. */
struct guard *guard_open(const struct guard_setup *setup);
void guard_close(struct guard *guard);

/* By the policy's rules alone, anywhere: GUARD_DENIED, GUARD_PROTECTED or GUARD_NONE. Touches no file. */
struct guard_match guard_match_rules(const struct guard *guard, const char *path, mode_t type);
/* What holds for a file of `type` at `path` in a root, whether it is there yet or not. A folder is at most protected or
 * denied, `stays` or `is_consulted`. A link is guarded also where it would stand on the way to a guarded name. It is
 * asked for every change, so it must take next to no time for an ordinary path. */
struct guard_match guard_classify(struct guard *guard, const char *path, mode_t type);
/* For a file with several names: what holds for the most guarded of the others, as far as that can be known. */
struct guard_match guard_classify_aliases(struct guard *guard, dev_t device, ino_t inode);

/* Whether going from `old` to `new` at `path` can be seen to be harmless from the two alone. */
bool guard_accepts(struct guard *guard, const char *path, enum guard_kind kind, const struct guard_contents *old,
                   const struct guard_contents *new);
/* Appends the settings of a git config that are harmless. */
void guard_harmless_settings(const struct buffer *config, struct buffer *out);

/* Fills a zeroed preview. A folder is looked into only if its move can change what is guarded in it. -1 with errno set
 * if it cannot be told, and then the change must not happen either. */
int guard_preview(struct guard *guard, const struct guard_change *change, struct guard_preview *preview);
void guard_preview_free(struct guard_preview *preview);
/* After a change that succeeded; `to` is NULL for a removal. */
void guard_note_change(struct guard *guard, const struct guard_change *change);
/* Has what was learnt looked at again before its next use, since the host may have changed it. */
void guard_refresh(struct guard *guard);
/* The same, for the little that another sandbox's guard can have let it change. */
void guard_note_other_sandbox(struct guard *guard);
