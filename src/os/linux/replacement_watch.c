#include "os/replacement_watch.h"

#include "base/list.h"
#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

struct watched_name {
    int descriptor;
    char *name;
    const char *path;
};

static int fail_changed(const char *path, cordon_error *error)
{
    return fail(error, CORDON_ERROR_REFUSED, "'%s' was replaced while the sandbox was starting", path);
}

static int watch_name(struct replacement_watch *watch, int folder, const char *name, const char *path,
                      cordon_error *error)
{
    char link[32];
    text_print(link, sizeof(link), "/proc/self/fd/%d", folder);
    int descriptor = inotify_add_watch(watch->changes, link, IN_MOVE | IN_CREATE | IN_DELETE);
    struct stat status;
    /* A folder that we may neither list, change nor chmod is beyond our sandboxes too. */
    if (descriptor < 0 && errno == EACCES && access(link, W_OK) < 0 && fstat(folder, &status) == 0 &&
        status.st_uid != geteuid())
        return 0;
    if (descriptor < 0)
        return fail_errno(error, "watch the way to '%s' with inotify", path);
    struct watched_name *watched = array_append(&watch->names, &watch->count, sizeof(*watched));
    if (watched)
        *watched = (struct watched_name){ descriptor, strdup(name), path };
    return watched && watched->name ? 0 : fail_memory(error);
}

int replacement_watch_add(struct replacement_watch *watch, const char *path, dev_t device, ino_t inode,
                          cordon_error *error)
{
    AUTO_FREE char *names = strdup(path);
    AUTO_CLOSE int at = open("/", O_PATH | O_CLOEXEC);
    if (!names)
        return fail_memory(error);
    for (char *rest = names, *name; (name = strtok_r(rest, "/", &rest));) {
        int status = watch_name(watch, at, name, path, error);
        if (status < 0)
            return status;
        /* O_DIRECTORY turns away a link on the way, which O_PATH alone would open. */
        AUTO_CLOSE int folder = at;
        at = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (*rest ? O_DIRECTORY : 0));
        if (at < 0)
            return errno == ENOENT || errno == ENOTDIR ? fail_changed(path, error)
                                                       : fail_errno(error, "open '%s'", path);
    }
    struct stat status;
    if (fstat(at, &status) < 0 || S_ISLNK(status.st_mode) ||
        (inode && (status.st_ino != inode || status.st_dev != device)))
        return fail_changed(path, error);
    return 0;
}

int replacement_watch_open(struct replacement_watch *watch, cordon_error *error)
{
    *watch = (struct replacement_watch){ .changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
    return watch->changes < 0 ? fail_errno(error, "watch the container's mounts with inotify") : 0;
}

static int check_event(const struct replacement_watch *watch, const struct inotify_event *event, cordon_error *error)
{
    if (event->mask & IN_Q_OVERFLOW)
        return fail(error, CORDON_ERROR_REFUSED,
                    "too many files changed around the workspace while the sandbox was starting to tell whether it "
                    "was replaced");
    for (const struct watched_name *name = watch->names; name < watch->names + watch->count; name++)
        if (name->descriptor == event->wd && (!event->len || strcmp(name->name, event->name) == 0))
            return fail_changed(name->path, error);
    return 0;
}

int replacement_watch_confirm(struct replacement_watch *watch, cordon_error *error)
{
    _Alignas(struct inotify_event) char events[16384];
    for (ssize_t size; (size = read(watch->changes, events, sizeof(events))) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            int status = check_event(watch, event, error);
            if (status < 0)
                return status;
            at += sizeof(*event) + event->len;
        }
    }
    return errno == EAGAIN ? 0 : fail_errno(error, "read what changed around the container's mounts");
}

static void *close_in_background(void *fd)
{
    close_fd(fd);
    free(fd);
    return NULL;
}

void replacement_watch_close(struct replacement_watch *watch)
{
    /* The kernel takes some milliseconds to close an inotify descriptor, which the launch need not wait for. */
    pthread_t thread;
    int *fd = malloc(sizeof(*fd));
    if (fd)
        *fd = watch->changes;
    if (fd && pthread_create(&thread, NULL, close_in_background, fd) == 0) {
        pthread_detach(thread);
    } else {
        free(fd);
        close_fd(&watch->changes);
    }
    for (size_t i = 0; i < watch->count; i++)
        free(watch->names[i].name);
    free(watch->names);
}
