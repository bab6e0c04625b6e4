#include "guest/linux/calls/target.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"
#include "os/filesystem.h"
#include "os/locate.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { MAX_LINKS = 40, PROC_ROOT_INODE = 1, TRY_WALKING = -1, GO_ON = -2 };

static struct timespec time_of(struct statx_timestamp time)
{
    return (struct timespec){ time.tv_sec, time.tv_nsec };
}

int target_look_at(int dir, const char *name, struct file_state *state, struct file_identity *identity)
{
    struct statx found;
    *state = (struct file_state){ 0 };
    *identity = (struct file_identity){ 0 };
    if (statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &found) < 0)
        return errno == ENOENT ? 0 : errno;
    *state = (struct file_state){ found.stx_mode,
                                  found.stx_uid,
                                  found.stx_gid,
                                  found.stx_ino,
                                  found.stx_size,
                                  time_of(found.stx_mtime),
                                  time_of(found.stx_ctime),
                                  found.stx_nlink };
    *identity = (struct file_identity){ makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino, { 0 } };
    if (found.stx_mask & STATX_BTIME)
        identity->born = time_of(found.stx_btime);
    return 0;
}

int target_refresh(struct target *target)
{
    return target->dir < 0 ? target_look_at(target->file, "", &target->state, &target->identity)
                           : target_look_at(target->dir, target->name, &target->state, &target->identity);
}

void target_close(struct target *target)
{
    close_fd(&target->dir);
    close_fd(&target->file);
}

int target_file(struct target *target)
{
    if (target->file < 0)
        target->file = open_path_only(target->dir, target->name, O_NOFOLLOW);
    return target->file;
}

/* Opens the folder of the target's path, and looks at its last name. */
static int open_by_path(struct target *target, bool has_slash)
{
    struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
    char *slash = strrchr(target->path, '/');
    const char *name = slash[1] ? slash + 1 : ".";
    if (strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    stpcpy(target->name, name);
    stpcpy(stpcpy(target->entry, name), has_slash ? "/" : "");
    *slash = '\0';
    close_fd(&target->dir);
    target->dir = (int)syscall(SYS_openat2, AT_FDCWD, slash == target->path ? "/" : target->path, &how, sizeof(how));
    *slash = '/';
    return target->dir < 0 ? errno : target_refresh(target);
}

int target_at(const char *path, struct target *target)
{
    target->is_literal = true;
    return text_print(target->path, sizeof(target->path), "%s", path) ? open_by_path(target, false) : ENAMETOOLONG;
}

static int read_path_of(int fd, char out[PATH_MAX])
{
    char link[DESCRIPTOR_PATH_SIZE];
    return read_link(AT_FDCWD, descriptor_path(fd, link), out) < 0 ? errno : 0;
}

static bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
    return a->device == b->device && a->inode == b->inode;
}

int target_of_fd(int fd, struct target *target)
{
    struct file_state state;
    struct file_identity identity;
    target_close(target);
    target->file = fd;
    target->is_literal = false;
    int cause = target_look_at(fd, "", &state, &identity);
    if (cause || (cause = read_path_of(fd, target->path)))
        return cause;
    if (target->path[0] != '/' || open_by_path(target, false) || !is_same_file(&identity, &target->identity))
        close_fd(&target->dir);
    target->state = state;
    target->identity = identity;
    return 0;
}

static bool is_dots(const char *name, size_t length)
{
    return name[0] == '.' && (length == 1 || (length == 2 && name[1] == '.'));
}

/* Nearly every path has no link and no "..", and then takes one look-up. */
static int resolve_literal(const struct notification *call, const struct path_argument *argument, struct target *target)
{
    char *path = target->path;
    path[0] = '\0';
    if (argument->text[0] != '/' &&
        (caller_path_of_fd(call, argument->dir, path) < 0 || path[0] != '/' || text_ends_with(path, " (deleted)")))
        return TRY_WALKING;
    char *end = path + (path[0] && path[1] ? strlen(path) : 0);
    const char *at = argument->text;
    bool ends_in_name = false;
    for (size_t length; *(at += strspn(at, "/")); at += length) {
        length = strcspn(at, "/");
        ends_in_name = !is_dots(at, length);
        if ((!ends_in_name && length == 2) || (size_t)(end - path) + length + 2 > PATH_MAX)
            return TRY_WALKING;
        if (ends_in_name)
            end = mempcpy(stpcpy(end, "/"), at, length);
    }
    *end = '\0';
    bool has_slash = at[-1] == '/';
    if (!ends_in_name || (has_slash && argument->lookup != LOOKUP_ENTRY) || open_by_path(target, has_slash))
        return TRY_WALKING;
    return S_ISLNK(target->state.mode) && argument->lookup == LOOKUP_FOLLOW ? TRY_WALKING : 0;
}

/* The kernel would take /proc/self for the guest, so any other path is followed one name at a time. */
struct walk {
    const struct notification *call;
    int dir;
    unsigned links;
    char *rest; /* in `text`, at whose end it lies, so that a link's own text fits before it */
    char text[3 * PATH_MAX];
};

static void walk_close(struct walk *walk)
{
    close_fd(&walk->dir);
}

static int move_to(struct walk *walk, int dir)
{
    if (dir < 0)
        return errno;
    close_fd(&walk->dir);
    walk->dir = dir;
    return 0;
}

static int prepend(struct walk *walk, const char *text)
{
    size_t length = strlen(text);
    if (length > (size_t)(walk->rest - walk->text))
        return ENAMETOOLONG;
    memcpy(walk->rest -= length, text, length);
    return text[0] == '/' ? move_to(walk, open_path_only(AT_FDCWD, "/", 0)) : 0;
}

/* The guest can follow its own magic links and its workers', which lead to what only they may hold. */
static bool is_own_process_folder(const struct walk *walk)
{
    char path[PATH_MAX];
    const char *process = read_path_of(walk->dir, path) ? NULL : text_after(path, "/proc/");
    return !process || caller_is_kept_from(walk->call, (pid_t)strtol(process, NULL, 10));
}

static int follow_link(struct walk *walk, const char *name)
{
    char text[PATH_MAX];
    struct stat folder;
    if (++walk->links > MAX_LINKS)
        return ELOOP;
    bool in_proc = filesystem_kind(walk->dir) == FILESYSTEM_PROCESSES;
    if (in_proc && (fstat(walk->dir, &folder) < 0 || folder.st_ino != PROC_ROOT_INODE))
        return is_own_process_folder(walk) ? EACCES : move_to(walk, open_path_only(walk->dir, name, 0));
    if (in_proc && text_equal(name, "self"))
        text_print(text, sizeof(text), "%d", caller_process(walk->call));
    else if (in_proc && text_equal(name, "thread-self"))
        text_print(text, sizeof(text), "%d/task/%d", caller_process(walk->call), walk->call->thread);
    else if (read_link(walk->dir, name, text) < 0)
        return errno;
    return prepend(walk, text);
}

/* A folder that has been removed, or moved out of the sandbox's sight, is not where its descriptor says. */
static int finish_at_name(const struct walk *walk, const char *name, bool has_slash, struct target *target)
{
    char folder[PATH_MAX];
    struct file_state state;
    struct file_identity walked;
    struct file_identity opened;
    int cause = read_path_of(walk->dir, folder);
    if (cause || folder[0] != '/' || !path_join(target->path, folder, name))
        return cause ? cause : folder[0] != '/' ? ENOTDIR : ENAMETOOLONG;
    if ((cause = open_by_path(target, has_slash)) || (cause = target_look_at(walk->dir, "", &state, &walked)) ||
        (cause = target_look_at(target->dir, "", &state, &opened)))
        return cause;
    return is_same_file(&walked, &opened) ? 0 : ENOENT;
}

static int finish_at_descriptor(struct walk *walk, bool wants_folder, struct target *target)
{
    int cause = target_of_fd(take_fd(&walk->dir), target);
    return !cause && wants_folder && !S_ISDIR(target->state.mode) ? ENOTDIR : cause;
}

/* `name` has just been taken from the text. Returns GO_ON, 0 or an errno. */
static int take_step(struct walk *walk, const char *name, enum lookup lookup, struct target *target)
{
    struct stat status;
    bool has_slash = walk->rest[0] == '/';
    bool is_last = !walk->rest[strspn(walk->rest, "/")] && !is_dots(name, strlen(name));
    if (is_last && (lookup == LOOKUP_ENTRY || (lookup == LOOKUP_NO_FOLLOW && !has_slash)))
        return finish_at_name(walk, name, has_slash, target);
    if (fstatat(walk->dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return is_last && !has_slash && errno == ENOENT ? finish_at_name(walk, name, false, target) : errno;
    if (is_last && !has_slash && !S_ISLNK(status.st_mode))
        return finish_at_name(walk, name, false, target);
    int cause = S_ISLNK(status.st_mode) ? follow_link(walk, name)
                                        : move_to(walk, open_path_only(walk->dir, name, O_NOFOLLOW | O_DIRECTORY));
    return cause ? cause : GO_ON;
}

static int walk_path(struct walk *walk, enum lookup lookup, struct target *target)
{
    int result = GO_ON;
    while (result == GO_ON) {
        char name[NAME_MAX + 1];
        struct stat status;
        bool after_slash = walk->rest[0] == '/';
        walk->rest += strspn(walk->rest, "/");
        size_t length = strcspn(walk->rest, "/");
        if (length == 0)
            return lookup == LOOKUP_ENTRY ? EINVAL : finish_at_descriptor(walk, after_slash, target);
        if (length > NAME_MAX)
            return fstatat(walk->dir, ".", &status, 0) < 0 ? errno : ENAMETOOLONG;
        *(char *)mempcpy(name, walk->rest, length) = '\0';
        walk->rest += length;
        result = take_step(walk, name, lookup, target);
    }
    return result;
}

int target_resolve(const struct notification *call, const struct path_argument *argument, struct target *target)
{
    if (argument->lookup == LOOKUP_DESCRIPTOR) {
        int fd = caller_open_fd(call, argument->dir);
        return fd < 0 ? errno : target_of_fd(fd, target);
    }
    if (!argument->text[0])
        return ENOENT;
    if ((target->is_literal = resolve_literal(call, argument, target) == 0))
        return 0;
    AUTO(walk_close) struct walk walk;
    walk.call = call;
    walk.dir = -1;
    walk.links = 0;
    *(walk.rest = walk.text + sizeof(walk.text) - 1) = '\0';
    int cause = argument->text[0] == '/' ? 0 : move_to(&walk, caller_open_fd(call, argument->dir));
    return cause || (cause = prepend(&walk, argument->text)) ? cause : walk_path(&walk, argument->lookup, target);
}
