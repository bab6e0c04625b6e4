#include "store/cache_omissions.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "store/cache_credentials.h"
#include "store/receipt/digest.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define SCANS_FOLDER "cache-scans"
#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

/* Raise the version with any change to what is searched or sought, or old files stay unread. */
enum { FORMAT_VERSION = 2, FILE_MAX_BYTES = 64 << 20, MAX_DEPTH = 32 };

/* A tool touches its stamp a little before it writes the file, so a scan in between must not be the last. */
#define SETTLING_NS (2 * NANOSECONDS_PER_SECOND)

struct scan {
    uint64_t inode;         /* of the cache, since another may be moved into its place */
    uint64_t began_ns;      /* files that have not changed since then need not be read again */
    struct strings found;   /* the files with a credential */
    struct strings watched; /* for a tool with no stamp: while these do not change, neither does `found` */
};

static void scan_free(struct scan *scan)
{
    strings_free(&scan->found);
    strings_free(&scan->watched);
}

struct search {
    const struct cache_kind *kind;
    const struct scan *earlier; /* NULL to take every match, unread */
    struct strings *found;
    struct strings *watched; /* or NULL */
    size_t depth;
    char path[PATH_MAX];
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static bool is_to_omit(const struct search *search, int dir, const char *name)
{
    struct stat status;
    if (!search->earlier)
        return true;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        nanoseconds(status.st_ctim) < search->earlier->began_ns)
        return strings_contain(&search->earlier->found, search->path);
    return cache_file_holds_credential(dir, name, search->kind->url_tail_bytes);
}

/* Whether `name` is one of the choices that `pattern` begins with. */
static bool matches_first(const char *pattern, const char *name)
{
    for (size_t length;; pattern += length + 1) {
        char choice[NAME_MAX + 1];
        length = strcspn(pattern, "|/");
        *(char *)mempcpy(choice, pattern, length) = '\0';
        if (fnmatch(choice, name, 0) == 0)
            return true;
        if (pattern[length] != '|')
            return false;
    }
}

static void watch(const struct search *search, const char *path)
{
    const char *unchanging = search->kind->url_unchanging;
    if (search->watched && (!unchanging || fnmatch(unchanging, path, 0) != 0))
        strings_add(search->watched, path);
}

static void check_file(struct search *search, int dir, const char *name)
{
    if (!search->kind->url_files_are_renamed)
        watch(search, search->path);
    if (is_to_omit(search, dir, name))
        strings_add(search->found, search->path);
}

/* Looks for what matches `pattern` in the folder `name`, whose path from the cache has `length` bytes. One that cannot
 * be searched, as after a use of sudo, is left out whole.
 * NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH */
static int search_folder(struct search *search, int dir, const char *name, size_t length, const char *pattern)
{
    const char *at_any_depth = text_after(pattern, "**/");
    const char *slash = strchr(pattern, '/');
    const char *rest = at_any_depth ? pattern : slash ? slash + 1 : NULL;
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, name);
    if (!listing && (errno != EACCES || !length))
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    watch(search, length ? search->path : ".");
    if (!listing || search->depth == MAX_DEPTH || length + NAME_MAX + 2 > PATH_MAX / 2) {
        strings_add(search->found, search->path);
        return 0;
    }
    search->depth++;
    for (struct dirent *entry; errno = 0, (entry = listing_next(listing));) {
        bool is_match = matches_first(at_any_depth ? at_any_depth : pattern, entry->d_name);
        bool is_wanted = is_match && (at_any_depth || !rest);
        if (!is_wanted && (!(is_match || at_any_depth) || entry->d_type == DT_REG))
            continue;
        char *end = stpcpy(stpcpy(search->path + length, length ? "/" : ""), entry->d_name);
        if (is_wanted)
            check_file(search, dirfd(listing), entry->d_name);
        else if (search_folder(search, dirfd(listing), entry->d_name, (size_t)(end - search->path), rest) < 0)
            return -1;
    }
    search->depth--;
    return errno ? -1 : 0;
}

static bool name_scan(const struct cache_kind *kind, const char *folder, char out[PATH_MAX])
{
    char digest[DIGEST_TEXT_SIZE];
    digest_text_of(folder, strlen(folder), digest);
    return text_print(out, PATH_MAX, SCANS_FOLDER "/%s-%.32s", kind->tool, digest);
}

/* One that is missing or damaged, or of another version or folder, reads as never made. */
static void load(int state, const char *name, struct scan *scan)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (state < 0 || file_read(state, name, FILE_MAX_BYTES, &bytes) < 0)
        return;
    struct cursor body = cursor_over(bytes.data, bytes.size);
    bool fits = cursor_u8(&body) == FORMAT_VERSION && cursor_u64(&body) == scan->inode;
    uint64_t began_ns = cursor_u64(&body);
    cursor_strings(&body, &scan->found);
    cursor_strings(&body, &scan->watched);
    if (fits && !body.failed && !scan->found.failed && !scan->watched.failed &&
        began_ns <= nanoseconds(clock_file_time()))
        scan->began_ns = began_ns;
}

/* A failure only costs the next launch time. */
static void save(int state, const char *name, const struct scan *scan)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    buffer_put_u8(&bytes, FORMAT_VERSION);
    buffer_put_u64(&bytes, scan->inode);
    buffer_put_u64(&bytes, scan->began_ns);
    buffer_put_strings(&bytes, &scan->found);
    buffer_put_strings(&bytes, &scan->watched);
    if (state >= 0 && !bytes.failed && !scan->found.failed && !scan->watched.failed &&
        (mkdirat(state, SCANS_FOLDER, 0700) == 0 || errno == EEXIST))
        file_replace(state, name, bytes.data, bytes.size, 0600);
}

static bool is_current(const struct cache_kind *kind, int cache, const struct scan *scan)
{
    struct stat status;
    if (kind->url_stamp)
        return (fstatat(cache, kind->url_stamp, &status, 0) == 0 || fstat(cache, &status) == 0) &&
               nanoseconds(status.st_ctim) + SETTLING_NS < scan->began_ns;
    for (size_t i = 0; i < scan->watched.count; i++)
        if (fstatat(cache, scan->watched.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            nanoseconds(status.st_ctim) >= scan->began_ns)
            return false;
    return scan->began_ns != 0;
}

static int find_url_files(const struct cache_kind *kind, const char *folder, int cache, struct strings *found)
{
    char name[PATH_MAX];
    struct stat top;
    if (fstat(cache, &top) < 0 || !name_scan(kind, folder, name))
        return -1;
    AUTO(scan_free) struct scan earlier = { .inode = top.st_ino };
    AUTO(scan_free) struct scan scan = { .inode = top.st_ino, .began_ns = nanoseconds(clock_file_time()) };
    AUTO_CLOSE int state = state_folder_open(NULL);
    load(state, name, &earlier);
    if (is_current(kind, cache, &earlier)) {
        strings_add_all(found, &earlier.found);
        return 0;
    }
    struct search search = { kind, &earlier, &scan.found, kind->url_stamp ? NULL : &scan.watched, .depth = 0 };
    for (size_t i = 0; i < CACHE_MAX_PATTERNS && kind->url_files[i]; i++)
        if (search_folder(&search, cache, ".", 0, kind->url_files[i]) < 0)
            return -1;
    save(state, name, &scan);
    strings_add_all(found, &scan.found);
    found->failed |= scan.found.failed;
    return 0;
}

static void cut_to_levels(char *path, size_t levels)
{
    for (char *slash = path; levels && (slash = strchr(slash + 1, '/'));)
        if (--levels == 0)
            *slash = '\0';
}

int cache_omissions_find(const struct cache_kind *kind, const char *folder, struct strings *paths, cordon_error *error)
{
    if (kind->url_files[0] || kind->url_folders) {
        size_t first = paths->count;
        AUTO_CLOSE int cache = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (cache < 0 || (kind->url_files[0] && find_url_files(kind, folder, cache, paths) < 0) ||
            (kind->url_folders &&
             search_folder(&(struct search){ kind, .found = paths }, cache, ".", 0, kind->url_folders) < 0))
            return fail_errno(error, "look for credentials in '%s'", folder);
        for (size_t i = first; i < paths->count; i++)
            cut_to_levels(paths->items[i], kind->url_package_levels);
    }
    for (size_t i = 0; i < CACHE_MAX_PATTERNS && kind->omitted[i]; i++)
        strings_add(paths, kind->omitted[i]);
    return paths->failed ? fail_memory(error) : 0;
}
