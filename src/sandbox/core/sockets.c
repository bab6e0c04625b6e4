#include "sandbox/core/sockets.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "network/unix/forwarder.h"
#include "os/file.h"
#include "os/socket_file.h"
#include "providers/common/view_entry.h"
#include "store/scratch_folder.h"
#include "workspace/stage/stage.h"

#include <fcntl.h>
#include <string.h>

struct sockets {
    char folder[SCRATCH_PATH_SIZE]; /* "" until one is needed */
    int folder_lock;
    struct forwarded_socket forwarded[SOCKET_GRANTS_MAX];
    struct entry *entries[SOCKET_GRANTS_MAX];
    struct strings stand_ins;
    size_t count;
    struct forwarder forwarder;
};

static bool has_mounts(const struct keeper *keeper)
{
    return keeper->instance.offer.capabilities & CAN(PRIVATE_MOUNTS);
}

/* NULL where a denial or a mount has taken its place. */
static struct entry *entry_of(struct view *view, const struct socket_grant *grant)
{
    const struct entry *entry = view_find(view, grant->path);
    return entry && entry->origin == ORIGIN_SOCKET ? view->entries + (entry - view->entries) : NULL;
}

/* Also opens it in Landlock, which closes every socket that was made outside. */
static int point_entry(struct keeper *keeper, struct entry *entry, const char *source, const struct stat *status,
                       cordon_error *error)
{
    char *copy = strdup(source);
    if (!copy)
        return fail_memory(error);
    free(entry->source);
    entry->source = copy;
    entry->inherited = false;
    entry->device = status->st_dev;
    entry->inode = status->st_ino;
    setup_add_rule(&keeper->instance.guest.setup, has_mounts(keeper) ? entry->path : entry->source, PATH_CONNECT);
    return 0;
}

static int make_folder(struct keeper *keeper, cordon_error *error)
{
    struct sockets *sockets = keeper->sockets;
    int status = scratch_folder_name(sockets->folder, error);
    if (status < 0 || (status = cleaner_register(&keeper->cleaner, LEFTOVER_TREE, sockets->folder, error)) < 0)
        return status;
    return sockets->folder_lock = scratch_folder_make(sockets->folder, error);
}

static int pin(const struct socket_grant *grant)
{
    const struct entry planned = { .mode = S_IFSOCK, .device = grant->status.st_dev, .inode = grant->status.st_ino };
    return view_entry_check_source(&planned, socket_file_open(grant->source));
}

static int add_forwarded(struct keeper *keeper, const struct socket_grant *grant, struct entry *entry,
                         cordon_error *error)
{
    struct sockets *sockets = keeper->sockets;
    int status = sockets->folder[0] ? 0 : make_folder(keeper, error);
    if (status < 0)
        return status;
    strings_add_format(&sockets->stand_ins, "%s/%zu", sockets->folder, sockets->count);
    if (sockets->stand_ins.failed)
        return fail_memory(error);
    int pinned = grant->is_in_writable_folder ? pin(grant) : -1;
    if (grant->is_in_writable_folder && pinned < 0)
        return fail_errno(error, "open the socket '%s'", grant->source);
    sockets->entries[sockets->count] = entry;
    sockets->forwarded[sockets->count] = (struct forwarded_socket){ sockets->stand_ins.items[sockets->count],
                                                                    grant->source, pinned, grant->is_ssh_agent };
    sockets->count++;
    return 0;
}

static bool is_copied(const struct keeper *keeper, const char *path)
{
    for (const struct stage *grant = keeper->grants; grant; grant = grant->next)
        if (grant->kind != STAGE_KIND_OVERLAY && path_within(path, grant->shown_at))
            return true;
    return keeper->stage && keeper->stage->kind != STAGE_KIND_OVERLAY && path_within(path, keeper->plan->workspace);
}

static int add_grant(struct keeper *keeper, const struct socket_grant *grant, cordon_error *error)
{
    struct entry *entry = entry_of(&keeper->plan->view, grant);
    if (!entry)
        return 0;
    if (is_copied(keeper, grant->path))
        return fail(error, CORDON_ERROR_REFUSED,
                    "socket: the stage is a copy, which has no place for '%s': move the socket out of "
                    "the writable folders, or leave out %s",
                    grant->path, keeper->plan->policy->nested ? "--nested" : "--stage");
    /* Without mounts the server's path can lead only to the server itself. */
    if (grant->is_ssh_agent || (grant->is_stream && has_mounts(keeper)))
        return add_forwarded(keeper, grant, entry, error);
    return point_entry(keeper, entry, grant->source, &grant->status, error);
}

static void name_ssh_agent(struct keeper *keeper, const char *path)
{
    char assignment[PATH_MAX];
    text_print(assignment, sizeof(assignment), "SSH_AUTH_SOCK=%s", path);
    strings_assign(&keeper->plan->stated_env, assignment);
    /* ssh looks in the account's home, whatever HOME says. */
    if (!has_mounts(keeper) && (keeper->instance.offer.capabilities & CAN(PRIVATE_TEMP)))
        strings_add(&keeper->instance.guest.env, "GIT_SSH_COMMAND=ssh -F \"$HOME/.ssh/config\"");
}

static int show_stand_in(struct keeper *keeper, const struct forwarded_socket *socket, struct entry *entry,
                         cordon_error *error)
{
    struct stat status;
    if (stat(socket->stand_in, &status) < 0)
        return fail_errno(error, "find '%s'", socket->stand_in);
    entry->as_caller = false;
    if (socket->is_ssh_agent)
        name_ssh_agent(keeper, has_mounts(keeper) ? entry->path : socket->stand_in);
    return point_entry(keeper, entry, socket->stand_in, &status, error);
}

int sockets_open(struct keeper *keeper, const struct provider *provider, cordon_error *error)
{
    const struct socket_grants *grants = &keeper->plan->sockets;
    if (!grants->count)
        return 0;
    /* In a permissive mode. Mounts would show the sockets themselves. */
    if (!(keeper->instance.offer.capabilities & CAN(SOCKET_GRANTS)))
        return has_mounts(keeper) ? fail(error, CORDON_ERROR_REFUSED, "%s lets no socket through", provider->name) : 0;
    struct sockets *sockets = keeper->sockets = calloc(1, sizeof(*sockets));
    if (!sockets)
        return fail_memory(error);
    sockets->folder_lock = -1;
    int status = 0;
    for (size_t i = 0; status == 0 && i < grants->count; i++)
        status = add_grant(keeper, &grants->items[i], error);
    if (status == 0 && sockets->count)
        status = forwarder_start(&sockets->forwarder, sockets->forwarded, sockets->count, error);
    for (size_t i = 0; status == 0 && i < sockets->count; i++)
        status = show_stand_in(keeper, &sockets->forwarded[i], sockets->entries[i], error);
    return status;
}

void sockets_close(struct keeper *keeper)
{
    AUTO_FREE struct sockets *sockets = take_pointer(&keeper->sockets);
    if (!sockets)
        return;
    forwarder_stop(&sockets->forwarder);
    for (size_t i = 0; i < sockets->count; i++)
        close_fd(&sockets->forwarded[i].pinned);
    if (sockets->folder_lock >= 0)
        remove_tree(AT_FDCWD, sockets->folder);
    close_fd(&sockets->folder_lock);
    strings_free(&sockets->stand_ins);
}
