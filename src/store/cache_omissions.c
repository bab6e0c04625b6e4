#include "store/cache_omissions.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "plan/secret_text.h"
#include "store/receipt/digest.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#define SCANS_FOLDER "cache-scans"
#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

enum { FORMAT_VERSION = 1, FILE_MAX_BYTES = 16 << 20 };

/* A tool touches its stamp a little before it writes the file, so a scan in between must not be the last. */
#define SETTLING_NS (2 * NANOSECONDS_PER_SECOND)

struct scan {
    uint64_t inode;       /* of the cache, since another may be moved into its place */
    uint64_t began_ns;    /* files that have not changed since then need not be read again */
    struct strings found; /* the files with a credential */
};

static void scan_free(struct scan *scan)
{
    strings_free(&scan->found);
}

struct search {
    const struct scan *earlier; /* NULL to take every match, unread */
    struct strings *found;
    char path[PATH_MAX];
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* What cannot be read here is taken to hold one. */
static bool holds_credential(int dir, const char *name)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(dir, name, FILE_MAX_BYTES, &text) < 0)
        return errno != ENOENT && errno != EISDIR;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '"')
            text.data[i] = ' ';
    return text.size && (secret_text_has_url_password(text.data) || strstr(text.data, " authorization :"));
}

static bool is_to_omit(const struct search *search, int dir, const char *name)
{
    struct stat status;
    if (!search->earlier)
        return true;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        nanoseconds(status.st_ctim) < search->earlier->began_ns)
        return strings_contain(&search->earlier->found, search->path);
    return holds_credential(dir, name);
}

/* Looks for what matches `pattern` in the folder `name`, whose path from the cache has `length` bytes.
 * NOLINTNEXTLINE(misc-no-recursion): as deep as the pattern */
static int search_folder(struct search *search, int dir, const char *name, size_t length, const char *pattern)
{
    char first[NAME_MAX + 1];
    const char *rest = strchr(pattern, '/');
    text_print(first, sizeof(first), "%.*s", (int)strcspn(pattern, "/"), pattern);
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, name);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
    for (struct dirent *entry; errno = 0, (entry = listing_next(listing));) {
        if (fnmatch(first, entry->d_name, 0) != 0)
            continue;
        if (!text_print(search->path + length, PATH_MAX - length, "%s%s", length ? "/" : "", entry->d_name) ||
            (rest && search_folder(search, dirfd(listing), entry->d_name, strlen(search->path), rest + 1) < 0))
            return -1;
        if (!rest && is_to_omit(search, dirfd(listing), entry->d_name))
            strings_add(search->found, search->path);
    }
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
    if (fits && !body.failed && !scan->found.failed && began_ns <= nanoseconds(clock_file_time()))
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
    if (state >= 0 && !bytes.failed && !scan->found.failed &&
        (mkdirat(state, SCANS_FOLDER, 0700) == 0 || errno == EEXIST))
        file_replace(state, name, bytes.data, bytes.size, 0600);
}

static int find_url_files(const struct cache_kind *kind, const char *folder, int cache, struct strings *found)
{
    char name[PATH_MAX];
    struct stat top;
    struct stat stamp;
    if (fstat(cache, &top) < 0 || !name_scan(kind, folder, name))
        return -1;
    AUTO(scan_free) struct scan earlier = { .inode = top.st_ino };
    AUTO(scan_free) struct scan scan = { .inode = top.st_ino, .began_ns = nanoseconds(clock_file_time()) };
    AUTO_CLOSE int state = state_folder_open(NULL);
    load(state, name, &earlier);
    if (fstatat(cache, kind->url_stamp, &stamp, 0) < 0)
        stamp = top;
    if (nanoseconds(stamp.st_ctim) + SETTLING_NS < earlier.began_ns) {
        strings_add_all(found, &earlier.found);
        return 0;
    }
    struct search search = { &earlier, &scan.found, "" };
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
             search_folder(&(struct search){ .found = paths }, cache, ".", 0, kind->url_folders) < 0))
            return fail_errno(error, "look for credentials in '%s'", folder);
        for (size_t i = first; i < paths->count; i++)
            cut_to_levels(paths->items[i], kind->url_package_levels);
    }
    for (size_t i = 0; i < CACHE_MAX_PATTERNS && kind->omitted[i]; i++)
        strings_add(paths, kind->omitted[i]);
    return paths->failed ? fail_memory(error) : 0;
}
