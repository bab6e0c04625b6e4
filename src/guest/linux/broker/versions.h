/* Versions of guarded files that are not in their place. They are kept in memory, and the oldest make way. */
#pragma once

#include "workspace/guard/guard.h"

enum version_kind {
    VERSION_EARLIER,          /* it was there until a command removed or replaced it, so it may come back */
    VERSION_EARLIER_INDIRECT, /* the same, but only while the path is guarded indirectly (guard_match) */
    VERSION_HELD,             /* a command wrote it, and goes on from it when it writes again */
};

/* Copies the contents. A path has one held version. `step` is a step's serial. */
void versions_add(enum version_kind kind, uint64_t step, const char *path, const struct guard_contents *contents);
/* The step's newest, or NULL. It lasts until the next is added. */
const struct guard_contents *versions_find(enum version_kind kind, uint64_t step, const char *path);
/* In any step. */
bool versions_has(enum version_kind kind, const char *path, const struct guard_contents *contents);
/* Returns whether there was one. */
bool versions_drop_held(uint64_t step, const char *path);

/* The same type and bytes, and no right to execute that `known` lacks. */
bool versions_covers(const struct guard_contents *known, const struct guard_contents *contents);
void versions_free_contents(struct guard_contents *contents);
#define AUTO_CONTENTS __attribute__((cleanup(versions_free_contents))) struct guard_contents
