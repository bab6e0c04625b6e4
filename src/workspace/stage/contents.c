#include "workspace/stage/contents.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/xattr.h"
#include "workspace/stage/git_index.h"

#include <string.h>

enum { PIECE_BYTES = 64 * 1024, BLOCK_BYTES = 4096, OBJECT_NAME_MIN_DIGITS = 38 };

bool contents_is_git_index(const struct change *change)
{
    return strcmp(path_name(change->path), "index") == 0 &&
           (change->root > 0 || strncmp(change->path, ".git/", 5) == 0 || strstr(change->path, "/.git/"));
}

bool contents_is_git_object(const struct change *change)
{
    const char *name = path_name(change->path);
    const char *packed = text_after(name, "pack-");
    return change->in_git && strstr(change->path, "objects/") &&
           strspn(packed ? packed : name, "0123456789abcdef") >= OBJECT_NAME_MIN_DIGITS;
}

bool contents_are_equal(int a, int b)
{
    AUTO_FREE char *pieces = malloc((size_t)2 * PIECE_BYTES);
    for (off_t offset = 0; pieces;) {
        ssize_t got = pread(a, pieces, PIECE_BYTES, offset);
        if (got < 0 || pread(b, pieces + PIECE_BYTES, PIECE_BYTES, offset) != got ||
            memcmp(pieces, pieces + PIECE_BYTES, (size_t)got) != 0)
            return false;
        if (got == 0)
            return true;
        offset += got;
    }
    return false;
}

static bool same_file(const struct stage *stage, const struct change *change, const struct file_state *host)
{
    if (host->size_bytes != change->staged.size_bytes && !contents_is_git_index(change))
        return false;
    AUTO_CLOSE int staged = change_open_staged(stage->roots, change);
    AUTO_CLOSE int present = change_open_host(stage->roots, change);
    uint8_t digests[2][SHA256_BYTES];
    if (staged < 0 || present < 0)
        return false;
    if (contents_is_git_index(change) && git_index_digest_of(staged, digests[0]) &&
        git_index_digest_of(present, digests[1]))
        return memcmp(digests[0], digests[1], SHA256_BYTES) == 0;
    return contents_are_equal(staged, present);
}

static bool same_link(const struct stage *stage, const struct change *change)
{
    AUTO_LOCATION staged = NO_LOCATION;
    AUTO_LOCATION present = NO_LOCATION;
    char texts[2][PATH_MAX];
    return change_locate_staged(stage->roots, change, &staged) == 0 &&
           change_locate_host(stage->roots, change, &present) == 0 &&
           read_link(staged.dir, staged.name, texts[0]) == 0 && read_link(present.dir, present.name, texts[1]) == 0 &&
           strcmp(texts[0], texts[1]) == 0;
}

bool contents_xattrs_differ(const struct stage *stage, const struct change *change)
{
    if ((change->base.mode ^ change->staged.mode) & S_IFMT)
        return false;
    AUTO_CLOSE int host = change->base.mode ? change_open_host(stage->roots, change) : -1;
    AUTO_CLOSE int staged = host < 0 ? -1 : change_open_staged(stage->roots, change);
    return staged >= 0 && xattrs_differ(staged, host);
}

bool contents_match_host(const struct stage *stage, const struct change *change, const struct file_state *host)
{
    if (file_mode_to_commit(host->mode) != file_mode_to_commit(change->staged.mode) || change->too_deep ||
        (change->xattrs_changed && contents_xattrs_differ(stage, change)))
        return false;
    if (S_ISREG(host->mode))
        return same_file(stage, change, host);
    return !S_ISLNK(host->mode) || same_link(stage, change);
}

static bool block_is_blank(int fd, uint64_t offset)
{
    static const char zeros[BLOCK_BYTES];
    char block[BLOCK_BYTES];
    ssize_t size = pread(fd, block, sizeof(block), (off_t)offset);
    return size <= 0 || memcmp(block, zeros, (size_t)size) == 0;
}

bool contents_look_lost(const struct stage *stage, const struct change *change)
{
    uint64_t size_bytes = change->staged.size_bytes;
    if (!S_ISREG(change->staged.mode) || (!change->host.size_bytes && !contents_is_git_object(change)))
        return !change->staged.mode;
    AUTO_CLOSE int fd = change_open_staged(stage->roots, change);
    return block_is_blank(fd, 0) || block_is_blank(fd, (size_bytes - 1) / BLOCK_BYTES * BLOCK_BYTES);
}
