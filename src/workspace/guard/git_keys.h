/* Which changes to a git config are harmless: those to settings that are listed as naming no program, and no file that
 * git would obey. Nothing here touches a file. An empty buffer stands for a file that is not there. */
#pragma once

#include "base/buffer.h"

/* Whether core.worktree may take a new value, which is relative to the git folder unless it is absolute. The host's git
 * writes tracked files there, and looks there for the hooks of a relative core.hooksPath. */
typedef bool git_keys_work_tree_check(void *context, const char *value);

/* False too for a text that git would refuse, that has a NUL or is over GITCONFIG_MAX_BYTES, and when out of memory.
 * With no `check`, core.worktree can take no new value. */
bool git_keys_change_is_harmless(const struct buffer *old, const struct buffer *new, git_keys_work_tree_check *check,
                                 void *context);
/* Appends the settings that are harmless in any repository, which core.worktree is not. */
void git_keys_harmless_part(const struct buffer *config, struct buffer *out);

/* Appends `current` with the changes that led from `base` to `held`; its comments and other settings stay. Where both
 * changed one key, `held` wins. False if a text cannot be parsed, or when out of memory. */
bool git_keys_merge(const struct buffer *base, const struct buffer *held, const struct buffer *current,
                    struct buffer *out);
