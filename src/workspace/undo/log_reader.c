#include "workspace/undo/log_reader.h"

#include "base/scope.h"

enum { PIECE_BYTES = 64 << 10, MAX_RECORD_BYTES = 2 * PATH_MAX + 256, MAX_BYTES = LOG_MAX_BYTES + (64 << 20) };

struct log_reader log_reader_open(const struct step *step)
{
    struct log_reader reader = { .fd = step_open_log(step) };
    reader.cause = reader.fd < 0 && errno != ENOENT ? errno : 0;
    return reader;
}

static void refill(struct log_reader *reader)
{
    if (reader->used)
        buffer_drop_front(&reader->bytes, reader->used);
    reader->used = 0;
    while (reader->fd >= 0 && reader->bytes.size < MAX_RECORD_BYTES) {
        char *room = buffer_reserve(&reader->bytes, PIECE_BYTES);
        ssize_t got = room ? read(reader->fd, room, PIECE_BYTES) : -1;
        if (got > 0) {
            buffer_commit(&reader->bytes, (size_t)got);
        } else if (got == 0 || errno != EINTR) {
            reader->cause = got < 0 ? errno : 0;
            close_fd(&reader->fd);
        }
    }
}

bool log_reader_next(struct log_reader *reader, struct log_record *record)
{
    if (reader->fd >= 0 && reader->bytes.size - reader->used < MAX_RECORD_BYTES)
        refill(reader);
    size_t left = reader->bytes.size - reader->used;
    if (reader->cause || !left)
        return false;
    struct cursor bytes = cursor_over(reader->bytes.data + reader->used, left);
    if (!log_get(&bytes, record) || reader->whole_bytes > MAX_BYTES) {
        bool is_cut_short = bytes.failed && reader->fd < 0; /* by a kill, before the change was made */
        reader->cause = is_cut_short ? 0 : EBADMSG;
        return false;
    }
    reader->used += left - bytes.left;
    reader->whole_bytes += left - bytes.left;
    return true;
}

void log_reader_close(struct log_reader *reader)
{
    close_fd(&reader->fd);
    buffer_free(&reader->bytes);
}
