#include "guest/linux/broker/names.h"

#include "base/path.h"
#include "base/scope.h"
#include "guest/linux/broker/admission.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/nested_rules.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/broker/turn.h"
#include "guest/linux/calls/caller.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* False if the kernel is to have the call: it is not the broker's, or it will fail. */
static bool find_free_name(const struct notification *call, const struct path_argument *argument, bool is_folder,
                           struct target *target)
{
    return turn_resolve(call, argument, target) == 0 && context_is_brokered(target->path) && !target->state.mode &&
           (is_folder || strcmp(target->entry, target->name) == 0);
}

/* A FIFO in a guarded file's place would let a command choose the contents at each read. */
static int begin_creation(struct record *record)
{
    struct guard_match match;
    const struct guard_change change = { .to = record->target->path, .type = record->type };
    int cause = admission_check(record->slot, record->target, record->type, &match);
    if (!cause && match.kind)
        cause = keeper_link_refuse(record->slot, change.to, &match);
    return cause || (cause = admission_prepare(record->slot, &change, true)) ? cause : record_begin(record);
}

/* A folder that was made for --write would not have been there, so the command may expect to make it. */
static bool claim_new_folder(const struct request *request)
{
    AUTO_TARGET(target);
    const struct strings *folders = &broker.setup.new_folders;
    if (!folders->count || target_resolve(request->call, request->paths, &target))
        return false;
    for (size_t i = 0; i < folders->count; i++) {
        if (strcmp(folders->items[i], target.path) == 0) {
            folders->items[i][0] = '\0';
            return S_ISDIR(target.state.mode);
        }
    }
    return false;
}

int names_make_folder(const struct request *request)
{
    AUTO_TARGET(target);
    struct record record = { request->call->slot, LOG_CREATE, &target, .type = S_IFDIR };
    if (!find_free_name(request->call, request->paths, true, &target))
        return claim_new_folder(request) ? 0 : ANSWER_CONTINUE;
    int cause = begin_creation(&record);
    return cause ? cause
                 : record_end_call(&record, PERFORM(request->call, true, SYS_mkdirat, WORD(target.dir),
                                                    WORD(target.name), request->values[0]));
}

int names_make_node(const struct request *request)
{
    AUTO_TARGET(target);
    mode_t type = request->values[0] & S_IFMT ? request->values[0] & S_IFMT : S_IFREG;
    struct record record = { request->call->slot, LOG_CREATE, &target, .type = type };
    if (!find_free_name(request->call, request->paths, false, &target))
        return ANSWER_CONTINUE;
    if (type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
        return type == S_IFCHR || type == S_IFBLK || type == S_IFDIR ? EPERM : EINVAL;
    int cause = begin_creation(&record);
    return cause ? cause
                 : record_end_call(&record, PERFORM(request->call, true, SYS_mknodat, WORD(target.dir),
                                                    WORD(target.name), request->values[0]));
}

int names_symlink(const struct request *request)
{
    AUTO_TARGET(target);
    AUTO_CONTENTS link = { .mode = S_IFLNK | ACCESSPERMS };
    struct guard_match match;
    struct record record = { request->call->slot, LOG_CREATE, &target, .type = S_IFLNK };
    const char *text = request->paths[0].text;
    if (!text[0] || !find_free_name(request->call, &request->paths[1], false, &target))
        return ANSWER_CONTINUE;
    int cause = admission_check(record.slot, &target, S_IFLNK, &match);
    buffer_add_text(&link.bytes, text);
    if (cause || link.bytes.failed)
        return cause ? cause : ENOMEM;
    if (match.kind && !admission_allows(record.slot, &target, &match, &link))
        return admission_hold(record.slot, &target, &match, &link);
    const struct guard_change change = { .to = target.path, .type = S_IFLNK, .contents = &link };
    if ((!match.kind && (cause = admission_prepare(record.slot, &change, true))) || (cause = record_begin(&record)))
        return cause;
    return record_end_call(
        &record, PERFORM(request->call, false, SYS_symlinkat, WORD(text), WORD(target.dir), WORD(target.name)));
}

bool names_share_root(const struct target *from, const struct target *to)
{
    return context_root_of(from->path) == context_root_of(to->path);
}

static int link_to_guarded(uint32_t slot, struct target *file, struct target *name, const struct guard_match *match)
{
    AUTO_CONTENTS contents = { 0 };
    int cause = nested_rules_check(file);
    if (cause || (cause = guarded_files_read(file, &contents)))
        return cause;
    return admission_put(slot, name, match, &contents, &file->state.modified);
}

/* Programs that are refused a link make a copy. */
static int check_link_source(uint32_t slot, const struct target *file)
{
    struct guard_match match;
    if (file->dir < 0 && file->state.link_count)
        return ENOENT;
    return S_ISDIR(file->state.mode) || admission_check_file(slot, file, &match) || match.kind ? EPERM : 0;
}

int names_link(const struct request *request)
{
    AUTO_TARGET(file);
    AUTO_TARGET(name);
    char path[DESCRIPTOR_PATH_SIZE];
    struct guard_match match;
    struct record record = { request->call->slot, LOG_LINK, &name, .other = &file };
    if (turn_resolve(request->call, request->paths, &file) || !file.state.mode ||
        !find_free_name(request->call, &request->paths[1], false, &name))
        return ANSWER_CONTINUE;
    int cause = names_share_root(&file, &name) ? check_link_source(record.slot, &file) : EXDEV;
    if (cause && cause != EXDEV && faccessat(name.dir, ".", W_OK, AT_EACCESS) < 0)
        return errno; /* which the kernel finds first */
    if (cause || (cause = admission_check(record.slot, &name, file.state.mode, &match)))
        return cause;
    if (match.kind)
        return link_to_guarded(record.slot, &file, &name, &match);
    const struct guard_change change = { .to = name.path, .type = file.state.mode & S_IFMT };
    record.opened = !file.state.link_count;
    if (target_file(&file) < 0)
        return errno;
    if ((cause = admission_prepare(record.slot, &change, true)) || (cause = record_begin(&record)))
        return cause;
    return record_end_call(&record, PERFORM(request->call, false, SYS_linkat, WORD(AT_FDCWD),
                                            WORD(descriptor_path(file.file, path)), WORD(name.dir), WORD(name.name),
                                            AT_SYMLINK_FOLLOW));
}

int names_remove(const struct request *request)
{
    AUTO_TARGET(target);
    struct guard_match match;
    struct record record = { request->call->slot, LOG_REMOVE, .target = &target };
    bool wants_folder = request->flags & AT_REMOVEDIR;
    if (turn_resolve(request->call, request->paths, &target) || !context_is_brokered(target.path))
        return ANSWER_CONTINUE;
    if (!target.state.mode && guarded_files_held(record.slot, target.path) && nested_rules_check(&target))
        return EACCES;
    if (!target.state.mode)
        return !wants_folder && guarded_files_drop_held(record.slot, target.path) ? 0 : ANSWER_CONTINUE;
    /* As for a mount point, which it is not where there are no namespaces. */
    if (wants_folder && context_root_of(target.path) && strcmp(context_root_of(target.path)->path, target.path) == 0)
        return EBUSY;
    int cause = admission_check(record.slot, &target, target.state.mode, &match);
    if (cause || match.stays)
        return cause ? cause : keeper_link_refuse(record.slot, target.path, &match);
    if (match.kind && !wants_folder) {
        guarded_files_remember(record.slot, &target);
        guarded_files_drop_held(record.slot, target.path);
    }
    /* Programs try one kind of removal and then the other. */
    if (wants_folder == S_ISDIR(target.state.mode) && (cause = record_begin(&record)))
        return cause;
    return record_end_call(
        &record, PERFORM(request->call, false, SYS_unlinkat, WORD(target.dir), WORD(target.entry), request->flags));
}

/* A socket goes by the very path that it was bound to, which the kernel resolves anew. That is safe if it has no link,
 * since no command can change what lies on the way. Returns the folder from which `address` then starts. */
static int open_start_of(const struct target *target, struct sockaddr_un *address, socklen_t *size)
{
    char folder[PATH_MAX];
    if (!target->is_literal) {
        if (strlen(target->name) >= sizeof(address->sun_path))
            return errno = ENAMETOOLONG, -1;
        *size = (socklen_t)(stpcpy(address->sun_path, target->name) + 1 - (char *)address);
        return fcntl(target->dir, F_DUPFD_CLOEXEC, 0);
    }
    stpcpy(folder, target->path);
    const char *end = address->sun_path + strnlen(address->sun_path, sizeof(address->sun_path));
    for (const char *at = address->sun_path; at < end; at++)
        if (*at != '/' && (at == address->sun_path || at[-1] == '/') && (*at != '.' || (at + 1 < end && at[1] != '/')))
            path_to_parent(folder);
    return open_without_links(AT_FDCWD, folder);
}

static int bind_from(const struct notification *call, const struct target *target, struct sockaddr_un *address,
                     socklen_t size)
{
    AUTO_CLOSE int socket = caller_copy_fd(call, (int)call->args[0]);
    AUTO_CLOSE int start = socket < 0 ? -1 : open_start_of(target, address, &size);
    AUTO_CLOSE int own = start < 0 ? -1 : open_path_only(AT_FDCWD, "/proc/self/cwd", 0);
    if (own < 0 || fchdir(start) < 0)
        return errno;
    int cause = PERFORM(call, true, SYS_bind, WORD(socket), WORD(address), size) < 0 ? errno : 0;
    return fchdir(own) < 0 && chdir("/") < 0 ? errno : cause;
}

int names_bind(const struct notification *call)
{
    AUTO_TARGET(target);
    struct sockaddr_un address = { 0 };
    struct path_argument argument = { AT_FDCWD, LOOKUP_ENTRY, "" };
    struct record record = { call->slot, LOG_CREATE, &target, .type = S_IFSOCK };
    socklen_t size = (socklen_t)call->args[2];
    if (size > sizeof(address) || notify_read(call, call->args[1], &address, size) < 0 || address.sun_family != AF_UNIX)
        return ANSWER_CONTINUE;
    memcpy(argument.text, address.sun_path, sizeof(address.sun_path));
    if (!find_free_name(call, &argument, false, &target))
        return ANSWER_CONTINUE;
    int cause = begin_creation(&record);
    return cause ? cause : record_end(&record, bind_from(call, &target, &address, size));
}
