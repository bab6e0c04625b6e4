#include "store/scratch_folder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/places.h"
#include "os/sweep.h"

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

struct search {
    char prefix[PREFIX_SIZE];
    char place[PATH_MAX];
    scratch_folder_found *found;
    void *context;
};

static bool has_prefix(void *context, const char *name)
{
    const struct search *search = context;
    return text_after(name, search->prefix);
}

static void on_abandoned(void *context, int parent, const char *name, int folder)
{
    const struct search *search = context;
    (void)folder;
    search->found(search->context, parent, search->place, name);
}

void scratch_folder_visit_abandoned(scratch_folder_found *found, void *context)
{
    struct search search = { .found = found, .context = context };
    const struct sweep sweep = { .matches = has_prefix,
                                 .abandoned = found ? on_abandoned : NULL,
                                 .context = &search,
                                 .own_only = true,
                                 .spares_empty = true };
    own_prefix(search.prefix);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (realpath(places[i], search.place))
            sweep_folders(AT_FDCWD, search.place, &sweep);
}
