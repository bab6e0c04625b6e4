#include "guest/linux/broker/acls.h"

#include "base/scope.h"
#include "guest/linux/broker/context.h"
#include "guest/linux/broker/ownership.h"

#include <fcntl.h>

static int find_file(const struct notification *call, struct target *target)
{
    struct path_argument argument;
    argument.dir = call->call == CALL_FGETXATTR ? (int)call->args[0] : AT_FDCWD;
    argument.lookup = call->call == CALL_FGETXATTR   ? LOOKUP_DESCRIPTOR
                      : call->call == CALL_LGETXATTR ? LOOKUP_NO_FOLLOW
                                                     : LOOKUP_FOLLOW;
    argument.text[0] = '\0';
    if (argument.lookup != LOOKUP_DESCRIPTOR && notify_read_path(call, call->args[0], argument.text) < 0)
        return -1;
    return target_resolve(call, &argument, target) || !context_root_of(target->path) ? -1 : target_file(target);
}

/* Returns whether it has answered. The kernel can answer all the rest, and say best what is wrong with a call. */
static bool answer_read(const struct notification *call)
{
    char name[PATH_MAX];
    AUTO_TARGET(target);
    AUTO(buffer_free) struct buffer acl = { 0 };
    AUTO(buffer_free) struct buffer rest = { 0 };
    AUTO(message_close_fds) struct message reply = { 0 };
    enum acl_kind kind = notify_read_path(call, call->args[1], name) < 0 ? ACL_NONE : acl_kind_of(name);
    if (kind == ACL_NONE || find_file(call, &target) < 0 || acl_read(target.file, kind, &acl) < 0 ||
        !acl_has_unnamed_id(&acl))
        return false;
    buffer_put_u8(&rest, kind);
    if (ownership_ask(call->slot, GUARD_READ_ACL, &target, &rest, NULL, 0, &reply) || !reply.body.left ||
        reply.body.left > call->args[3] || notify_write(call, call->args[2], reply.body.at, reply.body.left) < 0)
        return false;
    notify_return_number(call, (int)reply.body.left);
    return true;
}

static void on_get_xattr(void *owner, const struct notification *call)
{
    (void)owner;
    if (!answer_read(call))
        notify_continue(call);
}

int acls_register(struct loop *loop, cordon_error *error)
{
    static const enum notified_call calls[] = { CALL_GETXATTR, CALL_LGETXATTR, CALL_FGETXATTR };
    /* Its size lies in memory. Programs fall back to the older forms. */
    int status = notify_register(loop, CALL_GETXATTRAT, NOTIFY_REQUIRED, NULL, NULL, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(calls); i++)
        status = notify_register(loop, calls[i], NOTIFY_REQUIRED, on_get_xattr, NULL, error);
    return status;
}

int acls_write(const struct notification *call, int fd, enum acl_kind kind, const struct buffer *acl)
{
    AUTO_TARGET(target);
    AUTO(buffer_free) struct buffer rest = { 0 };
    buffer_put_u8(&rest, kind);
    buffer_add(&rest, acl->data, acl->size);
    int cause = target_of_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), &target);
    if (!cause && !(cause = ownership_ask(call->slot, GUARD_WRITE_ACL, &target, &rest, NULL, 0, NULL)))
        return 0;
    if (kind == ACL_OF_FILE)
        ownership_note_lost_acl(call, fd, acl_safe_mode(acl));
    errno = cause;
    return -1;
}
