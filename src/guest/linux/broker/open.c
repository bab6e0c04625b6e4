#include "guest/linux/broker/open.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/opening.h"
#include "guest/linux/broker/pending_files.h"
#include "guest/linux/broker/reads.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/broker/slow_open.h"
#include "guest/linux/broker/turn.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/syscall.h>

static bool asks_to_write(int flags)
{
    return (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR;
}

bool open_may_continue(const struct request *request)
{
    if (request->operation == OPERATION_TRUNCATE)
        return false;
    int flags = opening_flags(request);
    return (flags & O_PATH) || asks_to_write(flags) || reads_is_trusted(request->call) ||
           (!broker.judges_reads && !(flags & O_TRUNC));
}

/* For a call that is not the broker's to make, or that will fail: the kernel knows best how. */
static int leave(const struct request *request, int cause)
{
    return open_may_continue(request) ? ANSWER_CONTINUE : cause;
}

/* The guest has more rights there than the caller, over itself above all. */
static bool is_in_proc(const struct target *target)
{
    return path_within(target->path, "/proc");
}

static int create_file(const struct request *request, struct target *target)
{
    uint32_t slot = request->call->slot;
    struct record creation = { slot, LOG_CREATE, target, .type = S_IFREG, .opened = true };
    struct record removal = { slot, LOG_REMOVE, .target = target };
    int cause = admission_prepare(slot, &(struct guard_change){ .to = target->path, .type = S_IFREG }, true);
    if (cause || (cause = record_begin(&creation)))
        return cause;
    int fd = opening_by_name(request, target, opening_flags(request) | O_EXCL);
    if ((cause = record_end_call(&creation, fd)))
        return cause;
    /* The kernel finds out that the caller has no descriptor to spare before it makes the file. */
    if ((cause = opening_hand_over(request, &fd)) == EMFILE && record_begin(&removal) == 0)
        record_end_call(&removal, unlinkat(target->dir, target->name, 0));
    return cause;
}

static int truncate_file(const struct request *request, int fd, off_t length)
{
    char path[DESCRIPTOR_PATH_SIZE];
    return (int)PERFORM(request->call, false, SYS_truncate, WORD(descriptor_path(fd, path)), WORD(length));
}

/* Nothing is lost until the old version has been saved and the caller has its descriptor. */
static int open_to_change(const struct request *request, struct target *target)
{
    char path[DESCRIPTOR_PATH_SIZE];
    int flags = opening_flags(request);
    struct record record = { request->call->slot, LOG_WRITE, target, .opened = true };
    AUTO_CLOSE int fd = opening_existing(request, target);
    /* The truncation would find that out only once the caller has a descriptor, which cannot be taken back. */
    if (fd >= 0 && !asks_to_write(flags) && faccessat(AT_FDCWD, descriptor_path(fd, path), W_OK, AT_EACCESS) < 0)
        return errno;
    int cause = fd < 0 ? errno : target->dir < 0 ? 0 : record_begin(&record);
    if (cause)
        return cause;
    int number =
        opening_drop_setid(fd, target->state.mode) < 0 ? -1 : notify_add_fd(request->call, fd, flags & O_CLOEXEC);
    if ((cause = record_end_call(&record, number >= 0 && (flags & O_TRUNC) ? truncate_file(request, fd, 0) : number)))
        return cause;
    close_fd(&fd);
    notify_return_number(request->call, number);
    return ANSWER_GIVEN;
}

/* A socket cannot be opened, and the attempt gives the reason. */
static int open_fifo_or_socket(const struct request *request, struct target *target)
{
    int fd = opening_existing(request, target);
    if (fd < 0 && errno == ENXIO && S_ISFIFO(target->state.mode) && !(opening_flags(request) & O_NONBLOCK))
        return slow_open_start(request->call, target, opening_flags(request));
    return fd < 0 ? errno : opening_hand_over(request, &fd);
}

static int open_unnamed(const struct request *request, struct target *target)
{
    struct guard_match match;
    int cause = admission_check(request->call->slot, target, S_IFDIR, &match);
    int fd = cause ? -1 : opening_by_name(request, target, opening_flags(request));
    return cause ? cause : fd < 0 ? errno : opening_hand_over(request, &fd);
}

static int open_regular_file(const struct request *request, struct target *target)
{
    struct guard_match match;
    uint32_t slot = request->call->slot;
    int cause = target->state.mode ? admission_check_file(slot, target, &match)
                                   : admission_check(slot, target, S_IFREG, &match);
    if (cause)
        return cause;
    if (match.kind)
        return pending_files_open(request, target);
    return target->state.mode ? open_to_change(request, target) : create_file(request, target);
}

/* For a folder, a link or a missing name, which the flags cannot open: the kernel knows with which error. */
static int leave_to_fail(const struct request *request, const struct target *target)
{
    if (open_may_continue(request) || target->dir < 0)
        return leave(request, S_ISDIR(target->state.mode) ? EISDIR : EACCES);
    AUTO_CLOSE int fd = opening_by_name(request, target, opening_flags(request) | O_NONBLOCK);
    return fd < 0 ? errno : EACCES;
}

static int open_to_write(const struct request *request, struct target *target)
{
    mode_t type = target->state.mode & S_IFMT;
    int cause = broker.judges_reads ? reads_check(request, target) : 0;
    if (cause)
        return cause;
    if (!type && !(opening_flags(request) & O_CREAT) && !guarded_files_held(request->call->slot, target->path))
        return ENOENT;
    if (is_in_proc(target))
        return leave(request, EACCES);
    if (type == S_IFIFO || type == S_IFSOCK)
        return open_fifo_or_socket(request, target);
    return !type || type == S_IFREG ? open_regular_file(request, target) : leave(request, EACCES);
}

static int open_target(const struct request *request, struct target *target)
{
    int flags = opening_flags(request);
    mode_t type = target->state.mode & S_IFMT;
    bool changes = asks_to_write(flags) || (flags & O_TRUNC) || (!type && (flags & O_CREAT));
    bool is_device = type == S_IFCHR || type == S_IFBLK;
    if (broker.judges_reads && !asks_to_write(flags) && (!changes || is_device))
        return (flags & O_TMPFILE) == O_TMPFILE ? EINVAL : reads_open(request, target);
    if (!changes || (!context_is_brokered(target->path) && open_may_continue(request)))
        return leave(request, EACCES);
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return type == S_IFDIR && target->dir >= 0 ? open_unnamed(request, target) : leave(request, ENOTDIR);
    if ((flags & O_DIRECTORY) || type == S_IFDIR || type == S_IFLNK)
        return leave_to_fail(request, target);
    if (type && (flags & O_CREAT) && (flags & O_EXCL))
        return EEXIST;
    return open_to_write(request, target);
}

/* The kernel refuses to make a file whose name ends with a slash as soon as it has found the folder. */
static int fail_for_slash(const struct request *request)
{
    AUTO_TARGET(target);
    struct path_argument entry = *request->paths;
    entry.lookup = LOOKUP_ENTRY;
    int cause = target_resolve(request->call, &entry, &target);
    return cause && cause != EINVAL ? cause : EISDIR;
}

int open_handle(const struct request *request)
{
    if ((opening_flags(request) & O_PATH) ||
        (text_equal(request->paths->text, "/dev/null") && open_may_continue(request)))
        return ANSWER_CONTINUE;
    int creation = opening_flags(request) & (O_CREAT | O_DIRECTORY);
    /* Before Linux 6.4 this would make a file. */
    if (creation == (O_CREAT | O_DIRECTORY))
        return leave(request, EINVAL);
    if (creation == O_CREAT && text_ends_with(request->paths->text, "/") && !open_may_continue(request))
        return fail_for_slash(request);
    /* The host may make, remove or replace the file between the look and the open. */
    for (int tries = 3;;) {
        AUTO_TARGET(target);
        int flags = opening_flags(request);
        bool may_change = asks_to_write(flags) || (flags & (O_CREAT | O_TRUNC));
        int cause = (may_change ? turn_resolve : target_resolve)(request->call, request->paths, &target);
        if (cause)
            return leave(request, cause);
        int answer = open_target(request, &target);
        bool has_changed = answer == ELOOP
                               ? !S_ISLNK(target.state.mode)
                               : (flags & O_CREAT) && !(flags & O_EXCL) && (answer == EEXIST || answer == ENOENT);
        if (--tries == 0 || !has_changed)
            return answer;
    }
}

static int truncate_guarded(const struct request *request, struct target *target, const struct guard_match *match)
{
    AUTO_CONTENTS contents = { 0 };
    uint64_t length = request->values[0];
    int cause =
        faccessat(target->dir, target->name, W_OK, AT_EACCESS) < 0 ? errno : guarded_files_read(target, &contents);
    if (cause || length > GUARD_MAX_FILE_BYTES)
        return cause ? cause : EFBIG;
    while (contents.bytes.size < length && !contents.bytes.failed)
        buffer_put_u8(&contents.bytes, 0);
    buffer_truncate(&contents.bytes, length);
    return contents.bytes.failed ? ENOMEM : admission_put(request->call->slot, target, match, &contents, NULL);
}

int open_handle_truncate(const struct request *request)
{
    AUTO_TARGET(target);
    struct guard_match match;
    struct record record = { request->call->slot, LOG_WRITE, .target = &target };
    int cause = (int64_t)request->values[0] < 0 ? EINVAL : turn_resolve(request->call, request->paths, &target);
    if (cause)
        return cause;
    if (!S_ISREG(target.state.mode) || is_in_proc(&target))
        return !target.state.mode ? ENOENT : S_ISDIR(target.state.mode) ? EISDIR : EINVAL;
    if ((cause = admission_check_file(record.slot, &target, &match)))
        return cause;
    if (match.kind)
        return truncate_guarded(request, &target, &match);
    if (target_file(&target) < 0 || (target.dir >= 0 && (errno = record_begin(&record))))
        return errno;
    return record_end_call(&record, truncate_file(request, target.file, (off_t)request->values[0]));
}
