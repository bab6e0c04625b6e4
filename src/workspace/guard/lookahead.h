/* Reads the files as they will be once the guard's pending change is made, and as they are if there is none. So one
 * piece of code learns what is guarded, and what would be. Nothing is seen in the sandbox's private folders. Those that
 * return an int return -1 with errno set. */
#pragma once

#include "workspace/guard/state.h"

/* Where the file that will be at `path` is now. False if nothing that exists will be there. */
bool lookahead_source(const struct guard *guard, const char *path, char out[PATH_MAX]);
/* As lstat. */
int lookahead_status(const struct guard *guard, const char *path, struct stat *status);
/* The type of `name` in `folder`, or 0 with errno set. */
mode_t lookahead_type(const struct guard *guard, const char *folder, const char *name);
/* Appends a regular file. Anything else is EINVAL or EISDIR. */
int lookahead_read(const struct guard *guard, const char *path, size_t max_bytes, struct buffer *out);
/* Whether an error says that no such file is there, rather than that it cannot be told. */
bool lookahead_is_absent(int cause);

typedef int lookahead_visitor(void *context, const char *path, mode_t type);
/* Visits what is in a folder, but for the name that the change itself makes, until a visit fails. Each entry takes one
 * from `budget`, and E2BIG is the error when that is spent. */
int lookahead_list(const struct guard *guard, const char *folder, size_t *budget, lookahead_visitor *visit,
                   void *context);

/* Zeroed is empty. */
struct way {
    struct strings steps; /* every name that was looked up, links and the last included */
    unsigned link_count;
    bool is_unprotected; /* one of the links is, and so the user has lifted what it stands for */
    bool is_absolute;    /* the text or a link is, so that it leads to the same place from anywhere */
    char path[PATH_MAX]; /* where it leads */
};
#define AUTO_WAY(name)                                                                                                 \
    __attribute__((cleanup(lookahead_free_way))) struct way name;                                                      \
    (name).steps = (struct strings)                                                                                    \
    {                                                                                                                  \
        0                                                                                                              \
    }

/* Follows `text` from the folder `base`. A name that is not there is taken for a folder, as it may become one. On a
 * failure the steps so far are still given. */
int lookahead_resolve(const struct guard *guard, const char *base, const char *text, struct way *way);
void lookahead_free_way(struct way *way);
