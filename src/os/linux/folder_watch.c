#include "os/folder_watch.h"

#include "base/path.h"
#include "os/descriptors.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { BATCH_BYTES = 16384 };

int folder_watch_open(void)
{
    return inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

int folder_watch_add(int watch, int dir, const char *name, unsigned kinds)
{
    char folder[DESCRIPTOR_PATH_SIZE];
    char path[PATH_MAX];
    uint32_t mask = (kinds & FOLDER_WATCH_ADDED ? IN_CREATE | IN_MOVED_TO : 0) |
                    (kinds & FOLDER_WATCH_REMOVED ? IN_DELETE | IN_MOVED_FROM : 0) |
                    (kinds & FOLDER_WATCH_ATTRIBUTES ? IN_ATTRIB : 0);
    descriptor_path(dir, folder);
    return name && !path_join(path, folder, name) ? -1 : inotify_add_watch(watch, name ? path : folder, mask);
}

int folder_watch_read(int watch, void (*changed)(void *owner, const struct folder_change *change), void *owner)
{
    _Alignas(struct inotify_event) char events[BATCH_BYTES];
    ssize_t size = read(watch, events, sizeof(events));
    if (size < 0)
        return errno == EAGAIN ? 0 : -1;
    for (const char *at = events; at < events + size;) {
        const struct inotify_event *event = (const void *)at;
        const struct folder_change change = { event->mask & IN_Q_OVERFLOW, event->wd, event->len ? event->name : NULL };
        changed(owner, &change);
        at += sizeof(*event) + event->len;
    }
    return size > 0;
}
