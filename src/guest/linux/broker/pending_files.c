#include "guest/linux/broker/pending_files.h"

#include "base/scope.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/open_files.h"
#include "guest/linux/broker/turn.h"
#include "guest/linux/calls/caller.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "workspace/guard/git_state.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_PENDING_FILES = 64, LONGEST_WAIT_MS = 1000, SPARE_FDS = 64 };

static struct pending_file {
    uint32_t slot;
    char *path;
    int fd; /* for reading only */
    uint64_t opened_ms;
    struct guard_contents judged; /* as it was last put in place or held, or as it was found */
    bool is_in_place;             /* those are */
    bool is_exclusive;            /* it was opened with O_EXCL */
} files[MAX_PENDING_FILES];
static size_t file_count;

static void forget(struct pending_file *file)
{
    free(file->path);
    close(file->fd);
    versions_free_contents(&file->judged);
    memmove(file, file + 1, (size_t)(files + --file_count - file) * sizeof(*file));
}

static int read_pending(const struct pending_file *file, struct guard_contents *contents, struct stat *status)
{
    if (fstat(file->fd, status) < 0 || lseek(file->fd, 0, SEEK_SET) < 0)
        return -1;
    contents->mode = status->st_mode;
    return read_all(file->fd, git_state_max_bytes(file->path), &contents->bytes);
}

/* Its name may have ceased to be guarded since it was opened, and can still be the one that completes a repository. */
static bool may_install(uint32_t slot, struct target *target, const struct guard_match *match,
                        const struct guard_contents *contents)
{
    const struct guard_change change = { .to = target->path, .type = S_IFREG, .contents = contents };
    return match->kind ? admission_allows(slot, target, match, contents) : admission_prepare(slot, &change, true) == 0;
}

/* Until it is known to be whole, it is neither held nor, if it is empty, put in place. But git, which makes each file
 * anew, notes the status of an empty one too before it closes it. */
static void judge(struct pending_file *file, bool is_whole)
{
    AUTO_CONTENTS contents = { 0 };
    AUTO_TARGET(target);
    struct stat status;
    bool has_turn = turn_take(file->slot, file->path) == 0;
    struct guard_match match = context_classify(file->path, S_IFREG);
    if (read_pending(file, &contents, &status) < 0 || match.kind >= GUARD_PROTECTED) {
        match.reason = match.kind >= GUARD_PROTECTED ? match.reason : "guarded, and over the limit of 16 MiB";
        if (is_whole)
            keeper_link_refuse(file->slot, file->path, &match);
        return;
    }
    if (contents.mode == file->judged.mode && versions_covers(&file->judged, &contents))
        return;
    bool has_place = has_turn && target_at(file->path, &target) == 0;
    bool may_be_whole = is_whole || contents.bytes.size || (file->is_exclusive && match.kind == GUARD_FILE);
    file->is_in_place = has_place && may_be_whole && may_install(file->slot, &target, &match, &contents) &&
                        guarded_files_install(file->slot, &target, &contents, &status.st_mtim) == 0;
    if (!file->is_in_place && !is_whole)
        return;
    if (!file->is_in_place && has_place)
        admission_hold(file->slot, &target, &match, &contents);
    else if (!file->is_in_place)
        guarded_files_hold(file->slot, file->path, &match, &contents);
    versions_free_contents(&file->judged);
    file->judged = contents;
    contents.bytes = (struct buffer){ 0 };
}

int pending_files_settle_closed(void)
{
    uint64_t wait_ms = UINT64_MAX;
    for (struct pending_file *file = files; file < files + file_count;) {
        if (open_files_has_writer(file->fd)) {
            wait_ms = (clock_now_ms() - file++->opened_ms) / 4 + 1;
            continue;
        }
        judge(file, true);
        forget(file);
    }
    return !file_count ? -1 : wait_ms < LONGEST_WAIT_MS ? (int)wait_ms : LONGEST_WAIT_MS;
}

void pending_files_settle(uint32_t slot, bool forget_them)
{
    for (struct pending_file *file = files; file < files + file_count;) {
        if (file->slot == slot)
            judge(file, true);
        if (file->slot == slot && forget_them)
            forget(file);
        else
            file++;
    }
}

static struct pending_file *find_by_path(uint32_t slot, const char *path)
{
    for (size_t i = file_count; i-- > 0;)
        if (files[i].slot == slot && strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

bool pending_files_has(uint32_t slot, const char *path)
{
    return find_by_path(slot, path);
}

int pending_files_rename(uint32_t slot, const char *from, const char *to)
{
    struct pending_file *file = find_by_path(slot, from);
    char *path = file ? strdup(to) : NULL;
    if (!path)
        return file ? ENOMEM : ENOENT;
    free(file->path);
    file->path = path;
    file->judged.mode = 0;
    file->is_in_place = file->is_exclusive = false;
    return 0;
}

static struct pending_file *find_by_descriptor(const struct notification *call)
{
    struct stat theirs;
    struct stat ours;
    AUTO_CLOSE int fd = file_count ? caller_open_fd(call, (int)call->args[0]) : -1;
    if (fd < 0 || fstat(fd, &theirs) < 0)
        return NULL;
    for (struct pending_file *file = files; file < files + file_count; file++)
        if (fstat(file->fd, &ours) == 0 && ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev)
            return file;
    return NULL;
}

int pending_files_on_watched_call(const struct notification *call)
{
    struct pending_file *file = find_by_descriptor(call);
    struct stat status;
    if (!file)
        return ANSWER_CONTINUE;
    judge(file, false);
    if (call->call == CALL_CLOSE || !file->is_in_place || lstat(file->path, &status) < 0)
        return ANSWER_CONTINUE;
    return notify_write(call, call->args[call->call == CALL_FSTAT ? 1 : 2], &status, sizeof(status)) < 0 ? errno : 0;
}

/* What the file starts as, and the errors that opening the real one would give. */
static int find_start(const struct request *request, struct target *target, struct guard_contents *start)
{
    int flags = (int)request->values[0];
    const struct guard_contents *held = guarded_files_held(request->call->slot, target->path);
    bool exists = target->state.mode;
    if (held && (!S_ISREG(held->mode) || (flags & O_EXCL)))
        held = NULL;
    if (faccessat(target->dir, exists ? target->name : ".", W_OK, AT_EACCESS) < 0)
        return errno;
    if (held) {
        start->mode = held->mode;
        buffer_add(&start->bytes, held->bytes.data, held->bytes.size);
        return start->bytes.failed ? ENOMEM : 0;
    }
    return exists ? guarded_files_read(target, start) : flags & O_CREAT ? 0 : ENOENT;
}

static bool caller_lacks_fd(const struct notification *call, int number)
{
    AUTO_CLOSE int fd = caller_open_fd(call, number);
    return fd < 0 && errno == EBADF;
}

/* A process that is near the watched numbers could be given one by the kernel at this very moment. */
static int hand_over(const struct notification *call, int fd, bool close_on_exec)
{
    for (int number = FIRST_WATCHED_FD; number < FIRST_WATCHED_FD + WATCHED_FD_COUNT; number++) {
        if (!caller_lacks_fd(call, number - SPARE_FDS))
            break;
        if (caller_lacks_fd(call, number) && notify_return_fd_as(call, fd, number, close_on_exec) >= 0)
            return 0;
    }
    return notify_return_fd(call, fd, close_on_exec) < 0 ? errno : 0;
}

int pending_files_open(const struct request *request, struct target *target)
{
    const struct notification *call = request->call;
    int flags = (int)request->values[0];
    AUTO_CONTENTS start = { 0 };
    int cause = file_count == MAX_PENDING_FILES ? ENFILE : find_start(request, target, &start);
    if (cause)
        return cause;
    mode_t mode = start.mode ? start.mode : (mode_t)request->values[1] & ~(mode_t)caller_umask(call);
    /* Both are opened anew, since the kernel counts no writer for the first descriptor of such a file. */
    AUTO_CLOSE int memory =
        filesystem_open_memory(target->name, start.bytes.data, flags & O_TRUNC ? 0 : start.bytes.size);
    AUTO_CLOSE int ours = memory < 0 ? -1 : descriptor_reopen(memory, O_RDONLY);
    AUTO_CLOSE int theirs = ours < 0 ? -1 : descriptor_reopen(memory, flags & (O_ACCMODE | O_APPEND | O_NONBLOCK));
    AUTO_FREE char *path = strdup(target->path);
    if (theirs < 0 || !path || fchmod(ours, mode & ACCESSPERMS) < 0)
        return errno;
    if ((cause = hand_over(call, theirs, flags & O_CLOEXEC)))
        return cause;
    /* A file that is written anew counts as changed, if only in its time. */
    if (flags & O_TRUNC)
        start.mode = 0;
    files[file_count++] = (struct pending_file){ call->slot,     take_pointer(&path), take_fd(&ours),
                                                 clock_now_ms(), .judged = start,     .is_exclusive = flags & O_EXCL };
    start.bytes = (struct buffer){ 0 };
    return ANSWER_GIVEN;
}
