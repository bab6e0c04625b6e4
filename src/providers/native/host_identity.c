#include "providers/native/host_identity.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/namespaces.h"
#include "os/linux/privileges.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mount.h>

enum { NOBODY_ID = 65534 };

/* 0 if there is none. A container that lacks the usual one has "nobody". */
static unsigned spare_id(const char *map)
{
    return id_is_mapped(map, ID_SPARE) ? ID_SPARE : id_is_mapped(map, NOBODY_ID) ? NOBODY_ID : 0;
}

static void choose_for_private_root(const struct plan *plan, struct host_identity *identity)
{
    const struct id_ranges *ranges = &plan->root.ids;
    bool is_root = !ranges->are_subordinate;
    *identity = (struct host_identity){ .uses_spare_id = is_root,
                                        .host_uid = is_root ? ranges->first_uid + plan->inner_uid : plan->uid,
                                        .host_gid = is_root ? ranges->first_gid + plan->inner_gid : plan->gid,
                                        .inner_uid = plan->inner_uid,
                                        .inner_gid = plan->inner_gid,
                                        .root = &plan->root };
}

void host_identity_choose(const struct plan *plan, bool allow_spare_id, struct host_identity *identity)
{
    if (plan->root.is_on) {
        choose_for_private_root(plan, identity);
        return;
    }
    *identity = (struct host_identity){ .host_uid = plan->uid, .host_gid = plan->gid };
    if (plan->uid == 0 && allow_spare_id && has_capability(CAP_SYS_ADMIN)) {
        unsigned uid = spare_id("uid_map");
        unsigned gid = uid == ID_SPARE ? uid : spare_id("gid_map");
        if (uid && gid)
            *identity = (struct host_identity){ .uses_spare_id = true, .host_uid = uid, .host_gid = gid };
    }
    identity->inner_uid = identity->uses_spare_id ? plan->inner_uid : plan->uid;
    identity->inner_gid = identity->uses_spare_id ? plan->inner_gid : plan->gid;
    text_print(identity->uid_map, sizeof(identity->uid_map), "%u %u 1", identity->inner_uid, identity->host_uid);
    text_print(identity->gid_map, sizeof(identity->gid_map), "%u %u 1", identity->inner_gid, identity->host_gid);
}

static int open_process(pid_t pid)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d", pid);
    return open(path, O_PATH | O_CLOEXEC);
}

/* Returns the process's folder in /proc. */
static int write_maps(pid_t pid, const struct host_identity *identity)
{
    AUTO_CLOSE int process = open_process(pid);
    /* Without privilege, the groups must be frozen before one can be mapped. */
    if (process < 0 || (!identity->uses_spare_id && file_write_text(process, "setgroups", "deny") < 0) ||
        file_write_text(process, "uid_map", identity->uid_map) < 0 ||
        file_write_text(process, "gid_map", identity->gid_map) < 0)
        return -1;
    return take_fd(&process);
}

static int open_namespace(int process)
{
    return process < 0 ? -1 : openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
}

/* A namespace that maps a tree's owner to the spare id. */
static int namespace_for_owner(const struct host_identity *identity, uid_t uid, gid_t gid)
{
    struct host_identity maps = *identity;
    text_print(maps.uid_map, sizeof(maps.uid_map), "%u %u 1", uid, identity->host_uid);
    text_print(maps.gid_map, sizeof(maps.gid_map), "%u %u 1", gid, identity->host_gid);
    AUTO(namespace_holder_end) struct namespace_holder holder;
    AUTO_CLOSE int process = namespace_holder_start(&holder) < 0 ? -1 : write_maps(holder.pid, &maps);
    return open_namespace(process);
}

static int map_tree(int tree, int namespace)
{
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t) namespace };
    if (namespace < 0)
        return -1;
    if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof(attributes)) == 0)
        return 0;
    /* Some mount beneath cannot be mapped. It is then as closed as for anyone. */
    return mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes));
}

int host_identity_map(const struct host_identity *identity, pid_t guest, struct root_mounts *root, cordon_error *error)
{
    int status = identity->root
                     ? id_ranges_map(&identity->root->ids, guest, identity->inner_uid, identity->inner_gid, error)
                     : 0;
    if (status < 0)
        return status;
    AUTO_CLOSE int process = identity->root ? open_process(guest) : write_maps(guest, identity);
    AUTO_CLOSE int own = identity->uses_spare_id ? open_namespace(process) : -1;
    int cause = errno;
    if (process < 0 || (identity->uses_spare_id && own < 0))
        return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot map the user into a user namespace (%s); %s",
                    strerror(cause), user_namespace_remedy(0));
    for (size_t i = 0; i < root->view->count; i++) {
        const struct entry *entry = &root->view->entries[i];
        if (entry->copy_on_write && identity->root && !identity->root->copy && map_tree(root->trees[i], own) < 0)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot id-map '%s': %s", entry->source, strerror(errno));
        if (root->trees[i] < 0 || !entry->as_caller)
            continue;
        /* Root at work in another user's tree acts as that user, whose the new files then are. The ids of a private
         * root would open the files of every other user there too. */
        bool foreign = identity->root || entry->uid != identity->inner_uid || entry->gid != identity->inner_gid;
        AUTO_CLOSE int other = foreign ? namespace_for_owner(identity, entry->uid, entry->gid) : -1;
        bool open_to_all = !entry->writable && (entry->mode & S_IROTH);
        if ((map_tree(root->trees[i], foreign ? other : own) < 0 && !open_to_all) ||
            (entry->overlay && map_tree(*root_mounts_layer(root, entry), foreign ? other : own) < 0))
            return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot id-map '%s': %s", entry->source, strerror(errno));
    }
    return 0;
}

int host_identity_map_caches(const struct host_identity *identity, pid_t guest, const struct cache_overlays *caches)
{
    char path[32];
    text_print(path, sizeof(path), "/proc/%d/ns/user", guest);
    bool is_own_inside = !identity->root && identity->inner_uid == 0 && identity->inner_gid == getegid();
    AUTO_CLOSE int own = is_own_inside ? open(path, O_RDONLY | O_CLOEXEC) : namespace_for_owner(identity, 0, getegid());
    for (size_t i = 0; i < caches->lower_count; i++)
        if (map_tree(caches->lowers[i].tree, own) < 0)
            return -1;
    return caches->layers_tree < 0 ? 0 : map_tree(caches->layers_tree, own);
}
