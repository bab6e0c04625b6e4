#include "sandbox/unsaved/kept_folder.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/places.h"
#include "protocol/unsaved.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { DAY_S = 24 * 60 * 60 };

static uint64_t room_left(const char *folder, uint64_t allowed_bytes)
{
    FTS *walk = fts_open((char *[]){ (char *)folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return 0;
    for (FTSENT *entry; allowed_bytes && (entry = fts_read(walk));) {
        uint64_t size_bytes = entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size : 0;
        if (entry->fts_info != FTS_DP)
            allowed_bytes -= MIN(allowed_bytes, unsaved_room_for(size_bytes));
    }
    fts_close(walk);
    return allowed_bytes;
}

static void remove_expired(const char *parent)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, parent);
    int64_t oldest_s = clock_wall_ms() / 1000 - (int64_t)KEPT_DAYS * DAY_S;
    for (struct dirent *child; listing && (child = listing_next(listing));) {
        struct stat status;
        if (fstatat(dirfd(listing), child->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_mtime < oldest_s)
            remove_tree(dirfd(listing), child->d_name);
    }
}

int kept_folder_make(struct kept_folder *folder, const char *prefix, cordon_error *error)
{
    char path[PATH_MAX];
    char parent[PATH_MAX];
    int status = place_state(path, error);
    if (status < 0)
        return status;
    if (!path_join(parent, path, "kept") || make_folders(parent, 0700) < 0)
        return fail_errno(error, "make '%s/kept'", path);
    remove_expired(parent);
    uint64_t room_bytes = room_left(parent, (uint64_t)KEPT_TOTAL_MAX_GIB << 30);
    if (room_bytes == 0)
        return fail(error, CORDON_ERROR_LIMIT, "'%s' holds %d GiB, which is the limit: remove what you have fetched",
                    parent, KEPT_TOTAL_MAX_GIB);
    if (!text_print(path, sizeof(path), "%s/%s-XXXXXX", parent, prefix) || !mkdtemp(path))
        return fail_errno(error, "make a folder in '%s'", parent);
    memcpy(folder->path, path, strlen(path) + 1);
    folder->allowed_bytes = MIN(room_bytes, (uint64_t)KEPT_MAX_GIB << 30);
    return 0;
}

uint64_t kept_folder_room_bytes(const struct kept_folder *folder)
{
    return room_left(folder->path, folder->allowed_bytes);
}
