#include "guest/file_watch.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/file_description.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

enum { WATCHED_EVENTS = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK };

struct watched {
    int id;
    char *path; /* from the top, which is "" */
};

struct watcher {
    struct files_link *link;
    const struct files_request *request;
    int top, inotify;
    char top_path[PATH_MAX];
    struct watched folders[FILES_MAX_WATCHED];
    size_t count;
    /* The last rename away from one of Cordon's temporary names. Its other half comes next. */
    struct {
        uint32_t cookie;
        bool replaces;
    } published;
    cordon_error *error;
};

static int locate_beneath(const struct watcher *watcher, const char *path, struct location *at)
{
    return locate(watcher->top, path[0] ? path : ".", LOCATE_BENEATH, at);
}

static int look_at(const struct watcher *watcher, const char *path, struct stat *status)
{
    AUTO_LOCATION at = NO_LOCATION;
    return locate_beneath(watcher, path, &at) < 0 ? -1 : fstatat(at.dir, at.name, status, AT_SYMLINK_NOFOLLOW);
}

static void put_entry(const struct watcher *watcher, const char *path, struct buffer *body)
{
    char full[PATH_MAX];
    AUTO_LOCATION at = NO_LOCATION;
    if (path_join(full, watcher->top_path, path) && locate_beneath(watcher, path, &at) == 0)
        file_description_put(body, at.dir, at.name, full);
}

static int send_event(const struct watcher *watcher, enum file_event event, const char *path)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u8(&body, event);
    buffer_put_string(&body, path);
    if ((watcher->request->flags & CORDON_FILE_ENTRIES) &&
        (event == EVENT_CREATE || event == EVENT_WRITE || event == EVENT_CHMOD))
        put_entry(watcher, path, &body);
    return files_send_body(watcher->link, FILES_EVENT, &body, watcher->error);
}

/* For an entry whose making was not seen: a file with contents has been written too. */
static int send_made(const struct watcher *watcher, const char *path)
{
    struct stat made;
    int status = send_event(watcher, EVENT_CREATE, path);
    if (status < 0 || look_at(watcher, path, &made) < 0 || !S_ISREG(made.st_mode) || made.st_size == 0)
        return status;
    return send_event(watcher, EVENT_WRITE, path);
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
    return locate_beneath(watcher, path, &at) < 0 ? NULL : listing_open(at.dir, at.name);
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
            if (draft_name_is_temporary(entry->d_name))
                continue;
            AUTO_FREE char *child = child_path(path, entry->d_name);
            int sent = child && announce ? send_made(watcher, child) : 0;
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

/* The kernel calls a file that has no name yet "#" and its inode's number. */
static bool is_unnamed(const struct watcher *watcher, const struct inotify_event *event, const char *path)
{
    struct stat status;
    const char *digits = text_after(event->name, "#");
    return digits && !digits[strspn(digits, "0123456789")] && (event->mask & (IN_ATTRIB | IN_MODIFY)) &&
           look_at(watcher, path, &status) < 0;
}

/* Cordon writes a file under no name or a temporary one. Only what becomes of the real name is told. */
static int tell(struct watcher *watcher, const struct inotify_event *event, const char *path)
{
    if (is_unnamed(watcher, event, path))
        return 0;
    if (!(event->mask & IN_MOVED_TO) || event->cookie != watcher->published.cookie)
        return send_event(watcher, event_of(event->mask), path);
    return watcher->published.replaces ? send_event(watcher, EVENT_WRITE, path) : send_made(watcher, path);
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
    if (draft_name_is_temporary(event->name)) {
        if (event->mask & IN_MOVED_FROM) {
            watcher->published.cookie = event->cookie;
            watcher->published.replaces = draft_name_replaces(event->name);
        }
        return 0;
    }
    AUTO_FREE char *path = child_path(folder->path, event->name);
    int status = path ? tell(watcher, event, path) : fail_memory(watcher->error);
    if (status < 0 || !(event->mask & IN_ISDIR) || !(watcher->request->flags & CORDON_FILE_RECURSIVE))
        return status;
    if (event->mask & IN_MOVED_FROM)
        remove_beneath(watcher, path);
    return event->mask & (IN_CREATE | IN_MOVED_TO) ? add_tree(watcher, path, event->mask & IN_CREATE) : 0;
}

/* Only as far as the queue reaches now, so that this ends however fast changes come. */
static int handle_queued(struct watcher *watcher)
{
    _Alignas(struct inotify_event) char events[16 * 1024];
    int queued_bytes = 0;
    int status =
        ioctl(watcher->inotify, FIONREAD, &queued_bytes) < 0 ? fail_errno(watcher->error, "look for changes") : 0;
    for (ssize_t size;
         status >= 0 && queued_bytes > 0 && (size = read(watcher->inotify, events, sizeof(events))) > 0;) {
        queued_bytes -= (int)size;
        for (ssize_t at = 0; status >= 0 && at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            status = handle_event(watcher, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    return status;
}

/* Ends with a failure, which is mostly that the client has gone. */
static int follow_events(struct watcher *watcher)
{
    struct pollfd polled[] = { { watcher->inotify, POLLIN, 0 }, { watcher->link->socket, POLLIN, 0 } };
    int status = 0;
    while (status >= 0) {
        if (poll(polled, COUNT_OF(polled), -1) < 0) {
            status = errno == EINTR ? 0 : fail_errno(watcher->error, "wait for changes");
            continue;
        }
        bool is_asked = polled[1].revents;
        status = is_asked ? files_expect(watcher->link, FILES_DONE, watcher->error) : 0;
        if (status == 0 && (status = handle_queued(watcher)) >= 0 && is_asked)
            status = files_send(watcher->link, FILES_DONE, NULL, 0, watcher->error);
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
    char full[PATH_MAX];
    text_print(watcher->top_path, PATH_MAX, "%s", file_description_absolute(request->path, full));
    watcher->inotify = inotify;
    watcher->error = error;
    int status = request->flags & CORDON_FILE_RECURSIVE ? add_tree(watcher, "", false) : add_folder(watcher, top, "");
    if (status >= 0 && (status = files_send(link, FILES_DONE, NULL, 0, error)) == 0)
        status = follow_events(watcher);
    while (watcher->count)
        remove_folder(watcher, watcher->folders);
    return status;
}
