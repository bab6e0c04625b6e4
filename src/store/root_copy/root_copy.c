#include "store/root_copy/root_copy.h"

#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/helper.h"
#include "os/places.h"
#include "os/program.h"
#include "plan/private_root.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define UNUSED_PREFIX "unused-"

enum { UNUSED_NAME_SIZE = sizeof(UNUSED_PREFIX) + 12, MESSAGE_MAX = 4096 };

struct copies {
    int dir; /* locked */
    int namespace;
};

static void copies_close(struct copies *copies)
{
    close_fd(&copies->dir);
    close_fd(&copies->namespace);
}

static int open_folder(int dir, const char *name)
{
    return openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int copies_open(struct copies *copies, cordon_error *error)
{
    *copies = (struct copies){ -1, id_ranges_open_namespace(error) };
    AUTO_CLOSE int state = copies->namespace < 0 ? copies->namespace : state_folder_open(error);
    if (state < 0)
        return state;
    if ((mkdirat(state, ROOT_COPY_FOLDER, 0700) < 0 && errno != EEXIST) ||
        (copies->dir = open_folder(state, ROOT_COPY_FOLDER)) < 0)
        return state_folder_fail(error, "make a folder for the copy of the root");
    if (flock(copies->dir, LOCK_EX | LOCK_NB) < 0)
        return fail(error, CORDON_ERROR_CONFLICT, "another Cordon is working on the copy of the root: wait for it");
    return 0;
}

/* The job is the sandboxes' root, and so can write in the caller's folder only while that is open to all. Nobody else
 * can reach it. */
static int run_job(const struct copies *copies, int folder, const char *const *arguments, cordon_error *error)
{
    AUTO(buffer_free) struct buffer message = { 0 };
    int ends[2];
    pid_t pid;
    if (fchmod(folder, ACCESSPERMS) < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "prepare to work on the copy of the root");
    AUTO_CLOSE int reader = ends[0];
    const int fds[] = { -1, -1, ends[1], copies->namespace, folder };
    int status =
        helper_start(&(struct helper){ "cordon-root-copy", arguments, fds, .fd_count = COUNT_OF(fds) }, &pid, error);
    close(ends[1]);
    if (status < 0)
        return status;
    (void)read_all(reader, MESSAGE_MAX, &message);
    if (program_wait(pid) != 0)
        return fail(error, CORDON_ERROR_SYSTEM, "%s",
                    message.size ? message.data : "the work on the copy was cut short");
    return fchmod(folder, 0755) < 0 ? fail_errno(error, "close the copy of the root") : 0;
}

static int remove_unused(const struct copies *copies, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(copies->dir, ".");
    int status = listing ? 0 : fail_errno(error, "list the copies of the root");
    for (struct dirent *entry; status == 0 && (entry = listing_next(listing));) {
        AUTO_CLOSE int folder = text_after(entry->d_name, UNUSED_PREFIX) ? open_folder(copies->dir, entry->d_name) : -1;
        if (folder < 0)
            continue;
        if (flock(folder, LOCK_EX | LOCK_NB) < 0)
            progress_tell("an earlier copy stays while sandboxes use it, until the next copy-root or remove-root");
        else if ((status = run_job(copies, folder, (const char *[]){ "empty", NULL }, error)) == 0 &&
                 unlinkat(copies->dir, entry->d_name, AT_REMOVEDIR) < 0)
            status = fail_errno(error, "remove an earlier copy of the root");
    }
    return status;
}

static int choose_unused_name(char out[UNUSED_NAME_SIZE], cordon_error *error)
{
    return text_random(stpcpy(out, UNUSED_PREFIX), UNUSED_NAME_SIZE - strlen(UNUSED_PREFIX), error);
}

static int retire(const struct copies *copies, cordon_error *error)
{
    char name[UNUSED_NAME_SIZE];
    int status = choose_unused_name(name, error);
    if (status == 0 && renameat(copies->dir, ROOT_COPY_TREE, copies->dir, name) < 0 && errno != ENOENT)
        return fail_errno(error, "put the copy of the root aside");
    return status;
}

/* The state folder and the home may lie in a system folder. They are in no list, so neither copied nor shown. */
static int prepare(const struct strings *left_out, struct strings *arguments, struct buffer *list, cordon_error *error)
{
    char path[PATH_MAX];
    strings_add(arguments, "fill");
    for (size_t i = 0; i < left_out->count; i++) {
        AUTO_FREE char *real = realpath(left_out->items[i], NULL);
        if (!real || strchr(real, '\n'))
            return fail(error, CORDON_ERROR_INVALID, "cannot leave out '%s': %s", left_out->items[i],
                        real ? "it has a line break" : strerror(errno));
        if (path_within("/usr/bin", real) || path_within("/etc", real))
            return fail(error, CORDON_ERROR_INVALID, "cannot leave out '%s': a private root needs it", real);
        strings_add(arguments, real);
        buffer_add_format(list, "%s\n", real);
    }
    AUTO_FREE char *home = place_home(path, NULL) == 0 ? realpath(path, NULL) : NULL;
    if (home && !path_within("/usr", home) && !path_within("/etc", home))
        strings_add(arguments, home);
    int status = place_state(path, error);
    if (status == 0)
        strings_adopt(arguments, realpath(path, NULL));
    return status == 0 && (arguments->failed || list->failed) ? fail_memory(error) : status;
}

static int make(const struct copies *copies, const struct strings *left_out, cordon_error *error)
{
    AUTO(strings_free) struct strings arguments = { 0 };
    AUTO(buffer_free) struct buffer list = { 0 };
    char name[UNUSED_NAME_SIZE];
    int status = prepare(left_out, &arguments, &list, error);
    if (status < 0 || (status = choose_unused_name(name, error)) < 0)
        return status;
    AUTO_CLOSE int folder = mkdirat(copies->dir, name, 0700) < 0 ? -1 : open_folder(copies->dir, name);
    if (folder < 0 || file_replace(folder, ROOT_COPY_LEFT_OUT, list.data, list.size, 0644) < 0)
        return state_folder_fail(error, "begin the copy of the root");
    progress_tell("copying the system's folders");
    if ((status = run_job(copies, folder, (const char *const *)arguments.items, error)) < 0)
        return status;
    if (filesystem_sync(folder) < 0)
        return state_folder_fail(error, "save the copy of the root");
    if (filesystem_exchange(copies->dir, name, copies->dir, ROOT_COPY_TREE) == 0)
        return 0;
    if ((status = retire(copies, error)) == 0 && renameat(copies->dir, name, copies->dir, ROOT_COPY_TREE) < 0)
        return fail_errno(error, "put the copy of the root in place");
    return status;
}

int root_copy_make(const struct strings *left_out, cordon_error *error)
{
    AUTO(copies_close) struct copies copies;
    cordon_error ignored;
    int status = copies_open(&copies, error);
    if (status < 0 || (status = remove_unused(&copies, error)) < 0)
        return status;
    status = make(&copies, left_out, error);
    int removal = remove_unused(&copies, status < 0 ? &ignored : error);
    return status < 0 ? status : removal;
}

int root_copy_remove(cordon_error *error)
{
    AUTO(copies_close) struct copies copies;
    int status = copies_open(&copies, error);
    return status < 0 || (status = retire(&copies, error)) < 0 ? status : remove_unused(&copies, error);
}
