#include "fleet/serve/work_folder.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/cleaner_process.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "os/sweep.h"
#include "plan/view.h"
#include "protocol/tree.h"
#include "store/sandbox_folder.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#define KEPT "kept"
#define EXPIRES "expires"
#define MARK "made-by-cordon" /* made under the lock */

enum { REMOVE_TIMEOUT_MS = 5000 }; /* a sandbox that has just been killed may write a little more */
enum { RUN_KEPT_S = 7 * 24 * 60 * 60 };

int work_folder_path(const char *work_dir, const char *id, char out[PATH_MAX], cordon_error *error)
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

bool work_folder_is_ours(const char *folder)
{
    char path[PATH_MAX];
    return path_join(path, folder, MARK) && access(path, F_OK) == 0;
}

bool work_folder_is_held(const char *folder)
{
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, folder);
    return dir >= 0 && flock(dir, LOCK_SH | LOCK_NB) < 0;
}

int work_folder_remove(const char *folder, cordon_error *error)
{
    return remove_busy_tree(folder, REMOVE_TIMEOUT_MS) < 0 ? fail_errno(error, "remove '%s'", folder) : 0;
}

static bool is_kept(int dir)
{
    struct stat mark;
    return fstatat(dir, KEPT, &mark, 0) == 0 &&
           (faccessat(dir, EXPIRES, F_OK, 0) < 0 || time(NULL) - mark.st_mtime < RUN_KEPT_S);
}

bool work_folder_is_kept(const char *folder)
{
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, folder);
    return is_kept(dir);
}

static bool is_named_by_id(void *state, const char *name)
{
    (void)state;
    return sandbox_id_valid(name);
}

static void remove_if_unused(void *state, int parent, const char *name, int folder)
{
    if (!is_kept(folder) && !sandbox_folder_is_held(*(int *)state, name))
        remove_tree(parent, name);
}

static bool is_kept_after_use(int dir)
{
    utimensat(dir, KEPT, NULL, 0); /* its age counts from the sandbox's end */
    return is_kept(dir);
}

/* The cleaner inherits the lock on `dir`, and so holds the folder until it has decided. */
static int start_cleaner(const struct work_folder *work, int dir, cordon_error *error)
{
    char state[PATH_MAX];
    char keeper_lock[PATH_MAX];
    int status = place_state(state, error);
    if (status < 0)
        return status;
    if (!text_print(keeper_lock, sizeof(keeper_lock), "%s/" SANDBOXES_FOLDER "/%s", state, work->id))
        return fail_errno(error, "use the state folder");
    return cleaner_process_fork(&(struct shared_tree){ work->path, dir, keeper_lock, is_kept_after_use }, error);
}

int work_folder_make(struct work_folder *work, const char *work_dir, const char *id, cordon_error *error)
{
    char stated[PATH_MAX];
    char parent[PATH_MAX];
    AUTO_CLOSE int state = state_folder_open(error);
    int status = state < 0 ? state : work_folder_path(work_dir, id, stated, error);
    if (status < 0)
        return status;
    path_to_parent(stated);
    if (make_folders(stated, 0700) < 0 || !realpath(stated, parent) || !path_join(work->path, parent, id) ||
        mkdir(work->path, 0700) < 0)
        return fail_errno(error, "make a folder in '%s'", stated);
    memcpy(work->id, id, SANDBOX_ID_SIZE);
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, work->path);
    if (dir < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) < 0 || mkdirat(dir, MARK, 0700) < 0)
        status = fail_errno(error, "lock '%s'", work->path);
    if (status < 0 || (status = start_cleaner(work, dir, error)) < 0)
        work_folder_remove(work->path, NULL);
    sweep_folders(
        AT_FDCWD, parent,
        &(struct sweep){ .matches = is_named_by_id, .abandoned = remove_if_unused, .context = &state, .marker = MARK });
    return status;
}

int work_folder_add_tree(struct work_folder *work, const char *label, const char *path, bool writable,
                         cordon_error *error)
{
    char folder[PATH_MAX];
    if (!work->id[0] || !tree_name_is_plain(label) || path[0] != '/' || !tree_name_is_plain(path_name(path)) ||
        work->count == VIEW_MAX_ENTRIES)
        return fail(error, CORDON_ERROR_PROTOCOL, "a copy of '%.200s' was not expected", path);
    struct work_tree *tree = array_append(&work->trees, &work->count, sizeof(*tree));
    if (!tree)
        return fail_memory(error);
    *tree = (struct work_tree){ strdup(path), text_format("%s/%s/%s", work->path, label, path_name(path)), writable };
    if (!tree->path || !tree->copy)
        return fail_memory(error);
    int dir = path_join(folder, work->path, label) && mkdir(folder, 0700) == 0 ? open_folder(AT_FDCWD, folder) : -1;
    return dir < 0 ? fail_errno(error, "make a folder in '%s'", work->path) : dir;
}

bool work_folder_translate(const struct work_folder *work, const char *path, char out[PATH_MAX])
{
    for (size_t i = work->count; i-- > 0;) {
        const char *rest = path_relative(path, work->trees[i].path);
        if (rest)
            return text_print(out, PATH_MAX, "%s%s%s", work->trees[i].copy, rest[0] ? "/" : "", rest);
    }
    return false;
}

static int add_mark(const struct work_folder *work, const char *name, cordon_error *error)
{
    char path[PATH_MAX];
    return path_join(path, work->path, name) && mkdir(path, 0700) == 0 ? 0 : fail_errno(error, "make '%s'", path);
}

int work_folder_keep(const struct work_folder *work, bool expires, cordon_error *error)
{
    int status = expires ? add_mark(work, EXPIRES, error) : 0;
    return status < 0 ? status : add_mark(work, KEPT, error);
}

void work_folder_release(const struct work_folder *work)
{
    char path[PATH_MAX];
    if (path_join(path, work->path, KEPT))
        rmdir(path);
}

void work_folder_free(struct work_folder *work)
{
    for (size_t i = 0; i < work->count; i++) {
        free(work->trees[i].path);
        free(work->trees[i].copy);
    }
    free(work->trees);
}
