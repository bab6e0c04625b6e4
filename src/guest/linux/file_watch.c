#include "guest/file_watch.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>

enum { WATCHED_EVENTS = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK };

struct watched {
    int id;
    char *path; /* from the top, which is "" */
};

struct watcher {
    struct files_link *link;
    const struct files_request *request;
    int top, inotify;
    struct watched folders[FILES_MAX_WATCHED];
    size_t count;
    cordon_error *error;
};

static int send_event(const struct watcher *watcher, enum file_event event, const char *path)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u8(&body, event);
    buffer_put_string(&body, path);
    return files_send_body(watcher->link, FILES_EVENT, &body, watcher->error);
}

static struct watched *find(struct watcher *watcher, int id)
{
    for (size_t i = 0; i < watcher->count; i++)
        if (watcher->folders[i].id == id)
            return &watcher->folders[i];
    return NULL;
}

static void remove_folder(struct watcher *watcher, struct watched *folder)
{
    free(folder->path);
    *folder = watcher->folders[--watcher->count];
}

static void remove_beneath(struct watcher *watcher, const char *path)
{
    for (size_t i = watcher->count; i-- > 0;) {
        if (!path_within(watcher->folders[i].path, path))
            continue;
        inotify_rm_watch(watcher->inotify, watcher->folders[i].id);
        remove_folder(watcher, &watcher->folders[i]);
    }
}

/* Returns 1 for a folder that was not watched before. inotify takes only a path, so the open folder is made current. */
static int add_folder(struct watcher *watcher, int dir, const char *path)
{
    int id = fchdir(dir) < 0 ? -1 : inotify_add_watch(watcher->inotify, ".", WATCHED_EVENTS);
    if (id < 0 && errno != ENOSPC)
        return path[0] ? 0 : files_fail(watcher->error, "watch", watcher->request->path);
    if (id >= 0 && find(watcher, id))
        return 0;
    if (id < 0 || watcher->count == FILES_MAX_WATCHED)
        return fail(watcher->error, CORDON_ERROR_LIMIT, "cannot watch '%s': it has more than %zu folders",
                    watcher->request->path, watcher->count);
    struct watched *folder = &watcher->folders[watcher->count];
    *folder = (struct watched){ id, strdup(path) };
    if (!folder->path)
        return fail_memory(watcher->error);
    watcher->count++;
    return 1;
}

static char *child_path(const char *folder, const char *name)
{
    return text_format("%s%s%s", folder, folder[0] ? "/" : "", name);
}

static DIR *open_beneath(const struct watcher *watcher, const char *path)
{
    AUTO_LOCATION at = NO_LOCATION;
    return locate(watcher->top, path[0] ? path : ".", LOCATE_BENEATH, &at) < 0 ? NULL : listing_open(at.dir, at.name);
}

/* A new folder may have been filled before its watch began, so `announce` tells of what it already holds. */
static int add_tree(struct watcher *watcher, const char *top, bool announce)
{
    AUTO(strings_free) struct strings pending = { 0 };
    strings_add(&pending, top);
    for (size_t i = 0; i < pending.count; i++) {
        const char *path = pending.items[i];
        AUTO_CLOSEDIR DIR *listing = open_beneath(watcher, path);
        int status = listing ? add_folder(watcher, dirfd(listing), path) : 0;
        if (status < 0)
            return status;
        for (struct dirent *entry; status && (entry = listing_next(listing));) {
            AUTO_FREE char *child = child_path(path, entry->d_name);
            int sent = child && announce ? send_event(watcher, EVENT_CREATE, child) : 0;
            if (sent < 0)
                return sent;
            if (!child || entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
                strings_adopt(&pending, take_pointer(&child));
        }
    }
    return pending.failed ? fail_memory(watcher->error) : 0;
}

static enum file_event event_of(uint32_t mask)
{
    if (mask & (IN_CREATE | IN_MOVED_TO))
        return EVENT_CREATE;
    if (mask & IN_MODIFY)
        return EVENT_WRITE;
    if (mask & IN_DELETE)
        return EVENT_REMOVE;
    return mask & IN_MOVED_FROM ? EVENT_RENAME : EVENT_CHMOD;
}

static int handle_event(struct watcher *watcher, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return send_event(watcher, EVENT_OVERFLOW, "");
    struct watched *folder = find(watcher, event->wd);
    if (folder && (event->mask & IN_IGNORED))
        remove_folder(watcher, folder);
    if (!folder || event->len == 0)
        return 0;
    AUTO_FREE char *path = child_path(folder->path, event->name);
    int status = path ? send_event(watcher, event_of(event->mask), path) : fail_memory(watcher->error);
    if (status < 0 || !(event->mask & IN_ISDIR) || !(watcher->request->flags & CORDON_FILE_RECURSIVE))
        return status;
    if (event->mask & IN_MOVED_FROM)
        remove_beneath(watcher, path);
    return event->mask & (IN_CREATE | IN_MOVED_TO) ? add_tree(watcher, path, event->mask & IN_CREATE) : 0;
}

static int follow_events(struct watcher *watcher)
{
    struct pollfd polled[] = { { watcher->inotify, POLLIN, 0 }, { watcher->link->socket, POLLIN, 0 } };
    _Alignas(struct inotify_event) char events[16 * 1024];
    int status = 0;
    while (status >= 0 && !polled[1].revents) {
        if (poll(polled, COUNT_OF(polled), -1) < 0 && errno != EINTR)
            return fail_errno(watcher->error, "wait for changes");
        ssize_t size = read(watcher->inotify, events, sizeof(events));
        for (ssize_t at = 0; status >= 0 && at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            status = handle_event(watcher, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    return status;
}

int file_watch_serve(struct files_link *link, const struct files_request *request, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int top =
        locate(AT_FDCWD, request->path, LOCATE_FOLLOW_LAST, &at) < 0 ? -1 : open_folder(at.dir, at.name);
    AUTO_CLOSE int inotify = top < 0 ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify < 0)
        return files_fail(error, "watch", request->path);
    AUTO_FREE struct watcher *watcher = calloc(1, sizeof(*watcher));
    if (!watcher)
        return fail_memory(error);
    watcher->link = link;
    watcher->request = request;
    watcher->top = top;
    watcher->inotify = inotify;
    watcher->error = error;
    int status = request->flags & CORDON_FILE_RECURSIVE ? add_tree(watcher, "", false) : add_folder(watcher, top, "");
    if (status >= 0 && (status = files_send(link, FILES_DONE, NULL, 0, error)) == 0)
        status = follow_events(watcher);
    while (watcher->count)
        remove_folder(watcher, watcher->folders);
    return status;
}
