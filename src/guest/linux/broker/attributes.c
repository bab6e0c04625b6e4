#include "guest/linux/broker/attributes.h"

#include "base/scope.h"
#include "guest/linux/broker/acls.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/open_files.h"
#include "guest/linux/broker/ownership.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/broker/turn.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

/* The request, with what it has in the caller's memory. */
struct change {
    const struct request *request;
    struct timespec times[2];
    char name[PATH_MAX];
    char *value;
};

static void change_free(struct change *change)
{
    free(change->value);
}

static int read_xattr(struct change *change)
{
    const struct request *request = change->request;
    size_t size = request->values[2];
    if (notify_read_path(request->call, request->values[0], change->name) < 0)
        return errno == ENAMETOOLONG ? ERANGE : errno;
    if (size > XATTR_SIZE_MAX)
        return E2BIG;
    if (!size)
        return 0;
    return !(change->value = malloc(size)) || notify_read(request->call, request->values[1], change->value, size) < 0
               ? errno
               : 0;
}

static int read_change(struct change *change)
{
    enum operation operation = change->request->operation;
    if (operation == OPERATION_SET_TIMES)
        return request_read_times(change->request, change->times);
    return operation == OPERATION_SET_XATTR || operation == OPERATION_REMOVE_XATTR ? read_xattr(change) : 0;
}

static bool means_other_group(const struct request *request)
{
    return (gid_t)request->values[1] == OVERFLOW_ID && ownership_lacks_ids();
}

/* An ACL gives the mode too. */
static int limit_mode_of_acl(const struct notification *call, int fd, const char *path)
{
    struct stat status;
    if (!ownership_has_losses(call) || fstat(fd, &status) < 0)
        return 0;
    mode_t mode = ownership_limit_mode(call, fd, status.st_mode);
    return mode == status.st_mode ? 0 : chmod(path, file_mode_to_set(mode, mode));
}

static int set_xattr(const struct change *change, int fd, const char *path)
{
    const struct request *request = change->request;
    const struct buffer value = { .data = change->value, .size = request->values[2] };
    enum acl_kind kind = acl_kind_of(change->name);
    int result = setxattr(path, change->name, value.data, value.size, (int)request->values[3]);
    if (result < 0 && errno == EINVAL && kind != ACL_NONE && value.size && ownership_lacks_ids())
        result = acls_write(request->call, fd, kind, &value);
    return result == 0 && kind == ACL_OF_FILE ? limit_mode_of_acl(request->call, fd, path) : result;
}

/* An id-mapped mount has its own error for an id that it lacks. */
static int change_owner(int fd, uid_t user, gid_t group)
{
    int result = fchownat(fd, "", user, group, AT_EMPTY_PATH);
    errno = result < 0 && errno == EOVERFLOW ? EPERM : errno;
    return result;
}

/* By its path in /proc, which also serves for a link and for a path-only descriptor. */
static long apply(const struct change *change, int fd, mode_t type)
{
    const struct request *request = change->request;
    const uint64_t *values = request->values;
    char path[DESCRIPTOR_PATH_SIZE];
    descriptor_path(fd, path);
    switch (request->operation) {
    case OPERATION_CHMOD:
        if (S_ISLNK(type))
            return errno = EOPNOTSUPP, -1;
        return chmod(path, file_mode_to_set(type, ownership_limit_mode(request->call, fd, (mode_t)values[0])));
    case OPERATION_CHOWN:
        if (means_other_group(request))
            return ownership_copy_group(request, fd);
        return change_owner(fd, (uid_t)values[0], (gid_t)values[1]);
    case OPERATION_SET_TIMES:
        return utimensat(fd, "", change->times, AT_EMPTY_PATH);
    case OPERATION_SET_XATTR:
        return set_xattr(change, fd, path);
    default:
        return removexattr(path, change->name);
    }
}

/* The owner's rights, and whether anyone may execute, once the change is made. An ACL sets them as chmod does. */
static mode_t mode_afterwards(const struct change *change, mode_t mode)
{
    const struct request *request = change->request;
    if (request->operation == OPERATION_CHMOD)
        return (mode & S_IFMT) | ((mode_t)request->values[0] & ACCESSPERMS);
    if (request->operation != OPERATION_SET_XATTR || acl_kind_of(change->name) != ACL_OF_FILE)
        return mode;
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof(entry) <= request->values[2];
         at += sizeof(entry)) {
        memcpy(&entry, change->value + at, sizeof(entry));
        if (entry.e_tag == ACL_USER_OBJ)
            mode = (mode & ~(mode_t)S_IRWXU) | (entry.e_perm & S_IRWXO) << 6;
        else
            mode |= entry.e_perm & ACL_EXECUTE;
    }
    return mode;
}

/* To let a hook be executed is to give it contents that run. Returns ANSWER_CONTINUE if the change may be made. */
static int judge_mode(const struct change *change, struct target *target, const struct guard_match *match)
{
    uint32_t slot = change->request->call->slot;
    mode_t before = target->state.mode;
    mode_t after = mode_afterwards(change, before);
    mode_t needed = match->stays           ? S_IRUSR | S_IXUSR
                    : !match->is_consulted ? 0
                    : S_ISDIR(before)      ? S_IRUSR | S_IXUSR
                                           : S_IRUSR;
    if (before & ~after & needed)
        return keeper_link_refuse(slot, target->path, match);
    if (match->kind != GUARD_FILE || !S_ISREG(before) || (before & S_IXUSR) || !(after & ~before & ANY_EXECUTE))
        return ANSWER_CONTINUE;
    AUTO_CONTENTS contents = { 0 };
    int cause = guarded_files_read(target, &contents);
    contents.mode = after;
    if (cause || admission_allows(slot, target, match, &contents))
        return cause ? cause : ANSWER_CONTINUE;
    return admission_hold(slot, target, match, &contents);
}

/* A command that has written a held file goes on to set its mode. */
static int change_held(const struct change *change, struct target *target, const struct guard_contents *held)
{
    AUTO_CONTENTS contents = { .mode = mode_afterwards(change, held->mode) };
    struct guard_match match = context_classify(target->path, held->mode & S_IFMT);
    if (contents.mode == held->mode)
        return 0;
    int cause = nested_rules_check(target);
    if (cause)
        return cause;
    buffer_add(&contents.bytes, held->bytes.data, held->bytes.size);
    return contents.bytes.failed ? ENOMEM : admission_put(change->request->call->slot, target, &match, &contents, NULL);
}

/* Whether the log's own record of the mode and the times is enough to undo it. */
static bool is_shallow(const struct request *request, const struct file_state *state)
{
    if (request->operation != OPERATION_CHOWN)
        return request->operation == OPERATION_CHMOD || request->operation == OPERATION_SET_TIMES;
    uid_t user = (uid_t)request->values[0];
    gid_t group = (gid_t)request->values[1];
    return (user == (uid_t)-1 || user == state->uid) &&
           (group == (gid_t)-1 || (group == state->gid && !means_other_group(request)));
}

static int change_target(const struct change *change, struct target *target)
{
    const struct request *request = change->request;
    struct record record = { request->call->slot, is_shallow(request, &target->state) ? LOG_ATTRIBUTES : LOG_WRITE,
                             .target = target };
    const struct guard_contents *held = guarded_files_held(record.slot, target->path);
    struct guard_match match;
    if (held && (!target->state.mode || context_classify(target->path, S_IFREG).kind == GUARD_FILE))
        return change_held(change, target, held);
    if (!target->state.mode || target_file(target) < 0)
        return target->state.mode ? errno : ENOENT;
    /* Where commands can change the folder, the name may by now be another file's. */
    if (!context_is_brokered(target->path))
        target_look_at(target->file, "", &target->state, &target->identity);
    int cause = admission_check_file(record.slot, target, &match);
    if (cause || (cause = judge_mode(change, target, &match)) != ANSWER_CONTINUE)
        return cause;
    if (target->dir >= 0 && (cause = record_begin(&record)))
        return cause;
    return record_end_call(&record, apply(change, target->file, target->state.mode));
}

/* Archivers and copiers set all these on the file that they have just written, whose log is still open. Such a file is
 * not guarded, or it would not have been handed out. Returns ANSWER_CONTINUE for any other. */
static int change_open_file(const struct change *change)
{
    const struct notification *call = change->request->call;
    const struct step *step = steps_find(call->slot);
    struct file_state state;
    struct file_identity identity;
    AUTO_CLOSE int fd = caller_copy_fd(call, change->request->paths->dir);
    if (fd >= 0 && !(change->request->flags & AT_EMPTY_PATH) && descriptor_is_path_only(fcntl(fd, F_GETFL)))
        return EBADF;
    if (fd < 0 || !step || target_look_at(fd, "", &state, &identity) || !open_files_has(step, &identity) ||
        (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return ANSWER_CONTINUE;
    return apply(change, fd, state.mode) < 0 ? errno : 0;
}

int attributes_handle(const struct request *request)
{
    AUTO_TARGET(target);
    AUTO(change_free) struct change change;
    change.request = request;
    change.value = NULL;
    int cause = read_change(&change);
    if (cause ||
        (request->paths->lookup == LOOKUP_DESCRIPTOR && (cause = change_open_file(&change)) != ANSWER_CONTINUE))
        return cause;
    return (cause = turn_resolve(request->call, request->paths, &target)) ? cause : change_target(&change, &target);
}
