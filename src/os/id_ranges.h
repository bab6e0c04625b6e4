/* The host's ids that stand for the accounts of a sandbox which has several. No account of the host's has one of them,
 * and they are the same for all of a caller's sandboxes, so that stored files keep their owners. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Root's sandboxes have the spare id, and the range that follows. Neither useradd, nor subordinate ids, nor systemd
 * hand these out. */
enum { ID_RANGE_SIZE = 65536, ID_SPARE = 2000000000, ID_SPARE_RANGE = ID_SPARE + ID_RANGE_SIZE };

struct id_ranges {
    uint32_t first_uid, first_gid;
    bool are_subordinate; /* an ordinary user's: the last of those in /etc/subuid and /etc/subgid */
};

/* Returns NULL, or else the cause and the remedy. */
const char *id_ranges_find(struct id_ranges *ranges);

/* Gives the process's new user namespace the ids below ID_RANGE_SIZE. An ordinary caller is `uid` and `gid` there. Root
 * is nobody there, and ID_SPARE is itself. CORDON_ERROR_UNAVAILABLE where that cannot be. */
int id_ranges_map(const struct id_ranges *ranges, pid_t process, uid_t uid, gid_t gid, cordon_error *error);

/* Returns a new user namespace that has the whole range. Whoever joins it can work on files that those ids own. */
int id_ranges_open_namespace(cordon_error *error);

/* Joins that namespace as its root. The host's root leaves its groups, as its sandboxes do. -1 with errno set. */
int id_ranges_become_root(int namespace);

/* Whether this process's own user namespace has the id. `map` is "uid_map" or "gid_map". */
bool id_is_mapped(const char *map, uint32_t id);
