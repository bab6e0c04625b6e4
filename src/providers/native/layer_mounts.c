#include "providers/native/layer_mounts.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "providers/native/overlay_mount.h"
#include "workspace/stage/handle.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

#define LAYERS "snapshot-layers"
#define DISPLACED_SUFFIX ".displaced"

enum { NAME_SIZE = 96, LOWER_LIST_SIZE = 256 };

static const char *numbered(char out[NAME_SIZE], const char *prefix, size_t number, const char *suffix)
{
    char digits[DECIMAL_SIZE];
    stpcpy(stpcpy(stpcpy(out, prefix), text_decimal(number, digits)), suffix);
    return out;
}

static int attach_at(int tree, int dir, const char *name)
{
    return mkdirat(dir, name, 0700) < 0 ? -1 : move_mount(tree, "", dir, name, MOVE_MOUNT_F_EMPTY_PATH);
}

int layer_mounts_attach(const struct layer_mounts *layers, const struct tmpfs *tmpfs)
{
    return layers->snapshot ? attach_at(layers->tree, tmpfs->fd, LAYERS) : 0;
}

/* The kernel takes 255 bytes for the whole list, so each layer goes by a link with a short name. */
static int add_lower(const struct tmpfs *tmpfs, const struct snapshot_layer *layer, size_t index, char **end)
{
    char name[NAME_SIZE];
    char target[NAME_SIZE];
    numbered(name, "_", index, "");
    numbered(target, "/proc/self/fd/", (size_t)tmpfs->fd, "/" LAYERS "/");
    stpcpy(stpcpy(strchr(target, '\0'), layer->id), "/" LAYER_TREE);
    if ((unlink(name) < 0 && errno != ENOENT) || symlink(target, name) < 0)
        return -1;
    *end = stpcpy(stpcpy(*end, index ? ":" : ""), name);
    return 0;
}

int layer_mounts_overlay(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path,
                         const char *own_lowers, const char *upper, const char *work)
{
    static const enum part_kind top_first[] = { PART_WRITTEN, PART_HOST_FOLDER };
    _Static_assert(COUNT_OF(top_first) * PART_MAX_LAYERS * sizeof("_99") < LOWER_LIST_SIZE, "the list has room");
    char lowers[LOWER_LIST_SIZE] = "";
    char *end = lowers;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(top_first); i++) {
        const struct snapshot_part *part = snapshot_find_part(layers->snapshot, path, top_first[i]);
        for (size_t left = part ? part->layer_count : 0; left > 0; left--)
            if (add_lower(tmpfs, &part->layers[left - 1], count++, &end) < 0)
                return -1;
    }
    if (own_lowers && strlen(lowers) + 1 + strlen(own_lowers) >= sizeof(lowers))
        return errno = ENAMETOOLONG, -1;
    if (own_lowers)
        stpcpy(stpcpy(end, count ? ":" : ""), own_lowers);
    return overlay_mount_create(lowers, upper, work);
}

int layer_mounts_private(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path, size_t number,
                         mode_t mode)
{
    char upper[NAME_SIZE];
    char work[NAME_SIZE];
    if (fchdir(tmpfs->fd) < 0 || mkdir(numbered(upper, "", number, ""), mode) < 0 ||
        mkdir(numbered(work, "work-", number, ""), 0700) < 0)
        return -1;
    return layer_mounts_overlay(layers, tmpfs, path, NULL, upper, work);
}

int layer_mounts_staged(const struct layer_mounts *layers, const struct tmpfs *tmpfs, const char *path, int stage_layer)
{
    char folder[NAME_SIZE];
    char upper[NAME_SIZE];
    char work[NAME_SIZE];
    size_t number = (size_t)stage_layer;
    if (fchdir(tmpfs->fd) < 0 || attach_at(stage_layer, tmpfs->fd, numbered(folder, "stage-", number, "")) < 0)
        return -1;
    return layer_mounts_overlay(layers, tmpfs, path, NULL, numbered(upper, "stage-", number, "/" STAGE_TREE),
                                numbered(work, "stage-", number, "/" STAGE_WORK));
}

static int displace(int dir, const char *name)
{
    char aside[NAME_MAX + sizeof(DISPLACED_SUFFIX)];
    stpcpy(stpcpy(aside, name), DISPLACED_SUFFIX);
    return renameat(dir, name, dir, aside);
}

/* Whether there is nothing at that name, or something that is of that kind and no link. */
static int fits(int dir, const char *name, bool as_folder)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 1 : -1;
    return !S_ISLNK(status.st_mode) && S_ISDIR(status.st_mode) == as_folder;
}

int layer_mounts_make_way(int root, const struct entry *entry)
{
    bool is_mounted = entry->kind != ENTRY_LINK && entry->kind != ENTRY_FILE;
    AUTO_CLOSE int dir = open_path_only(root, ".", O_DIRECTORY);
    for (const char *rest = entry->path + 1; dir >= 0; rest += strcspn(rest, "/") + 1) {
        char name[NAME_MAX + 1] = "";
        size_t length = strcspn(rest, "/");
        bool is_last = !rest[length];
        if (length > NAME_MAX)
            return errno = ENAMETOOLONG, -1;
        memcpy(name, rest, length);
        int fit = fits(dir, name, !is_last || S_ISDIR(entry->mode));
        if (fit < 0 || (!fit && !is_mounted))
            return fit;
        if (!fit && displace(dir, name) < 0)
            return -1;
        if (is_last)
            return 1;
        AUTO_CLOSE int outer = take_fd(&dir);
        if (mkdirat(outer, name, 0755) == 0 || errno == EEXIST)
            dir = open_path_only(outer, name, O_DIRECTORY | O_NOFOLLOW);
    }
    return -1;
}
