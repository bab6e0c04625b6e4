/* What the last snapshot saw of each file, so that the next one need not read a file that has not been touched.
 *
 * A key is a hash of the path, the inode and the time of change, which no program can set. A write through a shared
 * mapping may leave that time alone, so a file that had a writer, or that is in memory, is compared by its contents. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct stamp {
    uint64_t key, is_doubtful;
};

/* Zeroed is empty. */
struct stamps {
    struct stamp *items;
    size_t count;
};

enum stamp_verdict {
    STAMP_UNKNOWN,  /* it is new here, or has been changed */
    STAMP_DOUBTFUL, /* at most its contents have changed */
    STAMP_UNTOUCHED,
};

struct stamp stamp_of(const char *path, const struct stat *file);
/* Whether the file could yet be changed within the same tick of its clock, which stood at `now` before it was read. */
bool stamp_is_too_recent(const struct stat *file, struct timespec now);

enum stamp_verdict stamps_judge(const struct stamps *stamps, struct stamp stamp);
/* Running out of memory only costs the next snapshot time. */
void stamps_add(struct stamps *stamps, struct stamp stamp, bool is_doubtful);

/* `fd` is a file in memory. What cannot be read or written counts as empty. */
void stamps_load(struct stamps *stamps, int fd);
void stamps_save(struct stamps *stamps, int fd);
void stamps_free(struct stamps *stamps);
