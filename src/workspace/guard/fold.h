/* Spells a path so that two names are equal if some file system takes them for one: in another letter case, with
 * characters that it ignores, or with dots at the end. Only what can equal an ASCII name is folded. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* The result has the same slashes and is never longer. What does not fit is cut off. */
void fold_path(const char *path, char out[PATH_MAX]);
/* Whether the path's last name, once folded, is `name`. */
bool fold_is_named(const char *path, const char *name);
/* Where `to` has the place that `offset` has in `from`, for two spellings of a path and the start of a name. */
const char *fold_counterpart(const char *from, size_t offset, const char *to);
/* As path_relative, however the two are spelt. */
const char *fold_relative(const char *path, const char *folder);
