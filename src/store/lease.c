#include "store/lease.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/utsname.h>

/* The bytes below this are for containers and the like, and the rest for runs. */
#define RUN_BYTES_START (INT64_C(1) << 62)

/* A host's name is the last resort, since a laptop's may change with its network. */
int lease_owner(int state, char owner[LEASE_OWNER_SIZE], cordon_error *error)
{
    struct file_birth folder;
    struct utsname system = { 0 };
    char machine[64] = "";
    char identity[256];
    uint8_t hash[crypto_hash_sha256_BYTES];
    if (filesystem_birth(state, "", &folder) < 0)
        return fail_errno(error, "look at the state folder");
    if (file_read_line(AT_FDCWD, "/etc/machine-id", machine, sizeof(machine)) < 0)
        machine[0] = '\0';
    if (!machine[0] || !folder.time.tv_sec)
        uname(&system);
    text_print(identity, sizeof(identity), "%s %s %u %llu %lld.%u", machine, system.nodename, geteuid(),
               (unsigned long long)folder.inode, (long long)folder.time.tv_sec, (unsigned)folder.time.tv_nsec);
    crypto_hash_sha256(hash, (const uint8_t *)identity, strlen(identity));
    text_hex(hash, LEASE_OWNER_SIZE / 2, owner);
    return 0;
}

static struct flock byte_of(const char *name, short type)
{
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)name, strlen(name));
    struct cursor bytes = cursor_over(hash, sizeof(hash));
    return (struct flock){ .l_type = type, .l_start = (off_t)(cursor_u64(&bytes) >> 2), .l_len = 1 };
}

/* A folder cannot be opened for writing, so the lock is a reader's. */
int lease_take(const char *name, char owner[LEASE_OWNER_SIZE], cordon_error *error)
{
    struct flock lock = byte_of(name, F_RDLCK);
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : lease_owner(state, owner, error);
    if (status < 0)
        return status;
    return fcntl(state, F_OFD_SETLK, &lock) < 0 ? fail_errno(error, "take a lease on '%s'", name) : take_fd(&state);
}

bool lease_is_held(int state, const char *name)
{
    struct flock lock = byte_of(name, F_WRLCK);
    return fcntl(state, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

int lease_take_for_run(const char *name, cordon_error *error)
{
    struct flock lock = byte_of(name, F_RDLCK);
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    lock.l_start = RUN_BYTES_START + lock.l_start / 2;
    return fcntl(state, F_OFD_SETLK, &lock) < 0 ? fail_errno(error, "take a lease on '%s'", name) : take_fd(&state);
}

/* The kernel names any one lock in a range, which splits it in two.
 * NOLINTNEXTLINE(misc-no-recursion): the bytes are random, so the depth is logarithmic */
static uint64_t count_locks(int state, off_t start, off_t end)
{
    struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };
    if (start >= end || fcntl(state, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK || lock.l_len != 1)
        return 0;
    return 1 + count_locks(state, start, lock.l_start) + count_locks(state, lock.l_start + 1, end);
}

uint64_t lease_count_runs(int state)
{
    return count_locks(state, RUN_BYTES_START, INT64_MAX);
}
