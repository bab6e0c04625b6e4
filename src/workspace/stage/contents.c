/* Looking at the files behind a change, on the host and in the stage. No link is ever followed. */
#include "workspace/stage/changes.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/xattr.h"
#include "workspace/stage/interrupt.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

enum { PIECE_BYTES = 64 * 1024, RANGE_BYTES = 64 << 20 };

struct facts facts_of(const struct stat *status)
{
    return (struct facts){ status->st_mode,           status->st_uid,  status->st_gid,  status->st_ino,
                           (uint64_t)status->st_size, status->st_mtim, status->st_ctim, (uint32_t)status->st_nlink };
}

int facts_at(int dir, const char *name, struct facts *facts)
{
    struct stat status;
    *facts = (struct facts){ 0 };
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    *facts = facts_of(&status);
    return 0;
}

int facts_beneath(int top, const char *path, struct facts *facts)
{
    AUTO_LOCATION at = NO_LOCATION;
    *facts = (struct facts){ 0 };
    if (locate(top, path, LOCATE_BENEATH, &at) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    return facts_at(at.dir, at.name, facts) < 0 ? -1 : 1;
}

bool facts_alike(const struct facts *a, const struct facts *b)
{
    if (a->mode != b->mode || !a->mode || S_ISDIR(a->mode))
        return a->mode == b->mode;
    return a->size_bytes == b->size_bytes && time_compare(a->modified, b->modified) == 0;
}

bool facts_untouched(const struct facts *before, const struct facts *after)
{
    return facts_alike(before, after) && (S_ISDIR(before->mode) || time_compare(before->changed, after->changed) == 0);
}

mode_t committed_mode(mode_t mode)
{
    return mode & ~(mode_t)(S_ISDIR(mode) ? S_ISUID : S_ISUID | S_ISGID);
}

int stage_open_tree(const struct stage *stage, size_t root)
{
    return openat(stage->dir, layer_path(root, STAGE_TREE).text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int change_locate_staged(const struct stage *stage, const struct change *change, struct location *location)
{
    AUTO_CLOSE int tree = stage_open_tree(stage, change->root);
    return tree < 0 ? -1 : locate(tree, change->path, LOCATE_BENEATH, location);
}

int change_locate_host(const struct stage *stage, const struct change *change, struct location *location)
{
    return locate(stage->roots[change->root].host, change->path, LOCATE_BENEATH, location);
}

static int open_file_or_folder(const struct location *at)
{
    int fd = open_regular(at->dir, at->name);
    return fd < 0 && errno == EISDIR ? open_folder(at->dir, at->name) : fd;
}

int change_open_staged(const struct stage *stage, const struct change *change)
{
    AUTO_LOCATION at = NO_LOCATION;
    return change_locate_staged(stage, change, &at) < 0 ? -1 : open_file_or_folder(&at);
}

int change_open_host(const struct stage *stage, const struct change *change)
{
    AUTO_LOCATION at = NO_LOCATION;
    return change_locate_host(stage, change, &at) < 0 ? -1 : open_file_or_folder(&at);
}

static bool same_bytes(int a, int b)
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

static bool same_file(const struct stage *stage, const struct change *change, const struct facts *host)
{
    if (host->size_bytes != change->staged.size_bytes && !is_git_index(change))
        return false;
    AUTO_CLOSE int staged = change_open_staged(stage, change);
    AUTO_CLOSE int present = change_open_host(stage, change);
    uint8_t digests[2][SHA256_BYTES];
    if (staged < 0 || present < 0)
        return false;
    if (is_git_index(change) && git_index_digest_of(staged, digests[0]) && git_index_digest_of(present, digests[1]))
        return memcmp(digests[0], digests[1], SHA256_BYTES) == 0;
    return same_bytes(staged, present);
}

static bool same_link(const struct stage *stage, const struct change *change)
{
    AUTO_LOCATION staged = NO_LOCATION;
    AUTO_LOCATION present = NO_LOCATION;
    char texts[2][PATH_MAX];
    return change_locate_staged(stage, change, &staged) == 0 && change_locate_host(stage, change, &present) == 0 &&
           read_link(staged.dir, staged.name, texts[0]) == 0 && read_link(present.dir, present.name, texts[1]) == 0 &&
           strcmp(texts[0], texts[1]) == 0;
}

bool change_alters_xattrs(const struct stage *stage, const struct change *change)
{
    if ((change->base.mode ^ change->staged.mode) & S_IFMT)
        return false;
    AUTO_CLOSE int host = change->base.mode ? change_open_host(stage, change) : -1;
    AUTO_CLOSE int staged = host < 0 ? -1 : change_open_staged(stage, change);
    return staged >= 0 && xattrs_differ(staged, host);
}

bool change_is_void(const struct stage *stage, const struct change *change, const struct facts *host)
{
    if (committed_mode(host->mode) != committed_mode(change->staged.mode) || change->too_deep ||
        (change->xattrs_changed && change_alters_xattrs(stage, change)))
        return false;
    if (S_ISREG(host->mode))
        return same_file(stage, change, host);
    return !S_ISLNK(host->mode) || same_link(stage, change);
}

static int copy_by_pieces(int from, int to, off_t offset, off_t end)
{
    AUTO_FREE char *piece = malloc(PIECE_BYTES);
    if (!piece || lseek(to, offset, SEEK_SET) < 0)
        return -1;
    while (offset < end) {
        if (commit_is_interrupted())
            return -1;
        ssize_t got = pread(from, piece, end - offset < PIECE_BYTES ? (size_t)(end - offset) : PIECE_BYTES, offset);
        if (got <= 0 || write_all(to, piece, (size_t)got) < 0)
            return got == 0 ? 0 : -1;
        offset += got;
    }
    return 0;
}

static int copy_range(int from, int to, off_t offset, off_t end)
{
    while (offset < end) {
        off_t written = offset;
        size_t size = end - offset < RANGE_BYTES ? (size_t)(end - offset) : RANGE_BYTES;
        if (commit_is_interrupted() || copy_file_range(from, &offset, to, &written, size, 0) <= 0)
            return copy_by_pieces(from, to, offset, end); /* which meets any real failure again */
    }
    return 0;
}

/* Holes stay holes, or one `truncate` inside could fill the host's disk. */
int copy_contents(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    if (status.st_size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;
    if (status.st_blocks * S_BLKSIZE >= status.st_size)
        return copy_range(from, to, 0, status.st_size);
    for (off_t end = 0; end < status.st_size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) <= start)
            return copy_range(from, to, 0, status.st_size);
        if (copy_range(from, to, start, end) < 0)
            return -1;
    }
    return ftruncate(to, status.st_size);
}
