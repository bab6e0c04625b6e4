/* What is left out of a package cache because it holds a credential.
 *
 * Some tools note each package's URL, with the token that a user may have written into it, or a request's headers.
 * Finding those takes a walk, so what was found is kept in the state folder, as cache-scans/TOOL-DIGEST, until the tool
 * next writes to its cache. Then only the newer files are read. Where no one file shows that the tool has written,
 * each launch looks at the time of all that the walk came by. */
#pragma once

#include "base/list.h"
#include "plan/caches/cache_kinds.h"

/* Appends paths from `folder`, the host's cache. On a failure it must not be shown. */
int cache_omissions_find(const struct cache_kind *kind, const char *folder, struct strings *paths, cordon_error *error);
