#include "fleet/serve/work_folder.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "os/wait.h"
#include "plan/view.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#define KEPT "kept"
#define EXPIRES "expires"
#define MARK "made-by-cordon"

/* A sandbox that has just been killed may write a little more. */
enum { REMOVE_ATTEMPTS = 50, PAUSE_US = 100 * 1000 };
enum { RUN_KEPT_S = 7 * 24 * 60 * 60 };

int berth_place(const char *work_dir, const char *id, char out[PATH_MAX], cordon_error *error)
{
    const char *data = getenv("XDG_DATA_HOME");
    char home[PATH_MAX];
    char work[PATH_MAX];
    if (!sandbox_id_valid(id))
        return fail(error, CORDON_ERROR_PROTOCOL, "'%.40s' is not a sandbox's id", id);
    int status = place_home(home, error);
    if (status < 0)
        return status;
    bool fits = work_dir[0]              ? path_join(work, home, work_dir)
                : data && data[0] == '/' ? path_join(work, data, "cordon/work")
                                         : path_join(work, home, ".local/share/cordon/work");
    return fits && path_join(out, work, id) ? 0 : fail_errno(error, "use the work_dir");
}

bool berth_is_held(const char *folder)
{
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, folder);
    return dir >= 0 && flock(dir, LOCK_SH | LOCK_NB) < 0;
}

int berth_remove(const char *folder, cordon_error *error)
{
    for (int attempt = 1; remove_tree(AT_FDCWD, folder) < 0; attempt++) {
        if (attempt == REMOVE_ATTEMPTS)
            return fail_errno(error, "remove '%s'", folder);
        wait_us(PAUSE_US);
    }
    return 0;
}

static bool is_kept(int dir)
{
    struct stat mark;
    return fstatat(dir, KEPT, &mark, 0) == 0 &&
           (faccessat(dir, EXPIRES, F_OK, 0) < 0 || time(NULL) - mark.st_mtime < RUN_KEPT_S);
}

bool berth_is_kept(const char *folder)
{
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, folder);
    return is_kept(dir);
}

/* The mark is made under the lock. A folder without it may be anybody's, as work_dir can name any place. */
static void sweep(const char *work, int state)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, work);
    for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
        struct stat status;
        AUTO_CLOSE int dir = sandbox_id_valid(entry->d_name) ? open_folder(dirfd(listing), entry->d_name) : -1;
        if (dir >= 0 && fstatat(dir, MARK, &status, AT_SYMLINK_NOFOLLOW) == 0 && flock(dir, LOCK_SH | LOCK_NB) == 0 &&
            !is_kept(dir) && !folder_is_held(state, entry->d_name))
            remove_tree(dirfd(listing), entry->d_name);
    }
}

static void await_end_of_file(int fd)
{
    char byte;
    while (read(fd, &byte, 1) > 0 || errno == EINTR)
        errno = 0;
}

/* `maker` ends when the process that made the berth does. */
_Noreturn static void be_warden(const struct berth *berth, int dir, int maker)
{
    char state_path[PATH_MAX];
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int held[] = { fcntl(dir, F_DUPFD_CLOEXEC, 16), fcntl(maker, F_DUPFD_CLOEXEC, 16),
                   fcntl(null, F_DUPFD_CLOEXEC, 16) };
    setsid();
    for (int fd = 0; fd < 5; fd++)
        dup2(held[fd < 3 ? 2 : fd - 3], fd);
    closefrom(5);
    errno = 0;
    await_end_of_file(4);
    int state = place_state(state_path, NULL) < 0 ? -1 : state_open(NULL);
    while (state >= 0 && folder_is_held(state, berth->id)) {
        AUTO_CLOSE int keeper = folder_connect(state_path, berth->id, NULL);
        errno = 0;
        if (keeper >= 0)
            await_end_of_file(keeper);
        else
            usleep(PAUSE_US);
    }
    utimensat(3, KEPT, NULL, 0); /* its age counts from the sandbox's end */
    if (!is_kept(3))
        berth_remove(berth->folder, NULL);
    _exit(0);
}

static int start_warden(const struct berth *berth, int dir, cordon_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "make a pipe");
    AUTO_CLOSE int maker = ends[0]; /* the other end stays open for as long as this process lives */
    pid_t warden = fork();
    if (warden == 0)
        be_warden(berth, dir, maker);
    return warden < 0 ? fail_errno(error, "start the warden of '%s'", berth->folder) : 0;
}

int berth_make(struct berth *berth, const char *work_dir, const char *id, cordon_error *error)
{
    char stated[PATH_MAX];
    char work[PATH_MAX];
    AUTO_CLOSE int state = state_open(error);
    int status = state < 0 ? state : berth_place(work_dir, id, stated, error);
    if (status < 0)
        return status;
    path_to_parent(stated);
    if (make_folders(stated, 0700) < 0 || !realpath(stated, work) || !path_join(berth->folder, work, id) ||
        mkdir(berth->folder, 0700) < 0)
        return fail_errno(error, "make a folder in '%s'", stated);
    memcpy(berth->id, id, SANDBOX_ID_SIZE);
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, berth->folder);
    if (dir < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) < 0 || mkdirat(dir, MARK, 0700) < 0)
        status = fail_errno(error, "lock '%s'", berth->folder);
    if (status < 0 || (status = start_warden(berth, dir, error)) < 0)
        berth_remove(berth->folder, NULL);
    sweep(work, state);
    return status;
}

int berth_add_tree(struct berth *berth, const char *label, const char *path, bool writable, cordon_error *error)
{
    char folder[PATH_MAX];
    if (!berth->id[0] || !tree_name_is_plain(label) || path[0] != '/' || !tree_name_is_plain(path_name(path)) ||
        berth->count == VIEW_MAX_ENTRIES)
        return fail(error, CORDON_ERROR_PROTOCOL, "a copy of '%.200s' was not expected", path);
    struct berth_tree *tree = array_append(&berth->trees, &berth->count, sizeof(*tree));
    if (!tree)
        return fail_memory(error);
    *tree =
        (struct berth_tree){ strdup(path), text_format("%s/%s/%s", berth->folder, label, path_name(path)), writable };
    if (!tree->path || !tree->copy)
        return fail_memory(error);
    int dir = path_join(folder, berth->folder, label) && mkdir(folder, 0700) == 0 ? open_folder(AT_FDCWD, folder) : -1;
    return dir < 0 ? fail_errno(error, "make a folder in '%s'", berth->folder) : dir;
}

bool berth_translate(const struct berth *berth, const char *path, char out[PATH_MAX])
{
    for (size_t i = berth->count; i-- > 0;) {
        const char *rest = path_relative(path, berth->trees[i].path);
        if (rest)
            return text_print(out, PATH_MAX, "%s%s%s", berth->trees[i].copy, rest[0] ? "/" : "", rest);
    }
    return false;
}

static int add_mark(const struct berth *berth, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    return path_join(path, berth->folder, name) && mkdir(path, 0700) == 0 ? 0 : fail_errno(error, "make '%s'", path);
}

int berth_keep(const struct berth *berth, bool expires, cordon_error *error)
{
    int status = expires ? add_mark(berth, EXPIRES, error) : 0;
    return status < 0 ? status : add_mark(berth, KEPT, error);
}

void berth_unkeep(const struct berth *berth)
{
    char path[PATH_MAX];
    if (path_join(path, berth->folder, KEPT))
        rmdir(path);
}

void berth_free(struct berth *berth)
{
    for (size_t i = 0; i < berth->count; i++) {
        free(berth->trees[i].path);
        free(berth->trees[i].copy);
    }
    free(berth->trees);
}
