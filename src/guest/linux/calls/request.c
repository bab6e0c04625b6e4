#include "guest/linux/calls/request.h"

#include "base/scope.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { LOOKUP_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH };

/* A letter for each argument: d a descriptor, p a path, f flags, v a value. */
static const struct form {
    enum operation operation;
    const char *arguments;
    enum lookup lookup; /* of the first path; a second is always an entry */
    unsigned known_flags;
} forms[NOTIFIED_CALL_COUNT] = {
    [CALL_OPEN] = { OPERATION_OPEN, "pvv" },
    [CALL_OPENAT] = { OPERATION_OPEN, "dpvv" },
    [CALL_CREAT] = { OPERATION_OPEN, "pv" },
    [CALL_MKDIR] = { OPERATION_MAKE_FOLDER, "pv", LOOKUP_ENTRY },
    [CALL_MKDIRAT] = { OPERATION_MAKE_FOLDER, "dpv", LOOKUP_ENTRY },
    [CALL_MKNOD] = { OPERATION_MAKE_NODE, "pv", LOOKUP_ENTRY },
    [CALL_MKNODAT] = { OPERATION_MAKE_NODE, "dpv", LOOKUP_ENTRY },
    [CALL_SYMLINK] = { OPERATION_SYMLINK, "pp" },
    [CALL_SYMLINKAT] = { OPERATION_SYMLINK, "pdp" },
    [CALL_LINK] = { OPERATION_LINK, "pp", LOOKUP_NO_FOLLOW },
    [CALL_LINKAT] = { OPERATION_LINK, "dpdpf", LOOKUP_NO_FOLLOW, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH },
    [CALL_UNLINK] = { OPERATION_REMOVE, "p", LOOKUP_ENTRY },
    [CALL_UNLINKAT] = { OPERATION_REMOVE, "dpf", LOOKUP_ENTRY, AT_REMOVEDIR },
    [CALL_RMDIR] = { OPERATION_REMOVE, "p", LOOKUP_ENTRY },
    [CALL_RENAME] = { OPERATION_RENAME, "pp", LOOKUP_ENTRY },
    [CALL_RENAMEAT] = { OPERATION_RENAME, "dpdp", LOOKUP_ENTRY },
    [CALL_RENAMEAT2] = { OPERATION_RENAME, "dpdpf", LOOKUP_ENTRY, UINT_MAX },
    [CALL_TRUNCATE] = { OPERATION_TRUNCATE, "pv" },
    [CALL_TRUNCATE64] = { OPERATION_TRUNCATE, "pvvv" },
    [CALL_CHMOD] = { OPERATION_CHMOD, "pv" },
    [CALL_FCHMOD] = { OPERATION_CHMOD, "dv", LOOKUP_DESCRIPTOR },
    [CALL_FCHMODAT] = { OPERATION_CHMOD, "dpv" },
    [CALL_FCHMODAT2] = { OPERATION_CHMOD, "dpvf", LOOKUP_FOLLOW, LOOKUP_FLAGS },
    [CALL_CHOWN] = { OPERATION_CHOWN, "pvv" },
    [CALL_LCHOWN] = { OPERATION_CHOWN, "pvv", LOOKUP_NO_FOLLOW },
    [CALL_FCHOWN] = { OPERATION_CHOWN, "dvv", LOOKUP_DESCRIPTOR },
    [CALL_CHOWN32] = { OPERATION_CHOWN, "pvv" },
    [CALL_LCHOWN32] = { OPERATION_CHOWN, "pvv", LOOKUP_NO_FOLLOW },
    [CALL_FCHOWN32] = { OPERATION_CHOWN, "dvv", LOOKUP_DESCRIPTOR },
    [CALL_FCHOWNAT] = { OPERATION_CHOWN, "dpvvf", LOOKUP_FOLLOW, LOOKUP_FLAGS },
    [CALL_UTIME] = { OPERATION_SET_TIMES, "pv" },
    [CALL_UTIMES] = { OPERATION_SET_TIMES, "pv" },
    [CALL_FUTIMESAT] = { OPERATION_SET_TIMES, "dpv" },
    [CALL_UTIMENSAT] = { OPERATION_SET_TIMES, "dpvf", LOOKUP_FOLLOW, LOOKUP_FLAGS },
    [CALL_UTIMENSAT64] = { OPERATION_SET_TIMES, "dpvf", LOOKUP_FOLLOW, LOOKUP_FLAGS },
    [CALL_SETXATTR] = { OPERATION_SET_XATTR, "pvvvv" },
    [CALL_LSETXATTR] = { OPERATION_SET_XATTR, "pvvvv", LOOKUP_NO_FOLLOW },
    [CALL_FSETXATTR] = { OPERATION_SET_XATTR, "dvvvv", LOOKUP_DESCRIPTOR },
    [CALL_REMOVEXATTR] = { OPERATION_REMOVE_XATTR, "pv" },
    [CALL_LREMOVEXATTR] = { OPERATION_REMOVE_XATTR, "pv", LOOKUP_NO_FOLLOW },
    [CALL_FREMOVEXATTR] = { OPERATION_REMOVE_XATTR, "dv", LOOKUP_DESCRIPTOR },
};

enum operation request_operation(enum notified_call call)
{
    return forms[call].operation;
}

static uint64_t widen_id(uint64_t id)
{
    return (uint16_t)id == UINT16_MAX ? UINT32_MAX : (uint16_t)id;
}

/* Puts the values of the older and the 32-bit forms as the newest has them. */
static void unify_values(struct request *request)
{
    const struct notification *call = request->call;
    uint64_t *values = request->values;
    bool has_short_ids = call->call == CALL_CHOWN || call->call == CALL_LCHOWN || call->call == CALL_FCHOWN;
    size_t low_half = THIS_MACHINE == MACHINE_AARCH64; /* arm starts a pair at an even register */
    if (call->call == CALL_CREAT) {
        values[1] = values[0];
        values[0] = O_WRONLY | O_CREAT | O_TRUNC;
    } else if (call->call == CALL_RMDIR) {
        request->flags = AT_REMOVEDIR;
    } else if (call->call == CALL_TRUNCATE64) {
        values[0] = values[low_half] | values[low_half + 1] << 32;
    } else if (call->narrow && call->call == CALL_TRUNCATE) {
        values[0] = (uint64_t)(int32_t)values[0];
    } else if (call->narrow && has_short_ids) {
        values[0] = widen_id(values[0]);
        values[1] = widen_id(values[1]);
    }
}

static enum lookup choose_lookup(const struct request *request, const struct form *form)
{
    uint64_t open_flags = request->operation == OPERATION_OPEN ? request->values[0] : 0;
    unsigned flags = request->operation == OPERATION_RENAME ? 0 : request->flags;
    if ((open_flags & O_NOFOLLOW) || (open_flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL) ||
        (flags & AT_SYMLINK_NOFOLLOW))
        return LOOKUP_NO_FOLLOW;
    return flags & AT_SYMLINK_FOLLOW ? LOOKUP_FOLLOW : form->lookup;
}

static int read_paths(struct request *request, const uint64_t addresses[2], size_t count)
{
    struct path_argument *first = request->paths;
    if (count == 0 || (request->operation == OPERATION_SET_TIMES && !addresses[0] && first->dir != AT_FDCWD)) {
        first->lookup = LOOKUP_DESCRIPTOR;
        return request->flags ? EINVAL : first->dir < 0 ? EBADF : 0;
    }
    for (size_t i = 0; i < count; i++)
        if (notify_read_path(request->call, addresses[i], request->paths[i].text) < 0)
            return errno;
    if (!first->text[0] && request->operation != OPERATION_RENAME && (request->flags & AT_EMPTY_PATH))
        first->lookup = LOOKUP_DESCRIPTOR;
    return 0;
}

int request_read(const struct notification *call, struct request *request)
{
    const struct form *form = &forms[call->call];
    uint64_t addresses[2] = { 0 };
    size_t path_count = 0;
    size_t value_count = 0;
    request->call = call;
    request->operation = form->operation;
    request->flags = 0;
    memset(request->values, 0, sizeof(request->values));
    request->paths[0].dir = request->paths[1].dir = AT_FDCWD;
    request->paths[0].text[0] = request->paths[1].text[0] = '\0';
    for (size_t i = 0; form->arguments[i]; i++) {
        if (form->arguments[i] == 'd')
            request->paths[path_count].dir = (int)call->args[i];
        else if (form->arguments[i] == 'p')
            addresses[path_count++] = call->args[i];
        else if (form->arguments[i] == 'f')
            request->flags = (unsigned)call->args[i];
        else
            request->values[value_count++] = call->args[i];
    }
    bool has_unknown_flags = request->flags & ~form->known_flags;
    unify_values(request);
    request->paths[0].lookup = choose_lookup(request, form);
    request->paths[1].lookup = LOOKUP_ENTRY;
    return has_unknown_flags ? EINVAL : read_paths(request, addresses, path_count);
}

static int read_numbers(const struct request *request, int64_t *numbers, size_t count)
{
    const struct notification *call = request->call;
    int32_t narrow[4];
    if (!call->narrow || call->call == CALL_UTIMENSAT64)
        return notify_read(call, request->values[0], numbers, count * sizeof(*numbers));
    if (notify_read(call, request->values[0], narrow, count * sizeof(*narrow)) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        numbers[i] = narrow[i];
    return 0;
}

int request_read_times(const struct request *request, struct timespec times[2])
{
    enum notified_call call = request->call->call;
    bool in_seconds = call == CALL_UTIME;
    bool in_microseconds = call == CALL_UTIMES || call == CALL_FUTIMESAT;
    int64_t numbers[4] = { 0 };
    times[0] = times[1] = (struct timespec){ .tv_nsec = UTIME_NOW };
    if (!request->values[0])
        return 0;
    if (read_numbers(request, numbers, in_seconds ? 2 : 4) < 0)
        return errno;
    for (size_t i = 0; i < 2; i++) {
        int64_t fraction = in_seconds ? 0 : numbers[2 * i + 1];
        if (call == CALL_UTIMENSAT64)
            fraction = (uint32_t)fraction; /* the upper half is padding */
        if (in_microseconds && (fraction < 0 || fraction >= 1000000))
            return EINVAL;
        times[i] = (struct timespec){ numbers[in_seconds ? i : 2 * i], in_microseconds ? fraction * 1000 : fraction };
    }
    return 0;
}
