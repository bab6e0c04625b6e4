/* Applies the guard (workspace/guard) to a stage's changes. The guard knows the host's tree, and so what its
 * repositories name. What a file is to a repository that only the stage has, the caller tells. */
#pragma once

#include "workspace/stage/handle.h"

enum git_role {
    GIT_ROLE_NONE,
    GIT_ROLE_HOOK,
    GIT_ROLE_CONFIG,
    GIT_ROLE_POINTER,
    GIT_ROLE_STATE, /* guard/git_state.h */
    GIT_ROLE_OTHER, /* no contents make it harmless */
};

struct guarded_files;

/* Borrows both. NULL when out of memory. */
struct guarded_files *guarded_files_open(const struct stage *stage, const struct changes *changes);
void guarded_files_close(struct guarded_files *files);

/* Whether the policy denies or protects the change. */
bool guarded_files_is_protected(struct guarded_files *files, const struct change *change);
/* Whether the change may be committed without the user's say. If not, and that would do, sets its `guarded`. */
bool guarded_files_accept(struct guarded_files *files, struct change *change, enum git_role role);

/* Before the changes are applied, and again after: so that the sandbox's commits never count as the user's history. */
void guarded_files_note_commit(struct guarded_files *files, bool is_done);
