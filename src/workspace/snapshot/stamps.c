#include "workspace/snapshot/stamps.h"

#include "base/scope.h"
#include "os/file.h"

#include <sodium/crypto_shorthash.h>
#include <string.h>

enum { NS_PER_SECOND = 1000000000, COARSEST_TICK_SECONDS = 2 };

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* A sandbox that makes two keys collide spoils only its own snapshot. */
struct stamp stamp_of(const char *path, const struct stat *file)
{
    const uint64_t identity[] = { file->st_ino, nanoseconds(file->st_ctim) };
    struct stamp stamp = { 0 };
    _Static_assert(sizeof(identity) == crypto_shorthash_KEYBYTES, "the identity is the hash's key");
    crypto_shorthash((unsigned char *)&stamp.key, (const unsigned char *)path, strlen(path),
                     (const unsigned char *)identity);
    return stamp;
}

/* A time with no fraction may be from a file system that keeps none. */
static bool is_recent(struct timespec time, struct timespec now)
{
    return time.tv_nsec ? nanoseconds(time) >= nanoseconds(now) : time.tv_sec + COARSEST_TICK_SECONDS >= now.tv_sec;
}

bool stamp_is_too_recent(const struct stat *file, struct timespec now)
{
    return is_recent(file->st_ctim, now);
}

static int compare_keys(const void *left, const void *right)
{
    const struct stamp *a = left;
    const struct stamp *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

enum stamp_verdict stamps_judge(const struct stamps *stamps, struct stamp stamp)
{
    const struct stamp *known =
        stamps->count ? bsearch(&stamp, stamps->items, stamps->count, sizeof(stamp), compare_keys) : NULL;
    if (!known)
        return STAMP_UNKNOWN;
    return known->is_doubtful ? STAMP_DOUBTFUL : STAMP_UNTOUCHED;
}

void stamps_add(struct stamps *stamps, struct stamp stamp, bool is_doubtful)
{
    struct stamp *added = array_append(&stamps->items, &stamps->count, sizeof(*added));
    if (added)
        *added = (struct stamp){ stamp.key, is_doubtful };
}

void stamps_load(struct stamps *stamps, int fd)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (fd < 0 || lseek(fd, 0, SEEK_SET) < 0 || read_all(fd, SIZE_MAX / 2, &bytes) < 0)
        return;
    size_t count = bytes.size / sizeof(*stamps->items);
    stamps->items = (void *)buffer_take(&bytes);
    stamps->count = stamps->items ? count : 0;
}

void stamps_save(struct stamps *stamps, int fd)
{
    if (fd < 0 || !stamps->count)
        return;
    qsort(stamps->items, stamps->count, sizeof(*stamps->items), compare_keys);
    (void)write_all(fd, stamps->items, stamps->count * sizeof(*stamps->items));
}

void stamps_free(struct stamps *stamps)
{
    free(stamps->items);
    *stamps = (struct stamps){ 0 };
}
