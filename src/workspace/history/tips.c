/* The file: u8 whether it is settled, u8 whether the user has a tip in it, u64 the inode of the folder that holds the
 * git folder; then for each tip u8 its owner, u8 the size of its id, and 32 bytes. Zeros, as a crash may leave them,
 * mean unsettled and the sandbox's. */
#include "workspace/history/tips.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/wait.h"
#include "workspace/history/history_folder.h"
#include "workspace/history/refs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { HEADER_BYTES = 10, ENTRY_BYTES = 2 + OBJECT_ID_SHA256_BYTES, MAX_TIPS = 2 * REFS_MAX_TIPS };
enum { MAX_FILES = 1024, MAX_TOTAL_BYTES = 64 << 20, LOCK_TIMEOUT_MS = 5000, LOCK_RETRY_US = 500 };

struct tip_file {
    int folder, files, fd;
    bool is_locked; /* `files` is, so that nobody else is updating any of them */
    struct object_id key;
    char name[OBJECT_ID_TEXT_SIZE];
    bool is_settled, has_user_tips;
    uint64_t parent;
    struct id_set tips;
    size_t stored_count; /* of the tips, which need not be written again */
};

bool tips_key(int git_folder, struct object_id *key)
{
    struct file_birth birth;
    char text[96];
    if (filesystem_birth(git_folder, "", &birth) < 0)
        return false;
    /* A device's number may change at a restart, and an overlay's folder is born anew at its first change. */
    if (filesystem_kind(git_folder) == FILESYSTEM_OVERLAY)
        birth.time = (struct timespec){ 0 };
    text_print(text, sizeof(text), "%ju %jd %ld", (uintmax_t)birth.inode, (intmax_t)birth.time.tv_sec,
               birth.time.tv_nsec);
    *key = object_id_compute(OBJECT_ID_SHA256_BYTES, "folder", text, strlen(text));
    return true;
}

static bool lock_within_timeout(int fd, int how)
{
    for (uint64_t deadline_ms = clock_now_ms() + LOCK_TIMEOUT_MS; flock(fd, how | LOCK_NB) < 0; wait_us(LOCK_RETRY_US))
        if (errno != EWOULDBLOCK || clock_now_ms() >= deadline_ms)
            return false;
    return true;
}

static bool is_in_use(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) < 0 || flock(fd, LOCK_UN) < 0;
}

static void close_file(struct tip_file *file)
{
    /* A child that the host program has forked meanwhile would keep the lock. */
    if (file->is_locked)
        flock(file->files, LOCK_UN);
    close_fd(&file->fd);
    close_fd(&file->files);
    id_set_free(&file->tips);
}

#define AUTO_TIP_FILE(name) AUTO(close_file) struct tip_file name = { .files = -1, .fd = -1 }

static bool open_file(struct tip_file *file, int folder, int git_folder)
{
    file->folder = folder;
    if (!tips_key(git_folder, &file->key) || (file->files = open_folder(folder, HISTORY_TIPS_FOLDER)) < 0)
        return false;
    file->is_locked = lock_within_timeout(file->files, LOCK_EX);
    text_hex(file->key.bytes, file->key.size, file->name);
    file->fd = openat(file->files, file->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file->fd < 0 && errno == ENOENT) {
        file->is_settled = !history_folder_distrusts(folder, &file->key);
        file->fd = openat(file->files, file->name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    }
    return file->fd >= 0;
}

static bool load(struct tip_file *file)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (read_all(file->fd, HEADER_BYTES + (size_t)MAX_TIPS * ENTRY_BYTES, &bytes) < 0)
        return false;
    if (bytes.size < HEADER_BYTES)
        return true;
    struct cursor rest = cursor_over(bytes.data, bytes.size);
    file->is_settled = cursor_u8(&rest);
    file->has_user_tips = cursor_u8(&rest);
    file->parent = cursor_u64(&rest);
    while (rest.left >= ENTRY_BYTES) {
        struct cursor stored = cursor_slice(&rest, ENTRY_BYTES);
        struct object_id id;
        uint8_t owner = cursor_u8(&stored);
        if (!object_id_take(&stored, cursor_u8(&stored), &id) || id_set_find(&file->tips, &id))
            break;
        struct id_entry *tip = id_set_add(&file->tips, &id);
        if (!tip)
            return false;
        tip->value = owner == TIP_OF_USER ? TIP_OF_USER : TIP_OF_SANDBOX;
    }
    file->stored_count = file->tips.count;
    file->is_settled &= file->stored_count * ENTRY_BYTES == bytes.size - HEADER_BYTES;
    return true;
}

static bool write_at(int fd, size_t offset, const struct buffer *bytes)
{
    return !bytes->failed && pwrite(fd, bytes->data, bytes->size, (off_t)offset) == (ssize_t)bytes->size;
}

static bool store_tips(const struct tip_file *file)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    for (size_t i = file->stored_count; i < file->tips.count; i++) {
        const struct id_entry *tip = &file->tips.entries[i];
        buffer_put_u8(&bytes, (uint8_t)tip->value);
        buffer_put_u8(&bytes, tip->id.size);
        buffer_add(&bytes, tip->id.bytes, sizeof(tip->id.bytes));
    }
    return (!bytes.size && !bytes.failed) ||
           (write_at(file->fd, HEADER_BYTES + file->stored_count * ENTRY_BYTES, &bytes) &&
            ftruncate(file->fd, (off_t)(HEADER_BYTES + file->tips.count * ENTRY_BYTES)) == 0);
}

static bool store_header(const struct tip_file *file)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    buffer_put_u8(&bytes, file->is_settled);
    buffer_put_u8(&bytes, file->has_user_tips);
    buffer_put_u64(&bytes, file->parent);
    return write_at(file->fd, 0, &bytes);
}

/* False if one did not fit. */
static bool add_new_tips(struct tip_file *file, const struct id_set *present)
{
    for (size_t i = 0; i < present->count; i++) {
        if (id_set_find(&file->tips, &present->entries[i].id))
            continue;
        struct id_entry *tip = file->tips.count < MAX_TIPS ? id_set_add(&file->tips, &present->entries[i].id) : NULL;
        if (!tip)
            return false;
        tip->value = file->is_settled ? TIP_OF_USER : TIP_OF_SANDBOX;
        file->has_user_tips |= file->is_settled;
    }
    return true;
}

/* A repository that a sandbox has put in another folder says nothing of what the user had there. */
static void disown_tips(struct tip_file *file)
{
    for (size_t i = 0; i < file->tips.count; i++)
        file->tips.entries[i].value = TIP_OF_SANDBOX;
    file->has_user_tips = false;
    file->stored_count = 0;
}

struct old_file {
    struct object_id key;
    bool has_user_tips;
    time_t changed;
    size_t size_bytes;
};

static int compare_worth(const void *left, const void *right)
{
    const struct old_file *a = left;
    const struct old_file *b = right;
    if (a->has_user_tips != b->has_user_tips)
        return a->has_user_tips ? -1 : 1;
    return (a->changed < b->changed) - (a->changed > b->changed);
}

static bool describe(int files, const char *name, struct old_file *old)
{
    struct stat status;
    uint8_t header[2] = { 0 };
    AUTO_CLOSE int fd = open_regular(files, name);
    if (fd < 0 || !object_id_parse(name, &old->key) || fstat(fd, &status) < 0 || is_in_use(fd) ||
        read(fd, header, sizeof(header)) < 0)
        return false;
    old->has_user_tips = header[1];
    old->changed = status.st_mtime;
    old->size_bytes = (size_t)status.st_size;
    return true;
}

static bool is_over_limits(DIR *listing)
{
    size_t count = 0;
    size_t total_bytes = 0;
    struct stat status;
    for (const struct dirent *entry; (entry = listing_next(listing)); count++)
        total_bytes += fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 ? (size_t)status.st_size : 0;
    rewinddir(listing);
    return count > MAX_FILES || total_bytes > MAX_TOTAL_BYTES;
}

/* Test suites make repositories by the thousand, which must not push out the user's own. */
static void remove_surplus(const struct tip_file *file)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(file->files, ".");
    AUTO_FREE struct old_file *olds = NULL;
    size_t count = 0;
    if (!listing || !is_over_limits(listing))
        return;
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        struct old_file old;
        struct old_file *added =
            describe(file->files, entry->d_name, &old) ? array_append(&olds, &count, sizeof(old)) : NULL;
        if (added)
            *added = old;
    }
    if (count)
        qsort(olds, count, sizeof(*olds), compare_worth);
    size_t total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        char name[OBJECT_ID_TEXT_SIZE];
        text_hex(olds[i].key.bytes, olds[i].key.size, name);
        total_bytes += olds[i].size_bytes;
        if ((i >= MAX_FILES / 4 * 3 || total_bytes > MAX_TOTAL_BYTES / 4 * 3) &&
            history_folder_distrust(file->folder, &olds[i].key))
            unlinkat(file->files, name, 0);
    }
}

/* Most folders that have a HEAD or refs are no repositories, such as the logs of one. */
static void remove_if_useless(const struct tip_file *file, bool is_gone)
{
    if (is_gone || (!file->tips.count && (file->is_settled || history_folder_distrust(file->folder, &file->key))))
        unlinkat(file->files, file->name, 0);
}

/* The tips are stored before the header, so that a kill never leaves a settled file that lacks one. */
static bool update(struct tip_file *file, int git_folder, bool is_about_to_change)
{
    AUTO(refs_free) struct refs refs = { 0 };
    struct stat own;
    struct stat parent;
    if (!file->is_locked || !load(file) || fstat(git_folder, &own) < 0 || fstatat(git_folder, "..", &parent, 0) < 0)
        return false;
    bool is_new = !file->tips.count;
    bool is_idle = !is_about_to_change && !is_in_use(file->fd);
    bool has_moved = !file->is_settled && !is_new && file->parent != parent.st_ino;
    refs_read(git_folder, is_idle && !file->is_settled, &refs);
    bool has_all = add_new_tips(file, &refs.tips);
    if (has_moved)
        disown_tips(file);
    /* While the sandbox runs, it may yet move the folder back. */
    if (has_moved && !is_idle)
        return true;
    if (!store_tips(file))
        return false;
    file->parent = parent.st_ino;
    file->is_settled = is_idle && (file->is_settled || (has_all && !refs.is_incomplete));
    if (!store_header(file))
        return false;
    if (is_idle)
        remove_if_useless(file, own.st_nlink == 0);
    if (is_new && file->tips.count)
        remove_surplus(file);
    return true;
}

/* An empty file is unsettled too, and needs no room on a full disk. */
static bool mark_unsettled(const struct tip_file *file)
{
    return pwrite(file->fd, "", 1, 0) == 1 || ftruncate(file->fd, 0) == 0;
}

void tips_update(int folder, int git_folder, struct id_set *tips)
{
    AUTO_TIP_FILE(file);
    if (open_file(&file, folder, git_folder) && update(&file, git_folder, false)) {
        *tips = file.tips;
        file.tips = (struct id_set){ 0 };
    }
}

int tips_begin_changes(int folder, int git_folder, bool is_late)
{
    AUTO_TIP_FILE(file);
    if (!open_file(&file, folder, git_folder))
        return -1;
    lock_within_timeout(file.fd, LOCK_SH);
    bool is_marked = (!is_late && update(&file, git_folder, true)) || mark_unsettled(&file);
    return is_marked ? take_fd(&file.fd) : -1;
}

void tips_end_changes(int folder, int git_folder, int lock)
{
    AUTO(id_set_free) struct id_set tips = { 0 };
    flock(lock, LOCK_UN);
    close(lock);
    tips_update(folder, git_folder, &tips);
}
