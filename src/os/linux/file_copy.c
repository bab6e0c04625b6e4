#include "os/file_copy.h"

#include "base/scope.h"
#include "os/file.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum { PIECE_BYTES = 64 * 1024, RANGE_BYTES = 64 << 20 };

static int copy_by_pieces(int from, int to, off_t offset, off_t end, bool (*is_cancelled)(void))
{
    AUTO_FREE char *piece = malloc(PIECE_BYTES);
    if (!piece || lseek(to, offset, SEEK_SET) < 0)
        return -1;
    while (offset < end) {
        if (is_cancelled && is_cancelled())
            return -1;
        ssize_t got = pread(from, piece, end - offset < PIECE_BYTES ? (size_t)(end - offset) : PIECE_BYTES, offset);
        if (got <= 0 || write_all(to, piece, (size_t)got) < 0)
            return got == 0 ? 0 : -1;
        offset += got;
    }
    return 0;
}

static int copy_range(int from, int to, off_t offset, off_t end, bool (*is_cancelled)(void))
{
    while (offset < end) {
        off_t written = offset;
        size_t size = end - offset < RANGE_BYTES ? (size_t)(end - offset) : RANGE_BYTES;
        if ((is_cancelled && is_cancelled()) || copy_file_range(from, &offset, to, &written, size, 0) <= 0)
            return copy_by_pieces(from, to, offset, end, is_cancelled); /* which meets any real failure again */
    }
    return 0;
}

int file_copy_contents(int from, int to, bool (*is_cancelled)(void))
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    if (status.st_size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;
    if (status.st_blocks * S_BLKSIZE >= status.st_size)
        return copy_range(from, to, 0, status.st_size, is_cancelled);
    for (off_t end = 0; end < status.st_size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) <= start)
            return copy_range(from, to, 0, status.st_size, is_cancelled);
        if (copy_range(from, to, start, end, is_cancelled) < 0)
            return -1;
    }
    return ftruncate(to, status.st_size);
}
