#include "workspace/step/held.h"

#include "base/scope.h"
#include "os/file.h"
#include "workspace/step/saved.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define DRAFT "held.draft"

enum { MAX_STORED_BYTES = 3 * GUARD_MAX_FILE_BYTES };

struct held_name {
    char text[sizeof(HELD_FOLDER "/") + DECIMAL_SIZE];
};

static struct held_name name_of(uint32_t number)
{
    struct held_name name;
    text_print(name.text, sizeof(name.text), HELD_FOLDER "/%u", number);
    return name;
}

bool held_path_is_clean(const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return false;
    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
            return false;
        path += length;
        if (!path[0])
            return true;
    }
}

int held_read_host(int root, const char *path, struct guard_contents *contents)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct file_state state;
    char text[PATH_MAX];
    if (locate(root, path, LOCATE_BENEATH, &at) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    if (file_state_at(at.dir, at.name, &state) < 0)
        return -1;
    contents->mode = state.mode;
    if (S_ISLNK(state.mode)) {
        if (read_link(at.dir, at.name, text) < 0)
            return -1;
        buffer_add_text(&contents->bytes, text);
    }
    if (!S_ISREG(state.mode))
        return contents->bytes.failed ? -1 : 0;
    AUTO_CLOSE int fd = saved_open_unreadable(at.dir, at.name);
    return fd < 0 ? -1 : read_all(fd, GUARD_MAX_FILE_BYTES, &contents->bytes);
}

static void put_contents(struct buffer *out, const struct guard_contents *contents)
{
    buffer_put_u32(out, contents->mode);
    buffer_put_u32(out, (uint32_t)contents->bytes.size);
    if (contents->bytes.size)
        buffer_add(out, contents->bytes.data, contents->bytes.size);
}

static bool get_contents(struct cursor *bytes, struct guard_contents *contents)
{
    contents->mode = cursor_u32(bytes);
    size_t size = cursor_u32(bytes);
    const void *data = cursor_bytes(bytes, size);
    if (!bytes->failed)
        buffer_add(&contents->bytes, size ? data : "", size);
    return !bytes->failed && !contents->bytes.failed;
}

int held_write(const struct step *step, const struct held_file *file)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_put_u8(&text, file->root);
    buffer_put_u8(&text, file->kind);
    buffer_put_string(&text, file->path);
    buffer_put_string(&text, file->reason);
    buffer_put_u64(&text, (uint64_t)file->time_ms);
    put_contents(&text, &file->wanted);
    put_contents(&text, &file->base);
    errno = ENOMEM;
    AUTO_CLOSE int fd = text.failed ? -1 : openat(step->dir, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0 && write_all(fd, text.data, text.size) == 0 &&
        (mkdirat(step->dir, HELD_FOLDER, 0700) == 0 || errno == EEXIST) &&
        renameat(step->dir, DRAFT, step->dir, name_of(file->number).text) == 0)
        return 0;
    int cause = errno;
    unlinkat(step->dir, DRAFT, 0);
    errno = cause;
    return -1;
}

int held_read(const struct step *step, uint32_t number, struct held_file *file)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(step->dir, name_of(number).text, MAX_STORED_BYTES, &text) < 0)
        return -1;
    struct cursor bytes = cursor_over(text.data, text.size);
    file->number = number;
    file->root = cursor_u8(&bytes);
    file->kind = cursor_u8(&bytes);
    file->path = strdup(cursor_string(&bytes));
    file->reason = strdup(cursor_string(&bytes));
    file->time_ms = (int64_t)cursor_u64(&bytes);
    bool is_sound = get_contents(&bytes, &file->wanted) && get_contents(&bytes, &file->base) && file->path &&
                    file->reason && held_path_is_clean(file->path) && file->root < step->root_count &&
                    step->roots[file->root].path && (S_ISREG(file->wanted.mode) || S_ISLNK(file->wanted.mode));
    errno = EBADMSG;
    return is_sound ? 0 : -1;
}

/* The folder goes with its last file, so that one look tells whether a step holds any. */
void held_remove(const struct step *step, uint32_t number)
{
    unlinkat(step->dir, name_of(number).text, 0);
    unlinkat(step->dir, HELD_FOLDER, AT_REMOVEDIR);
}

void held_file_free(struct held_file *file)
{
    free(file->path);
    free(file->reason);
    buffer_free(&file->wanted.bytes);
    buffer_free(&file->base.bytes);
    *file = (struct held_file){ 0 };
}

size_t held_count(const struct step *step)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(step->dir, HELD_FOLDER);
    size_t count = 0;
    while (listing && listing_next(listing))
        count++;
    return count;
}

static int compare_files(const void *first, const void *second)
{
    const struct held_file *a = first;
    const struct held_file *b = second;
    return a->root != b->root ? a->root - b->root : strcmp(a->path, b->path);
}

int held_load(const struct step *step, struct held_files *files, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(step->dir, HELD_FOLDER);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno(error, "read the held files of step %s", step->id);
    for (const struct dirent *entry; files->count < HELD_MAX_FILES && (entry = listing_next(listing));) {
        struct held_file *file = array_append(&files->items, &files->count, sizeof(*file));
        if (!file)
            return fail_memory(error);
        if (held_read(step, (uint32_t)strtoul(entry->d_name, NULL, 10), file) == 0)
            continue;
        if (errno != ENOENT) /* a live step may drop one at any time */
            return fail_errno(error, "read the held files of step %s", step->id);
        files->count--;
    }
    if (files->count)
        qsort(files->items, files->count, sizeof(*files->items), compare_files);
    return 0;
}

void held_free(struct held_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        held_file_free(&files->items[i]);
    free(files->items);
    *files = (struct held_files){ 0 };
}
