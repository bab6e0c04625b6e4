#include "workspace/stage/compare.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/file_copy.h"
#include "os/program.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>

#define SCRATCH "scratch"

static mode_t patchable(mode_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode) ? file_mode_to_commit(mode) : 0;
}

static bool add_pair(struct file_pairs *pairs, const struct change *change, mode_t old_mode, mode_t new_mode)
{
    struct file_pair *pair = array_append(&pairs->items, &pairs->count, sizeof(*pair));
    if (pair)
        *pair = (struct file_pair){ change, old_mode, new_mode,
                                    (old_mode && change->host.size_bytes > COMPARE_MAX_FILE_BYTES) ||
                                        (new_mode && change->staged.size_bytes > COMPARE_MAX_FILE_BYTES) };
    return pair != NULL;
}

int compare_list_pairs(const struct changes *changes, struct file_pairs *pairs, cordon_error *error)
{
    const struct change *replaced_end = changes->items; /* of what is in a folder that becomes a file or link */
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        bool on_host_folder = S_ISDIR(change->host.mode) && !change->hold;
        bool is_in_the_way = on_host_folder && change < replaced_end && changes_beyond(changes, change) == change + 1;
        bool is_shown = !change->hold && (!change->in_git || change->guarded);
        if ((is_in_the_way || (change->moved_from && is_shown)) && !add_pair(pairs, change, 0, 0))
            return fail_memory(error);
        if (on_host_folder && patchable(change->staged.mode))
            replaced_end = changes_beyond(changes, change);
        mode_t old_mode = patchable(change->host.mode);
        mode_t new_mode = patchable(change->staged.mode);
        if (!is_shown || (!old_mode && !new_mode))
            continue;
        /* A file that became a link, or the reverse, is one that went and one that came. */
        bool splits = old_mode && new_mode && ((old_mode ^ new_mode) & S_IFMT);
        if ((splits && !add_pair(pairs, change, old_mode, 0)) ||
            !add_pair(pairs, change, splits ? 0 : old_mode, new_mode))
            return fail_memory(error);
    }
    return 0;
}

/* A link's text is its contents, as in git. Returns 1 for what cannot be read. */
static int copy_side(const struct location *from, mode_t mode, int scratch, const char *name)
{
    char text[PATH_MAX];
    AUTO_CLOSE int source = S_ISLNK(mode) ? -1 : open_regular(from->dir, from->name);
    if (S_ISLNK(mode) ? read_link(from->dir, from->name, text) < 0 : source < 0)
        return 1;
    AUTO_CLOSE int copy = openat(scratch, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return -1;
    return S_ISLNK(mode) ? write_all(copy, text, strlen(text)) : file_copy_contents(source, copy, NULL);
}

static int locate_side(const struct diff_source *source, const struct change *change, bool is_new, struct location *at)
{
    if (source->locate)
        return source->locate(source->owner, change, is_new, at);
    return is_new ? change_locate_staged(source->roots, change, at) : change_locate_host(source->roots, change, at);
}

static int copy_pair(const struct diff_source *source, struct file_pair *pair, size_t index, int scratch)
{
    AUTO_LOCATION at = NO_LOCATION;
    char names[2][32];
    text_print(names[0], sizeof(names[0]), "a/%010zu", index);
    text_print(names[1], sizeof(names[1]), "b/%010zu", index);
    int status = 0;
    if (pair->old_mode)
        status =
            locate_side(source, pair->change, false, &at) < 0 ? 1 : copy_side(&at, pair->old_mode, scratch, names[0]);
    if (pair->new_mode && status == 0)
        status =
            locate_side(source, pair->change, true, &at) < 0 ? 1 : copy_side(&at, pair->new_mode, scratch, names[1]);
    pair->opaque = status > 0;
    if (pair->opaque)
        unlinkat(scratch, names[0], 0);
    return status;
}

static int run_git(const struct diff_source *source, int scratch, int output, int errors, cordon_error *error)
{
    static const char *const environment[] = {
        "GIT_DIR=/dev/null",
        "GIT_CONFIG_NOSYSTEM=1",
        "GIT_CONFIG_GLOBAL=/dev/null",
        "GIT_ATTR_NOSYSTEM=1",
        "HOME=/dev/null",
        "LC_ALL=C",
        NULL,
    };
    char git[PATH_MAX];
    if (program_find("git", source->workspace, git, NULL) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a text diff needs git, which is not installed; --json does not");
    const int fds[] = { -1, output, errors, scratch };
    char folder[DESCRIPTOR_PATH_SIZE];
    descriptor_path(COUNT_OF(fds) - 1, folder);
    const char *const argv[] = { git,        "--no-pager",   "-C", folder, "diff", "--no-index",
                                 "--binary", "--no-renames", "a",  "b",    NULL };
    pid_t pid;
    int status = program_start(
        &(struct program){ .argv = argv, .envp = environment, .fds = fds, .fd_count = COUNT_OF(fds) }, &pid, error);
    if (status < 0)
        return status;
    int exit_status = program_wait(pid);
    char message[256] = "";
    ssize_t message_size = pread(errors, message, sizeof(message) - 1, 0);
    /* 1 says that there are differences, and -1 that the host program reaps its children itself. */
    if (exit_status > 1 || (exit_status != 0 && message_size > 0))
        return fail(error, CORDON_ERROR_SYSTEM, "git could not compare the files (status %d): %.*s", exit_status,
                    (int)strcspn(message, "\n"), message);
    return 0;
}

static int compare_in(const struct diff_source *source, const char *name, struct file_pairs *pairs, FILE **output,
                      cordon_error *error)
{
    AUTO_CLOSE int scratch = mkdirat(source->dir, name, 0700) < 0 ? -1 : open_folder(source->dir, name);
    if (scratch < 0 || mkdirat(scratch, "a", 0700) < 0 || mkdirat(scratch, "b", 0700) < 0)
        return state_folder_fail(error, "compare the files");
    for (size_t i = 0; i < pairs->count; i++)
        if (!pairs->items[i].opaque && copy_pair(source, &pairs->items[i], i, scratch) < 0)
            return state_folder_fail(error, "compare the files");
    AUTO_CLOSE int patch = openat(scratch, "patch", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO_CLOSE int errors = openat(scratch, "errors", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (patch < 0 || errors < 0)
        return state_folder_fail(error, "compare the files");
    int status = run_git(source, scratch, patch, errors, error);
    if (status < 0)
        return status;
    if (lseek(patch, 0, SEEK_SET) < 0 || !(*output = fdopen(patch, "r")))
        return fail_errno(error, "read git's output");
    take_fd(&patch);
    return 0;
}

int compare_pairs(const struct diff_source *source, struct file_pairs *pairs, FILE **output, cordon_error *error)
{
    *output = NULL;
    if (pairs->count == 0)
        return 0;
    char name[] = SCRATCH "-0123456789ab";
    if (text_random(name + sizeof(SCRATCH), sizeof(name) - sizeof(SCRATCH), error) < 0)
        return -CORDON_ERROR_SYSTEM;
    if (source->is_exclusive)
        remove_tree(source->dir, strcpy(name, SCRATCH)); /* what a killed diff has left */
    int status = compare_in(source, name, pairs, output, error);
    remove_tree(source->dir, name);
    return status;
}
