#include "guest/linux/broker/single_file.h"

#include "base/scope.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/open_files.h"
#include "guest/linux/broker/opening.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/calls/caller.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

enum { MAX_SAVED_BYTES = 256 << 20 };

bool single_file_is_granted(void)
{
    for (size_t i = 0; i < broker.setup.area_count; i++)
        if (broker.setup.areas[i].kind == AREA_FILE)
            return true;
    return false;
}

static bool is_granted(const struct target *target)
{
    const struct guard_area *root = target->dir >= 0 ? context_root_of(target->path) : NULL;
    return root && root->kind == AREA_FILE;
}

/* Returns a descriptor, or -1 with errno set. */
static int open_on_host(uint32_t slot, const struct target *target, int flags, mode_t mode)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct message reply;
    context_put_file(&body, target->path);
    buffer_put_u32(&body, (uint32_t)flags);
    buffer_put_u32(&body, mode);
    int cause = keeper_link_ask(slot, GUARD_OPEN_FILE, &body, -1, &reply);
    int fd = message_take_fd(&reply, 0);
    errno = cause ? cause : EIO;
    return fd;
}

/* Makes the target the file that has the name now, if any has. Returns 0 or an errno. */
static int follow_name(uint32_t slot, struct target *target)
{
    target_close(target);
    target->state = (struct file_state){ 0 };
    target->identity = (struct file_identity){ 0 };
    /* Whether anyone still writes to it can be told only from a descriptor that reads. */
    if ((target->file = open_on_host(slot, target, O_RDONLY, 0)) < 0 && errno == EACCES)
        target->file = open_on_host(slot, target, O_PATH, 0);
    return target->file >= 0 ? target_refresh(target) : errno == ENOENT ? 0 : errno;
}

/* Returns a descriptor once the old version is saved, or -1 with errno set. */
static int open_to_change(uint32_t slot, struct target *target, int flags, mode_t mode)
{
    bool exists = target->state.mode;
    struct record record = { slot, exists ? LOG_WRITE : LOG_CREATE, target, .type = S_IFREG, .opened = true };
    int cause = record_begin(&record);
    if (cause)
        return errno = cause, -1;
    AUTO_CLOSE int fd = open_on_host(slot, target, exists ? flags & ~O_CREAT : flags | O_CREAT, mode);
    cause = fd < 0 || opening_drop_setid(fd, target->state.mode) < 0 ? errno : exists ? 0 : follow_name(slot, target);
    return (errno = record_end(&record, cause)) ? -1 : take_fd(&fd);
}

static int open_file(const struct request *request, struct target *target)
{
    int flags = opening_flags(request);
    uint32_t slot = request->call->slot;
    bool exists = target->state.mode;
    if (exists ? (flags & O_CREAT) && (flags & O_EXCL) : !(flags & O_CREAT))
        return exists ? EEXIST : ENOENT;
    if (flags & O_DIRECTORY)
        return ENOTDIR;
    int mask = exists ? 0 : caller_umask(request->call);
    int fd = exists && !(flags & (O_ACCMODE | O_TRUNC))
                 ? open_on_host(slot, target, flags & ~O_CREAT, 0)
                 : open_to_change(slot, target, flags, (mode_t)request->values[1] & ~(mode_t)mask);
    return fd < 0 ? errno : opening_hand_over(request, &fd);
}

static int truncate_file(const struct request *request, struct target *target)
{
    if ((int64_t)request->values[0] < 0 || !target->state.mode)
        return target->state.mode ? EINVAL : ENOENT;
    AUTO_CLOSE int fd = open_to_change(request->call->slot, target, O_WRONLY, 0);
    return fd < 0 || ftruncate(fd, (off_t)request->values[0]) < 0 ? errno : 0;
}

static int copy_over(int from, int to, uint64_t size)
{
    off_t copied = 0;
    for (ssize_t count = 1; count > 0 && (uint64_t)copied < size;)
        if ((count = sendfile(to, from, &copied, size - (uint64_t)copied)) < 0)
            return errno;
    return ftruncate(to, copied) < 0 ? errno : 0;
}

/* The folder is not the sandbox's, so the contents are written in place. That also keeps the owner, mode and ACL. */
static int save_by_rename(const struct request *request, struct target *target)
{
    AUTO_TARGET(draft);
    struct guard_match match;
    uint32_t slot = request->call->slot;
    int cause = target_resolve(request->call, request->paths, &draft);
    if (cause || !draft.state.mode || is_granted(&draft))
        return cause ? cause : draft.state.mode ? EBUSY : ENOENT;
    if (request->flags && (request->flags != RENAME_NOREPLACE || target->state.mode))
        return request->flags == RENAME_NOREPLACE ? EEXIST : EINVAL;
    if (!S_ISREG(draft.state.mode) || draft.state.size_bytes > MAX_SAVED_BYTES ||
        !guard_setup_find_area(&broker.setup, draft.path))
        return EBUSY;
    if ((cause = admission_check_file(slot, &draft, &match)) || match.stays || (cause = nested_rules_check(&draft)))
        return cause ? cause : EBUSY;
    AUTO_CLOSE int from = faccessat(draft.dir, ".", W_OK, AT_EACCESS) < 0
                              ? -1
                              : openat(draft.dir, draft.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* What was written to the draft after this would be lost. The file API renames only what is complete. */
    if (from >= 0 && slot < GUARD_FIRST_FILE_SLOT && open_files_has_writer(from) && errno == EAGAIN)
        return EBUSY;
    AUTO_CLOSE int to = from < 0 ? -1 : open_to_change(slot, target, O_WRONLY, draft.state.mode);
    struct record removal = { slot, LOG_REMOVE, .target = &draft };
    if ((cause = to < 0 ? errno : copy_over(from, to, draft.state.size_bytes)) || (cause = record_begin(&removal)))
        return cause;
    return record_end_call(&removal, unlinkat(draft.dir, draft.name, 0));
}

int single_file_handle(const struct request *request)
{
    AUTO_TARGET(target);
    enum operation operation = request->operation;
    const struct path_argument *path = &request->paths[operation == OPERATION_RENAME];
    if (operation == OPERATION_SYMLINK || path->lookup == LOOKUP_DESCRIPTOR ||
        (operation == OPERATION_OPEN && (opening_flags(request) & O_PATH)) ||
        target_resolve(request->call, path, &target) || !is_granted(&target))
        return ANSWER_CONTINUE;
    const struct file_identity mounted = target.identity;
    int cause = nested_rules_check(&target);
    if (cause)
        return ANSWER_CONTINUE; /* the caller's own rulesets know only the mounted file */
    if ((cause = follow_name(request->call->slot, &target)))
        return cause;
    if (operation == OPERATION_OPEN)
        return open_file(request, &target);
    if (operation == OPERATION_TRUNCATE)
        return truncate_file(request, &target);
    if (operation == OPERATION_RENAME)
        return save_by_rename(request, &target);
    /* A change of the mode or the times would go to the old file, and so be lost. */
    bool is_replaced = mounted.device != target.identity.device || mounted.inode != target.identity.inode;
    return is_replaced && operation >= OPERATION_CHMOD ? ESTALE : ANSWER_CONTINUE;
}

/* A 32-bit program's struct stat is another, but its statx is the same. */
int single_file_on_status(const struct notification *call)
{
    AUTO_TARGET(target);
    struct path_argument path;
    bool has_dir = call->call == CALL_NEWFSTATAT || call->call == CALL_STATX;
    uint64_t flags = call->call == CALL_LSTAT ? AT_SYMLINK_NOFOLLOW
                     : has_dir                ? call->args[call->call == CALL_STATX ? 2 : 3]
                                              : 0;
    path.dir = has_dir ? (int)call->args[0] : AT_FDCWD;
    path.lookup = flags & AT_SYMLINK_NOFOLLOW ? LOOKUP_NO_FOLLOW : LOOKUP_FOLLOW;
    if (notify_read_path(call, call->args[has_dir], path.text) < 0 || target_resolve(call, &path, &target) ||
        !is_granted(&target))
        return ANSWER_CONTINUE;
    AUTO_CLOSE int fd = open_on_host(call->slot, &target, O_PATH, 0);
    if (fd < 0)
        return errno;
    if (call->call == CALL_STATX) {
        struct statx status;
        return statx(fd, "", AT_EMPTY_PATH, (unsigned)call->args[3], &status) < 0 ||
                       notify_write(call, call->args[4], &status, sizeof(status)) < 0
                   ? errno
                   : 0;
    }
    struct stat status;
    return fstat(fd, &status) < 0 || notify_write(call, call->args[1 + has_dir], &status, sizeof(status)) < 0 ? errno
                                                                                                              : 0;
}
