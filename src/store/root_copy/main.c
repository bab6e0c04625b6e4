/* cordon-root-copy: fills or empties a copy of the root, as the root of the caller's sandboxes. That account owns
 * nothing of the host's, so the kernel keeps from it what it keeps from them. A failure is told on stderr. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/file_copy.h"
#include "os/filesystem.h"
#include "os/helper.h"
#include "os/id_ranges.h"
#include "os/locate.h"
#include "os/process.h"
#include "os/system_layout.h"
#include "plan/credentials.h"
#include "store/root_copy/first_names.h"
#include "store/root_copy/root_copy.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct copy {
    char *const *left_out;
    struct first_names first_names;
    char path[PATH_MAX];
};

/* What is closed, has just gone or is on a dead mount is not copied. */
static int unless_unreadable(void)
{
    return errno == EACCES || errno == EPERM || errno == ENOENT || errno == ENOTCONN ? 0 : -1;
}

static int copy_file(struct copy *copy, int dir, const char *name, const struct stat *status)
{
    AUTO_CLOSE int from = open_regular(dir, name);
    if (from < 0)
        return unless_unreadable();
    const char *first = status->st_nlink > 1 ? first_names_note(&copy->first_names, status, copy->path) : NULL;
    if (first && linkat(ROOT_COPY_FOLDER_FD, first + 1, ROOT_COPY_FOLDER_FD, copy->path + 1, 0) == 0)
        return 0;
    AUTO_CLOSE int to = openat(ROOT_COPY_FOLDER_FD, copy->path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               status->st_mode & ACCESSPERMS);
    if (to < 0 || file_copy_contents(from, to, NULL) < 0)
        return -1;
    return futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim });
}

static int copy_link(const struct copy *copy, int dir, const char *name)
{
    char text[PATH_MAX];
    return read_link(dir, name, text) < 0 ? unless_unreadable() : symlinkat(text, ROOT_COPY_FOLDER_FD, copy->path + 1);
}

static int copy_entry(struct copy *copy, int dir, const char *name);

static int copy_folder(struct copy *copy, int dir, const char *name, const struct stat *status)
{
    if (mkdirat(ROOT_COPY_FOLDER_FD, copy->path + 1, status->st_mode & (ACCESSPERMS | S_ISVTX)) < 0)
        return -1;
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, name);
    size_t length = strlen(copy->path);
    if (!listing || filesystem_kind(dirfd(listing)) == FILESYSTEM_PROCESSES)
        return listing ? 0 : unless_unreadable();
    for (struct dirent *entry; errno = 0, (entry = listing_next(listing)); copy->path[length] = '\0')
        if (!text_print(copy->path + length, sizeof(copy->path) - length, "/%s", entry->d_name) ||
            copy_entry(copy, dirfd(listing), entry->d_name) < 0)
            return -1;
    if (errno)
        return -1;
    return utimensat(ROOT_COPY_FOLDER_FD, copy->path + 1, (struct timespec[]){ status->st_atim, status->st_mtim }, 0);
}

static bool is_left_out(const struct copy *copy)
{
    for (char *const *path = copy->left_out; *path; path++)
        if (path_within(copy->path, *path))
            return true;
    return credentials_store_of("", copy->path);
}

static int copy_entry(struct copy *copy, int dir, const char *name)
{
    struct stat status;
    if (is_left_out(copy))
        return 0;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return unless_unreadable();
    if (S_ISDIR(status.st_mode))
        return copy_folder(copy, dir, name, &status);
    if (S_ISLNK(status.st_mode))
        return copy_link(copy, dir, name);
    return S_ISREG(status.st_mode) ? copy_file(copy, dir, name, &status) : 0;
}

static int make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdirat(ROOT_COPY_FOLDER_FD, path + 1, 0755) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

/* Many of these are links into /usr, which comes first. */
static int fill(struct copy *copy)
{
    for (const char *const *path = system_layout.public_paths; *path; path++) {
        struct stat status;
        if (!realpath(*path, copy->path) || !copy->path[1] || path_within(copy->path, system_layout.kernel_folder) ||
            stat(copy->path, &status) < 0 || !S_ISDIR(status.st_mode) ||
            fstatat(ROOT_COPY_FOLDER_FD, copy->path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 || is_left_out(copy))
            continue;
        if (make_parents(copy->path) < 0 || copy_entry(copy, AT_FDCWD, copy->path) < 0)
            return -1;
    }
    return 0;
}

static int empty(void)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(ROOT_COPY_FOLDER_FD, ".");
    for (struct dirent *entry; listing && (entry = listing_next(listing));)
        if (remove_tree(ROOT_COPY_FOLDER_FD, entry->d_name) < 0)
            return -1;
    return listing ? 0 : -1;
}

int root_copy_main(int argc, char **argv)
{
    static struct copy copy;
    pid_t parent = getppid();
    copy.left_out = argv + (argc < 2 ? argc : 2);
    umask(0);
    if (argc < 2 || id_ranges_become_root(ROOT_COPY_NAMESPACE_FD) < 0 || process_end_with_parent(parent) < 0)
        (void)fprintf(stderr, "cannot become the root of your sandboxes: %s", strerror(errno));
    else if (text_equal(argv[1], "empty") && empty() < 0)
        (void)fprintf(stderr, "cannot remove a copy of the root: %s", strerror(errno));
    else if (text_equal(argv[1], "fill") && fill(&copy) < 0)
        (void)fprintf(stderr, "cannot copy '%.1000s': %s", copy.path, strerror(errno));
    else
        return 0;
    return 1;
}
