#include "guest/unsaved_scan.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/mount_table.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

struct watched {
    enum unsaved_kind kind;
    char *path;
    struct stat at_start; /* of a file that Cordon made, or a granted one */
};

/* The guest has one thread. */
static struct watched *watched;
static size_t watched_count;

enum decision { SKIP, DESCEND, KEEP };

struct names {
    uint32_t count;
    struct strings first;
};

struct sending {
    const struct watched *top;
    uint64_t room_bytes;
    struct names left_out;
};

static bool watch(enum unsaved_kind kind, const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    struct watched *item = copy ? array_append(&watched, &watched_count, sizeof(*item)) : NULL;
    if (!item)
        return false;
    *item = (struct watched){ .kind = kind, .path = take_pointer(&copy) };
    if (kind == UNSAVED_INITIAL_FILE || kind == UNSAVED_GRANTED_FILE)
        (void)lstat(path, &item->at_start);
    return true;
}

int unsaved_scan_watch(struct cursor *body, cordon_error *error)
{
    while (body->left && !body->failed) {
        enum unsaved_kind kind = cursor_u8(body);
        if (!watch(kind, cursor_string(body)))
            return fail_memory(error);
    }
    return 0;
}

static bool is_unknown_mount(const char *path)
{
    bool within_any = false;
    for (const struct watched *item = watched; item < watched + watched_count; item++) {
        if (path_within(item->path, path))
            return false;
        within_any |= path_within(path, item->path);
    }
    return within_any;
}

/* The keeper knows neither of a Compose file's mounts nor of one whose parent a command has renamed. */
static void ignore_unknown_mounts(void)
{
    AUTO(mount_table_free) struct mount_table table = { 0 };
    (void)mount_table_read(&table, NULL);
    for (size_t i = 0; i < table.count; i++)
        if (is_unknown_mount(table.mounts[i].point))
            watch(UNSAVED_IGNORED, table.mounts[i].point);
}

static bool is_same_file(const struct watched *item, const struct stat *now)
{
    return now->st_dev == item->at_start.st_dev && now->st_ino == item->at_start.st_ino;
}

static bool was_written(const struct watched *item, const struct stat *now)
{
    const struct stat *then = &item->at_start;
    return now->st_size != then->st_size || now->st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now->st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

/* A mount holds on to a file that the host has replaced, and writes to it then reach nobody. */
static bool is_orphaned(const struct watched *grant)
{
    struct stat now;
    return lstat(grant->path, &now) == 0 && is_same_file(grant, &now) && now.st_nlink == 0 && was_written(grant, &now);
}

static bool is_tool_data(const char *in_home, bool is_folder)
{
    static const char *const histories[] = { ".*history", ".*hst", ".viminfo", ".wget-hsts", ".zcompdump*", ".rnd" };
    for (size_t i = 0; i < COUNT_OF(histories); i++)
        if (fnmatch(histories[i], in_home, 0) == 0)
            return true;
    return in_home[0] == '.' && (is_folder || strchr(in_home, '/'));
}

static bool are_siblings(const char *a, const char *b)
{
    ptrdiff_t length = path_name(a) - a;
    return path_name(b) - b == length && memcmp(a, b, (size_t)length) == 0;
}

/* Whether it counts even within a tool's folder. Beside a granted file lies the save that could not be renamed. */
static bool is_beside(const struct watched *item, const char *path, bool is_folder)
{
    if (item->kind == UNSAVED_GRANTED_FILE)
        return !is_folder && are_siblings(path, item->path);
    return item->kind == UNSAVED_BESIDE_WORKSPACE && path_within(path, item->path);
}

static enum decision judge(const struct watched *top, const char *path, const struct stat *status)
{
    const char *relative = path_relative(path, top->path);
    bool is_folder = S_ISDIR(status->st_mode);
    bool counts = top->kind != UNSAVED_HOME || !is_tool_data(relative, is_folder);
    bool holds_any = false;
    bool holds_what_counts = false;
    if (file_kind_of(status->st_mode) == FILE_OTHER)
        return SKIP;
    for (const struct watched *item = watched; item < watched + watched_count; item++) {
        if (strcmp(item->path, path) == 0 &&
            (item->kind == UNSAVED_IGNORED ||
             (is_same_file(item, status) && (item->kind == UNSAVED_GRANTED_FILE || !was_written(item, status)))))
            return SKIP;
        counts |= strchr(relative, '/') && is_beside(item, path, is_folder);
        if (is_folder && path_within(item->path, path)) {
            holds_any = true;
            holds_what_counts |= item->kind == UNSAVED_GRANTED_FILE || item->kind == UNSAVED_BESIDE_WORKSPACE;
        }
    }
    if (counts)
        return holds_any ? DESCEND : KEEP;
    return holds_what_counts ? DESCEND : SKIP;
}

static void names_add(struct names *names, const char *name)
{
    if (names->count++ < UNSAVED_MAX_NAMES)
        strings_add(&names->first, name);
}

static void names_free(struct names *names)
{
    strings_free(&names->first);
}

/* A command may have closed its own files to itself. */
static bool make_readable(const char *path, const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_ISREG(status->st_mode) ? S_IRUSR : 0;
    return (status->st_mode & needed) == needed || chmod(path, (status->st_mode & ACCESSPERMS) | needed) == 0;
}

/* Names the topmost unsaved files and folders, up to `most`. It goes no deeper than the watched paths do. */
static void find_in(const struct watched *top, const char *folder, uint32_t most, struct names *found)
{
    struct stat status;
    AUTO_CLOSEDIR DIR *listing =
        lstat(folder, &status) == 0 && make_readable(folder, &status) ? listing_open(AT_FDCWD, folder) : NULL;
    for (struct dirent *child; listing && found->count < most && (child = listing_next(listing));) {
        char path[PATH_MAX];
        bool present = path_join(path, folder, child->d_name) && lstat(path, &status) == 0;
        enum decision decision = present ? judge(top, path, &status) : SKIP;
        if (decision == DESCEND)
            find_in(top, path, most, found);
        else if (decision == KEEP)
            names_add(found, path_relative(path, top->path));
    }
}

static void find(const struct watched *top, uint32_t most, struct names *found)
{
    if (top->kind == UNSAVED_HOME || top->kind == UNSAVED_WORKSPACE)
        find_in(top, top->path, most, found);
    else if (top->kind == UNSAVED_GRANTED_FILE && is_orphaned(top))
        names_add(found, path_name(top->path));
}

void unsaved_scan_report(struct channel *channel)
{
    AUTO(names_free) struct names found = { 0 };
    for (size_t i = 0; i < watched_count && !found.count; i++)
        find(&watched[i], 1, &found);
    if (found.count)
        channel_post(channel, GUEST_UNSAVED_FOUND, 0, NULL);
}

static bool is_worth_sending(const struct watched *top, const char *path, const struct stat *status)
{
    AUTO(names_free) struct names found = { 0 };
    enum decision decision = judge(top, path, status);
    if (decision == DESCEND)
        find_in(top, path, 1, &found);
    return decision == KEEP || found.count;
}

static bool is_too_deep(const char *relative)
{
    size_t depth = 1;
    for (; (relative = strchr(relative, '/')); relative++)
        depth++;
    return depth >= TREE_MAX_DEPTH;
}

/* One file that cannot go must not end the copy of the others. */
static bool is_wanted(void *owner, const char *relative)
{
    struct sending *sending = owner;
    char path[PATH_MAX];
    struct stat status;
    bool reachable = path_join(path, sending->top->path, relative) && lstat(path, &status) == 0;
    if (reachable && !is_worth_sending(sending->top, path, &status))
        return false;
    uint64_t room_bytes = unsaved_room_for(reachable && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0);
    if (!reachable || room_bytes > sending->room_bytes || is_too_deep(relative) || !make_readable(path, &status)) {
        names_add(&sending->left_out, relative);
        return false;
    }
    sending->room_bytes -= room_bytes;
    return true;
}

static int send_names(struct files_link *link, struct buffer *body, const struct names *names, cordon_error *error)
{
    buffer_put_u32(body, names->count);
    buffer_put_strings(body, &names->first);
    return files_send_body(link, FILES_DATA, body, error);
}

static int send_tree(struct files_link *link, const struct watched *top, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct sending sending = { .top = top, .room_bytes = cursor_u64(&link->message.body) };
    const struct tree_options options = { .wanted = is_wanted, .owner = &sending };
    int status = tree_send(link, AT_FDCWD, top->path, top->path, &options, error);
    if (status == 0)
        status = send_names(link, &body, &sending.left_out, error);
    names_free(&sending.left_out);
    return status;
}

int unsaved_scan_serve(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    (void)request;
    ignore_unknown_mounts();
    for (uint32_t i = 0; i < watched_count; i++) {
        AUTO(names_free) struct names found = { 0 };
        AUTO(buffer_free) struct buffer body = { 0 };
        find(&watched[i], UINT32_MAX, &found);
        if (!found.count)
            continue;
        buffer_put_u32(&body, i);
        int status = send_names(link, &body, &found, error);
        if (status < 0 || (status = files_expect(link, FILES_DATA, error)) < 0 ||
            (status = send_tree(link, &watched[i], error)) < 0)
            return status;
    }
    return files_send(link, FILES_DONE, NULL, 0, error);
}
