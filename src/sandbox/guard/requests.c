#include "sandbox/guard/requests.h"

#include "base/path.h"
#include "base/scope.h"
#include "providers/common/view_entry.h"
#include "sandbox/guard/access.h"
#include "sandbox/guard/single_file.h"
#include "workspace/guard/guard.h"

#include <fcntl.h>

static int take_file(struct guard_request *request, struct root_file *file)
{
    struct guard_service *service = request->step->service;
    struct cursor *body = &request->message->body;
    file->root = cursor_u8(body);
    file->path = cursor_string(body);
    errno = EINVAL;
    if (body->failed || file->root >= service->area_count || !service->roots[file->root])
        return -1;
    const struct entry *root = service->roots[file->root];
    bool is_single = S_ISREG(root->mode);
    if (is_single && file->path[0])
        return -1;
    if (is_single)
        file->path = path_name(root->source);
    if (service->root_fds[file->root] < 0)
        service->root_fds[file->root] = is_single ? single_file_open_folder(root) : view_entry_open_source(root);
    return file->root_fd = service->root_fds[file->root];
}

static struct recording *recording_of(struct guard_request *request)
{
    struct guard_step *step = request->step;
    if (!step->recording)
        step->recording = recording_begin(&step->origin);
    return step->recording;
}

static struct history *history_of(struct guard_request *request)
{
    struct guard_service *service = request->step->service;
    if (!service->history)
        service->history = history_open(&service->origin);
    return service->history;
}

/* Any other kind of file could block its reader, or grow while it is read. */
static int contents_of(const struct guard_request *request)
{
    struct stat status;
    int fd = request->message->fd_count == 1 ? request->message->fds[0] : -1;
    errno = EINVAL;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= GUARD_MAX_FILE_BYTES ? fd : -1;
}

static int open_log(struct guard_request *request)
{
    return recording_of(request) && (request->reply_fd = recording_open_log(request->step->recording)) >= 0 ? 0 : -1;
}

static int cut_log(struct guard_request *request)
{
    if (request->step->recording)
        recording_note_cut(request->step->recording, (int)cursor_u32(&request->message->body));
    return 0;
}

static int save(struct guard_request *request)
{
    struct cursor *body = &request->message->body;
    struct root_file file;
    if (take_file(request, &file) < 0 || !recording_of(request))
        return -1;
    uint64_t inode = cursor_u64(body);
    uint32_t number = cursor_u32(body);
    return recording_save(request->step->recording, &file, inode, number,
                          cursor_u8(body) == SAVE_FOR_REMOVAL ? SAVE_FOR_REMOVAL : SAVE_FOR_CHANGE);
}

static int drop_saved(struct guard_request *request)
{
    if (request->step->recording)
        recording_drop_saved(request->step->recording, cursor_u32(&request->message->body));
    return 0;
}

static int hold(struct guard_request *request)
{
    struct cursor *body = &request->message->body;
    struct root_file file;
    if (take_file(request, &file) < 0 || contents_of(request) < 0 || !recording_of(request))
        return -1;
    mode_t mode = cursor_u32(body);
    uint8_t kind = cursor_u8(body);
    return recording_hold(request->step->recording, &file, mode, kind, cursor_string(body), contents_of(request));
}

static int drop_held(struct guard_request *request)
{
    struct root_file file;
    if (take_file(request, &file) < 0)
        return -1;
    if (request->step->recording)
        recording_drop_held(request->step->recording, &file);
    return 0;
}

static int open_file(struct guard_request *request)
{
    struct cursor *body = &request->message->body;
    struct root_file file;
    if (take_file(request, &file) < 0)
        return -1;
    const struct entry *root = request->step->service->roots[file.root];
    uint32_t flags = cursor_u32(body);
    errno = EINVAL;
    return S_ISREG(root->mode) ? (request->reply_fd = single_file_open(root, flags, cursor_u32(body))) : -1;
}

static int note_repository(struct guard_request *request)
{
    struct root_file file;
    if (take_file(request, &file) < 0 || !history_of(request))
        return -1;
    return history_note_repository(history_of(request), request->step, &file);
}

static int note_version(struct guard_request *request)
{
    struct root_file file;
    if (take_file(request, &file) < 0 || contents_of(request) < 0 || !history_of(request))
        return -1;
    history_note_version(history_of(request), &file, cursor_u32(&request->message->body), contents_of(request));
    return 0;
}

static int find_in_history(struct guard_request *request)
{
    struct root_file file;
    if (take_file(request, &file) < 0 || contents_of(request) < 0 || !history_of(request))
        return -1;
    bool found = history_has(history_of(request), &file, cursor_u32(&request->message->body), contents_of(request));
    errno = ENOENT;
    return found ? 0 : -1;
}

static int take_proven_file(struct guard_request *request, size_t index, struct access_file *file)
{
    const struct message *message = request->message;
    struct root_file name;
    if (take_file(request, &name) < 0)
        return -1;
    return guard_access_open(request->step->service, &name, index < message->fd_count ? message->fds[index] : -1, file);
}

static int read_acl(struct guard_request *request)
{
    AUTO_ACCESS_FILE(file);
    return take_proven_file(request, 0, &file) < 0
               ? -1
               : guard_access_read_acl(&file, cursor_u8(&request->message->body), request->reply);
}

static int write_acl(struct guard_request *request)
{
    struct cursor *body = &request->message->body;
    AUTO_ACCESS_FILE(file);
    AUTO(buffer_free) struct buffer acl = { 0 };
    if (take_proven_file(request, 0, &file) < 0)
        return -1;
    uint8_t kind = cursor_u8(body);
    buffer_add(&acl, body->at, body->left);
    return guard_access_write_acl(&file, kind, &acl);
}

static int copy_group(struct guard_request *request)
{
    const struct message *message = request->message;
    AUTO_ACCESS_FILE(file);
    return take_proven_file(request, 0, &file) < 0
               ? -1
               : guard_access_copy_group(&file, message->fds + 1, message->fd_count - 1U);
}

static int pass_on_access(struct guard_request *request)
{
    struct cursor *body = &request->message->body;
    AUTO_ACCESS_FILE(file);
    AUTO_ACCESS_FILE(old);
    if (take_proven_file(request, 0, &file) < 0 || take_proven_file(request, 1, &old) < 0)
        return -1;
    mode_t mode = cursor_u32(body);
    return guard_access_pass_on(&old, &file, mode, cursor_u8(body));
}

int guard_requests_serve(struct guard_request *request)
{
    static const struct {
        uint16_t type;
        int (*serve)(struct guard_request *request); /* -1 with errno set */
    } handlers[] = {
        { GUARD_OPEN_LOG, open_log },
        { GUARD_CUT_LOG, cut_log },
        { GUARD_SAVE, save },
        { GUARD_DROP_SAVED, drop_saved },
        { GUARD_HOLD, hold },
        { GUARD_DROP_HELD, drop_held },
        { GUARD_OPEN_FILE, open_file },
        { GUARD_NOTE_REPOSITORY, note_repository },
        { GUARD_NOTE_VERSION, note_version },
        { GUARD_FIND_IN_HISTORY, find_in_history },
        { GUARD_READ_ACL, read_acl },
        { GUARD_WRITE_ACL, write_acl },
        { GUARD_COPY_GROUP, copy_group },
        { GUARD_PASS_ON_ACCESS, pass_on_access },
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (handlers[i].type == request->message->type)
            return handlers[i].serve(request) < 0 ? errno : 0;
    return ENOSYS;
}
