/* For the front ends: what they need of snapshots beyond cordon.h. */
#pragma once

#include "api/long_lived.h"

/* How many snapshots the owner has, and what they take of the disk. A layer that several share counts once. It reads
 * only that owner's descriptions. */
int snapshots_usage(const char *owner, uint64_t *count, uint64_t *bytes, cordon_error *error);

/* A snapshot that no list has, and that lasts only until the descriptor which this returns is closed. */
int snapshots_take_passing(cordon_sandbox *sandbox, char **report, cordon_error *error);

/* cordon_sandbox_fork. The owner and the metadata are the sandbox's, unless `options` has others. */
cordon_sandbox *snapshots_fork(cordon_sandbox *sandbox, const cordon_policy *changes,
                               const struct creation_options *options, cordon_error *error);

/* Reads all its files, and compares them with the checksums that were stored. */
int snapshots_verify(const char *id_or_name, cordon_error *error);
