#include "workspace/undo/indexes.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "workspace/stage/git_index.h"
#include "workspace/undo/log_reader.h"

#include <fcntl.h>
#include <string.h>

#define INDEXES_FILE "indexes"

enum { MAX_INDEXES = 256, MAX_BYTES = MAX_INDEXES * (PATH_MAX + 2 * SHA256_BYTES) };

struct index_files {
    struct changes list; /* `staged` is the state that the step left */
    struct change *awaiting;
};

/* Git always renames its index into place. An undo may also make one in a folder that it brings back, and then that
 * is what the earlier step has noted. */
static void take_record(struct index_files *files, const struct log_record *record)
{
    struct changes *list = &files->list;
    if (files->awaiting && record->kind == LOG_OUTCOME && !record->failed)
        files->awaiting->staged = record->state;
    files->awaiting = NULL;
    if (record->kind != LOG_RENAME || !text_equal(path_name(record->to), "index"))
        return;
    for (size_t i = 0; list->items && i < list->count && !files->awaiting; i++)
        if (list->items[i].root == record->root && text_equal(list->items[i].path, record->to))
            files->awaiting = &list->items[i];
    if (!files->awaiting && list->count < MAX_INDEXES &&
        changes_add(list, &(struct change){ .path = (char *)record->to, .root = record->root }, NULL) == 0)
        files->awaiting = &list->items[list->count - 1];
}

static void put_digest(struct step *step, const struct change *index, struct buffer *out)
{
    uint8_t digest[SHA256_BYTES];
    struct stat status;
    AUTO_CLOSE int fd = step_find_root(step, index->root, NULL) < 0 ? -1 : change_open_host(step->roots, index);
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != index->staged.inode ||
        file_time_compare(status.st_mtim, index->staged.modified) != 0 || !git_index_digest_of(fd, digest))
        return;
    buffer_put_u8(out, index->root);
    buffer_put_string(out, index->path);
    buffer_add(out, digest, SHA256_BYTES);
}

void indexes_note(struct step *step)
{
    struct index_files files = { 0 };
    AUTO(buffer_free) struct buffer out = { 0 };
    AUTO_LOG_READER reader = log_reader_open(step);
    for (struct log_record record; log_reader_next(&reader, &record);)
        take_record(&files, &record);
    for (size_t i = 0; i < files.list.count; i++)
        put_digest(step, &files.list.items[i], &out);
    changes_free(&files.list);
    AUTO_CLOSE int fd =
        out.size && !out.failed ? openat(step->dir, INDEXES_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd >= 0)
        write_all(fd, out.data, out.size); /* without it, a refresh is a conflict */
}

bool indexes_find(const struct step *step, uint8_t root, const char *path, uint8_t digest[SHA256_BYTES])
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (file_read(step->dir, INDEXES_FILE, MAX_BYTES, &stored) < 0)
        return false;
    for (struct cursor bytes = cursor_over(stored.data, stored.size); bytes.left && !bytes.failed;) {
        bool is_root = cursor_u8(&bytes) == root;
        bool is_path = text_equal(cursor_string(&bytes), path);
        const void *noted = cursor_bytes(&bytes, SHA256_BYTES);
        if (is_root && is_path && noted)
            return memcpy(digest, noted, SHA256_BYTES);
    }
    return false;
}
