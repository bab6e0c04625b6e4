/* Lets the brokers of sandboxes that share files take turns. Each judges a change and then makes it, and between the
 * two no other may change what is guarded.
 *
 * A folder has a byte in the state folder's file "locks", by a hash of its path. A turn locks those of the roots for
 * writing and those above them for reading, so that sandboxes in unrelated folders never wait for each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct root_locks {
    int fd;             /* -1 until the first turn */
    char token[16 + 1]; /* the file begins with that of the last turn's owner */
};

/* Waits a moment at most, and returns false if another sandbox still has a turn. `paths` may hold NULLs. Without a
 * state folder there is no other to know of, and it succeeds. After the first call, it sets `*follows_another` unless
 * the last turn was its own. */
bool root_locks_take(struct root_locks *locks, char *const *paths, size_t count, bool *follows_another);
void root_locks_release(const struct root_locks *locks);
