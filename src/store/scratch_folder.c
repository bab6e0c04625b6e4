#include "store/scratch_folder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define STEM "cordon-"

enum { LABEL_BYTES = 4, PREFIX_SIZE = sizeof(STEM "-") + (size_t)2 * LABEL_BYTES, RANDOM_DIGITS = 12 };
enum { MEMORY_MIN_BYTES = 1 << 30 };

/* Not the caller's TMPDIR, which may be long, missing or within a grant. */
enum { IN_MEMORY, ON_DISK };
static const char *const places[] = { [IN_MEMORY] = "/dev/shm", [ON_DISK] = "/tmp" };

/* In memory, as a private /tmp would be, where that has room and lets programs run. */
static const char *choose_place(void)
{
    struct statvfs memory;
    bool fit = statvfs(places[IN_MEMORY], &memory) == 0 && !(memory.f_flag & ST_NOEXEC) &&
               access(places[IN_MEMORY], W_OK) == 0 && (uint64_t)memory.f_bavail * memory.f_frsize >= MEMORY_MIN_BYTES;
    return places[fit ? IN_MEMORY : ON_DISK];
}

/* By the state folder's path alone, since a one-shot run neither needs nor opens it. */
static void own_prefix(char out[PREFIX_SIZE])
{
    char state[PATH_MAX];
    char label[2 * LABEL_BYTES + 1];
    uint8_t hash[crypto_hash_sha256_BYTES];
    if (place_state(state, NULL) < 0)
        state[0] = '\0';
    crypto_hash_sha256(hash, (const uint8_t *)state, strlen(state));
    text_hex(hash, LABEL_BYTES, label);
    text_print(out, PREFIX_SIZE, STEM "%s-", label);
}

int scratch_folder_name(char out[SCRATCH_PATH_SIZE], cordon_error *error)
{
    char prefix[PREFIX_SIZE];
    char digits[RANDOM_DIGITS + 1];
    char place[PATH_MAX];
    own_prefix(prefix);
    if (realpath(choose_place(), place) && text_random(digits, sizeof(digits), error) == 0 &&
        text_print(out, SCRATCH_PATH_SIZE, "%s/%s%s", place, prefix, digits))
        return 0;
    out[0] = '\0';
    return fail_errno(error, "make a private folder");
}

int scratch_folder_make(const char *path, cordon_error *error)
{
    AUTO_CLOSE int folder = mkdir(path, 0700) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
        return fail_errno(error, "make the private folder '%s'", path);
    return take_fd(&folder);
}

/* Nothing is put into a folder before it is locked, so an empty one, which may be new, is left alone. */
static bool is_abandoned(int parent, const char *name)
{
    struct stat facts;
    AUTO_CLOSEDIR DIR *listing = listing_open(parent, name);
    return listing && fstat(dirfd(listing), &facts) == 0 && facts.st_uid == geteuid() && listing_next(listing) &&
           flock(dirfd(listing), LOCK_SH | LOCK_NB) == 0;
}

void scratch_folders_visit_abandoned(scratch_folder_found *found, void *context)
{
    char prefix[PREFIX_SIZE];
    char place[PATH_MAX];
    own_prefix(prefix);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_CLOSEDIR DIR *listing = realpath(places[i], place) ? listing_open(AT_FDCWD, place) : NULL;
        for (const struct dirent *entry; listing && (entry = listing_next(listing));)
            if (text_after(entry->d_name, prefix) && is_abandoned(dirfd(listing), entry->d_name))
                found(context, dirfd(listing), place, entry->d_name);
    }
}
