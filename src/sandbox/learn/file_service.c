#include "sandbox/learn/file_service.h"

#include "sandbox/learn/places.h"

#include <string.h>
#include <sys/socket.h>

enum { CHUNK_BYTES = 256 << 10 };

static bool reply(const struct file_service *service, enum learn_message_type type, uint32_t id,
                  const struct buffer *body)
{
    cordon_error error;
    return message_send(service->socket, &(struct message){ .type = (uint16_t)type, .id = id }, body, -1, &error) == 0;
}

static bool send_entry(void *service, struct host_file *file)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    char link_text[PATH_MAX] = "";
    const struct stat *status = &file->status;
    if (!host_file_is_shown(file) || (S_ISLNK(status->st_mode) && host_file_read_link(file, link_text) < 0))
        return true;
    learn_entry_put(&body, &(struct learn_entry){ path_name(file->path), link_text, status->st_mode,
                                                  (uint64_t)status->st_size, status->st_mtim });
    return reply(service, LEARN_ENTRY, 0, &body);
}

/* Whether `size` more bytes of the user's may go into the sandbox. */
static bool may_send(struct file_service *service, struct host_file *file, uint64_t size)
{
    if (!service->first_read) {
        service->first_read = file;
        service->may_copy = service->close_network(service->owner);
    }
    bool fits = service->may_copy && size <= FILE_SERVICE_MAX_BYTES - service->copied_bytes;
    service->copied_bytes += fits ? size : 0;
    file->uses |= FILE_READ | (fits ? 0 : FILE_NOT_COPIED);
    return fits;
}

static bool send_listing(struct file_service *service, struct host_file *folder)
{
    const struct planner *planner = &service->uses.files.planner;
    /* Many tools list these in passing, and would then look at all that they hold. */
    if (places_is_too_wide(planner, folder->path) || !config_allows_source(&planner->plan->config, folder->path)) {
        folder->uses |= FILE_READ;
        return true;
    }
    return may_send(service, folder, (uint64_t)folder->status.st_size) &&
           host_files_list(&service->uses.files, folder, send_entry, service) == 0;
}

static bool send_bytes(struct file_service *service, struct host_file *file)
{
    AUTO(buffer_free) struct buffer chunk = { 0 };
    AUTO_CLOSE int fd = host_file_open(file);
    uint64_t left = (uint64_t)file->status.st_size;
    if (fd < 0 || !may_send(service, file, left))
        return false;
    while (left) {
        size_t size = left < CHUNK_BYTES ? (size_t)left : CHUNK_BYTES;
        char *room = buffer_reserve(&chunk, size);
        ssize_t got = room ? read(fd, room, size) : -1;
        if (got <= 0)
            return false;
        buffer_commit(&chunk, (size_t)got);
        if (!reply(service, LEARN_BYTES, 0, &chunk))
            return false;
        buffer_truncate(&chunk, 0);
        left -= (uint64_t)got;
    }
    return true;
}

/* Returns false if contents are refused. To the command, what is withheld is simply missing. */
static bool answer(struct file_service *service, uint16_t type, const char *path)
{
    struct host_file *file = host_files_find(&service->uses.files, path);
    if (!file || !text_equal(file->path, path) || !file->status.st_mode)
        return true;
    host_files_inspect(&service->uses.files, file);
    file->uses |= FILE_ASKED_FOR;
    if (type == LEARN_LOOK)
        return send_entry(service, file);
    if (S_ISDIR(file->status.st_mode))
        return file->withheld || send_listing(service, file);
    return !file->withheld && S_ISREG(file->status.st_mode) && send_bytes(service, file);
}

static bool is_clean(const char *path)
{
    char clean[PATH_MAX];
    if (path[0] != '/' || !text_print(clean, sizeof(clean), "%s", path))
        return false;
    path_clean(clean);
    return text_equal(clean, path);
}

static bool handle(struct file_service *service, struct message *message)
{
    const char *path = cursor_string(&message->body);
    if (message->fd_count || !is_clean(path))
        return false;
    switch (message->type) {
    case LEARN_LOOK:
    case LEARN_FETCH:
        return reply(service, LEARN_END, !answer(service, message->type, path), NULL);
    case LEARN_USED:
        if (message->id < USE_COUNT)
            file_uses_note(&service->uses, path, (enum learn_use)message->id);
        return true;
    case LEARN_MENTION:
        variables_note_mention(&service->variables, message->id, path);
        return true;
    case LEARN_FULL:
        service->uses.files.overflowed = true;
        return true;
    default:
        return false;
    }
}

void file_service_run(struct file_service *service)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    cordon_error error;
    for (bool goes_on = true; goes_on && message_receive(service->socket, &message, &storage, -1, &error) == 0;) {
        goes_on = handle(service, &message);
        message_discard_fds(&message);
    }
    shutdown(service->socket, SHUT_RDWR);
}
