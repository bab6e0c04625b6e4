#include "sandbox/guard/root_locks.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/wait.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>

enum { TRIES = 100, PAUSE_US = 100 };

static bool lock_range(int fd, short type, off_t start, off_t length)
{
    struct flock range = { .l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length };
    return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

static bool lock_folder(int fd, short type, const char *path, size_t length)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint64_t hash = 0;
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)path, length, key);
    return lock_range(fd, type, (off_t)(hash >> 2), 1);
}

/* Those for writing go last, since one root may lie above another. */
static bool lock_all(int fd, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (const char *slash = paths[i]; slash; slash = strchr(slash + 1, '/'))
            if (!lock_folder(fd, F_RDLCK, paths[i], slash == paths[i] ? 1 : (size_t)(slash - paths[i])))
                return false;
    for (size_t i = 0; i < count; i++)
        if (paths[i] && !lock_folder(fd, F_WRLCK, paths[i], strlen(paths[i])))
            return false;
    return true;
}

static bool open_file(struct root_locks *locks)
{
    AUTO_CLOSE int folder = text_random(locks->token, sizeof(locks->token), NULL) < 0 ? -1 : state_folder_open(NULL);
    locks->fd = folder < 0 ? -1 : openat(folder, "locks", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return locks->fd >= 0;
}

static bool replace_token(const struct root_locks *locks)
{
    char last[sizeof(locks->token)];
    if (pread(locks->fd, last, sizeof(last), 0) == sizeof(last) && memcmp(last, locks->token, sizeof(last)) == 0)
        return false;
    (void)!pwrite(locks->fd, locks->token, sizeof(locks->token), 0);
    return true;
}

bool root_locks_take(struct root_locks *locks, char *const *paths, size_t count, bool *follows_another)
{
    bool is_first = locks->fd < 0;
    *follows_another = false;
    if (is_first && !open_file(locks))
        return true;
    for (int tries = TRIES; !lock_all(locks->fd, paths, count); wait_us(PAUSE_US)) {
        root_locks_release(locks);
        if (--tries == 0)
            return false;
    }
    *follows_another = replace_token(locks) && !is_first;
    return true;
}

void root_locks_release(const struct root_locks *locks)
{
    if (locks->fd >= 0)
        lock_range(locks->fd, F_UNLCK, 0, 0);
}
