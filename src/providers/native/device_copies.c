#include "providers/native/device_copies.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/view_entry.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>

struct copying {
    const struct host_identity *identity;
    struct root_mounts *root;
};

static bool is_closed_device(const struct entry *entry)
{
    return entry->kind == ENTRY_BIND && entry->origin == ORIGIN_DEVICE && S_ISCHR(entry->mode) &&
           (entry->mode & (S_IROTH | S_IWOTH)) != (S_IROTH | S_IWOTH);
}

/* Returns a detached mount of the new node. */
static int copy_node(const struct host_identity *identity, const struct entry *entry, int folder, size_t index)
{
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC };
    struct stat status;
    char name[32];
    text_print(name, sizeof(name), "%zu", index);
    AUTO_CLOSE int source = view_entry_open_source(entry);
    if (source < 0 || fstat(source, &status) < 0 ||
        mknodat(folder, name, S_IFCHR | S_IRUSR | S_IWUSR, status.st_rdev) < 0 ||
        fchownat(folder, name, identity->host_uid, identity->host_gid, 0) < 0)
        return -1;
    AUTO_CLOSE int tree = open_tree(folder, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0 ? -1
                                                                                                   : take_fd(&tree);
}

/* Before Linux 6.15 a file can only be bound from a mount that is attached. It is attached in a mount namespace that is
 * this thread's alone and ends with it, over a folder where no granted node can be. */
static void *copy_all(void *argument)
{
    const struct copying *copying = argument;
    const struct view *view = copying->root->view;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", "/proc", "tmpfs", 0, "mode=0700") < 0)
        return NULL;
    umask(S_IRWXG | S_IRWXO); /* also this thread's alone by now */
    AUTO_CLOSE int folder = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; folder >= 0 && i < view->count; i++)
        if (is_closed_device(&view->entries[i]) && !view->entries[i].inherited)
            copying->root->trees[i] = copy_node(copying->identity, &view->entries[i], folder, i);
    return NULL;
}

void device_copies_make(const struct host_identity *identity, struct root_mounts *root)
{
    struct copying copying = { identity, root };
    bool any = false;
    for (size_t i = 0; i < root->view->count; i++)
        any |= is_closed_device(&root->view->entries[i]);
    if (!any || !identity->uses_spare_id)
        return;
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&thread, NULL, copy_all, &copying);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause == 0)
        pthread_join(thread, NULL);
}
