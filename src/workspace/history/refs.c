#include "workspace/history/refs.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/file_writers.h"
#include "os/locate.h"
#include "workspace/history/reftable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_BYTES = 64 << 20, MAX_NAMES = 1 << 16, MAX_DEPTH = 32 };

struct reading {
    struct refs *refs;
    struct file_writers *writers; /* or NULL */
    size_t bytes_left, names_left;
};

static void add_tip(void *context, const struct object_id *id)
{
    struct refs *refs = context;
    refs->is_incomplete |= refs->tips.count == REFS_MAX_TIPS || !id_set_add(&refs->tips, id);
}

/* Git would follow it to any file of its folder. */
static void check_target(void *context, struct cursor target)
{
    struct refs *refs = context;
    const char *start = cursor_bytes(&target, strlen("refs/"));
    refs->is_incomplete |= !start || memcmp(start, "refs/", strlen("refs/")) != 0;
}

/* False if there is nothing to parse. */
static bool read_file(struct reading *reading, int dir, const char *name, struct buffer *text)
{
    struct stat status;
    AUTO_CLOSE int fd = open_regular(dir, name);
    if (fd < 0 && errno == ENOENT)
        return false;
    bool can_change = fd < 0 || fstat(fd, &status) < 0 || status.st_nlink > 1 ||
                      (reading->writers && file_writers_or_locks_exist(reading->writers, dir, name));
    bool is_read = fd >= 0 && read_all(fd, reading->bytes_left, text) == 0;
    reading->bytes_left -= text->size < reading->bytes_left ? text->size : reading->bytes_left;
    reading->refs->is_incomplete |= can_change || !is_read;
    return is_read && text->size;
}

/* A loose ref, packed-refs and a reflog all have their ids at the start of a line. */
static void parse_line(struct refs *refs, const char *line)
{
    struct object_id id;
    const char *target = text_after(line, "ref:");
    if (target) {
        target += strspn(target, " \t");
        check_target(refs, cursor_over(target, strcspn(target, "\n")));
    } else if (object_id_parse(line + (*line == '^'), &id)) {
        add_tip(refs, &id);
        const char *rest = line + (*line == '^') + 2 * (size_t)id.size;
        if (*rest == ' ' && object_id_parse(rest + 1, &id))
            add_tip(refs, &id);
    }
}

static void read_lines(struct reading *reading, int dir, const char *name)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (!read_file(reading, dir, name, &text))
        return;
    for (size_t start = 0; start < text.size; start += strcspn(text.data + start, "\n") + 1)
        parse_line(reading->refs, text.data + start);
}

static DIR *open_listing(struct reading *reading, int dir, const char *name)
{
    DIR *listing = listing_open(dir, name);
    reading->refs->is_incomplete |= !listing && errno != ENOENT;
    return listing;
}

static const char *next_name(struct reading *reading, DIR *listing)
{
    errno = 0;
    const struct dirent *entry = listing ? listing_next(listing) : NULL;
    if (entry && reading->names_left) {
        reading->names_left--;
        return entry->d_name;
    }
    reading->refs->is_incomplete |= entry || errno;
    return NULL;
}

static void read_loose(struct reading *reading, int dir, const char *folder, int depth)
{
    AUTO_CLOSEDIR DIR *listing = open_listing(reading, dir, folder);
    for (const char *name; (name = next_name(reading, listing));) {
        struct stat status;
        if (depth < MAX_DEPTH && fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(status.st_mode))
            read_loose(reading, dirfd(listing), name, depth + 1);
        else
            read_lines(reading, dirfd(listing), name);
    }
}

static void read_tables(struct reading *reading, int git_folder)
{
    AUTO_CLOSEDIR DIR *listing = open_listing(reading, git_folder, "reftable");
    AUTO(buffer_free) struct buffer names = { 0 };
    if (!listing || !read_file(reading, dirfd(listing), "tables.list", &names))
        return;
    const struct reftable_visitor visitor = { add_tip, check_target, reading->refs };
    char *rest = NULL;
    for (char *name = strtok_r(names.data, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest)) {
        AUTO(buffer_free) struct buffer table = { 0 };
        if (strchr(name, '/') || !read_file(reading, dirfd(listing), name, &table) ||
            !reftable_parse(cursor_over(table.data, table.size), &visitor)) {
            reading->refs->is_incomplete = true;
            return;
        }
    }
}

static void read_stashes(struct reading *reading, int git_folder)
{
    AUTO_CLOSEDIR DIR *logs = open_listing(reading, git_folder, "logs");
    AUTO_CLOSEDIR DIR *refs = logs ? open_listing(reading, dirfd(logs), "refs") : NULL;
    if (refs)
        read_lines(reading, dirfd(refs), "stash");
}

/* MERGE_HEAD becomes a parent of the user's next commit. */
static void read_folder(struct reading *reading, int git_folder)
{
    read_lines(reading, git_folder, "packed-refs");
    read_tables(reading, git_folder);
    read_stashes(reading, git_folder);
    read_lines(reading, git_folder, "ORIG_HEAD");
    read_lines(reading, git_folder, "MERGE_HEAD");
    read_loose(reading, git_folder, "refs", 0);
    read_lines(reading, git_folder, "HEAD");
}

static bool exists(int dir, const char *name)
{
    struct stat status;
    return fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

void refs_read(int git_folder, bool looks_for_writers, struct refs *refs)
{
    AUTO_FILE_WRITERS writers = { 0 };
    struct reading reading = { refs, looks_for_writers ? &writers : NULL, MAX_BYTES, MAX_NAMES };
    refs->is_repository = exists(git_folder, "HEAD") && exists(git_folder, "objects");
    if (!refs->is_repository) {
        refs->is_incomplete = true;
        return;
    }
    AUTO_CLOSEDIR DIR *work_trees = open_listing(&reading, git_folder, "worktrees");
    for (const char *name; (name = next_name(&reading, work_trees));) {
        AUTO_CLOSEDIR DIR *work_tree = open_listing(&reading, dirfd(work_trees), name);
        if (work_tree)
            read_folder(&reading, dirfd(work_tree));
    }
    read_folder(&reading, git_folder);
}

void refs_free(struct refs *refs)
{
    id_set_free(&refs->tips);
}
