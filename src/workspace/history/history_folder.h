/* What is remembered of repositories, in the state folder's history/1, where 1 is the version of the format:
 *
 *   tips/KEY      whose each tip of a repository is (tips.h)
 *   untrusted     a Bloom filter of the KEYs that have no such file, and whose tips may be a sandbox's
 *   versions      a table of the hashes of guarded files that have been in place
 *   sha1, sha256  empty repositories, in which git is run to read another's objects
 *
 * The first three have fixed limits, and what is forgotten only ever makes more files be held. */
#pragma once

#include "workspace/history/object_id.h"

#define HISTORY_TIPS_FOLDER "tips"

/* Makes it if need be. Returns a descriptor, or -1. */
int history_folder_open(void);

/* `key` is a SHA-256. The first returns false on failure, and the second true. */
bool history_folder_distrust(int folder, const struct object_id *key);
bool history_folder_distrusts(int folder, const struct object_id *key);

/* `version` is a SHA-256. It takes the place of one that has the same first two bytes. */
void history_folder_add_version(int folder, const struct object_id *version);
bool history_folder_has_version(int folder, const struct object_id *version);

/* Returns a descriptor of the empty repository for ids of that size, or -1. */
int history_folder_open_repository(int folder, size_t id_size);
