#include "providers/vm/init_files.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/image_system.h"
#include "providers/vm/init_protocol.h"

#include <sodium.h>
#include <string.h>

struct sender {
    struct files_link *link;
    const struct plan *plan;
    const struct stage *stage, *grants;
    const struct entry *entry; /* the one being sent */
    cordon_error *error;
};

static int send_request(const struct sender *sender, enum init_request type, const char *path, mode_t mode,
                        const char *text)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, path);
    buffer_put_u32(&body, mode);
    buffer_put_string(&body, text);
    return files_send_body(sender->link, type, &body, sender->error);
}

/* On the scratch disk. */
struct tree_name {
    char text[2 * crypto_hash_sha256_BYTES + 1];
};

/* By its path alone, since a machine that is restored has a new view, which may have more entries or fewer. */
static struct tree_name name_tree(const char *path)
{
    struct tree_name name;
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)path, strlen(path));
    text_hex(hash, sizeof(hash), name.text);
    return name;
}

static int send_tree(const struct sender *sender)
{
    const struct entry *entry = sender->entry;
    const struct stage *stage = transfer_stage_of(sender->stage, sender->grants, entry);
    int status = send_request(sender, INIT_TREE, entry->path, entry->mode, name_tree(entry->path).text);
    return status < 0 ? status : transfer_send_tree(sender->link, sender->plan, stage, entry, sender->error);
}

static int send_entry(struct sender *sender)
{
    const struct entry *entry = sender->entry;
    switch (entry->kind) {
    case ENTRY_PRIVATE: /* within a stated limit, like the copies */
        return send_request(sender, INIT_PRIVATE, entry->path, entry->mode,
                            sender->plan->policy->limits.disk_bytes ? name_tree(entry->path).text : NULL);
    case ENTRY_FILE:
        return send_request(sender, INIT_FILE, entry->path, 0644, entry->source);
    case ENTRY_LINK:
        return send_request(sender, INIT_LINK, entry->path, 0, entry->source);
    case ENTRY_HIDDEN:
        return entry->origin == ORIGIN_DENY ? send_request(sender, INIT_HIDE, entry->path, 0, NULL) : 0;
    case ENTRY_BIND:
        return transfer_has_tree(sender->plan, sender->stage, entry) ? send_tree(sender) : 0;
    default:
        return 0;
    }
}

static int send_system_files(const struct sender *sender)
{
    const struct plan *plan = sender->plan;
    AUTO(strings_free) struct strings files = { 0 };
    image_system_add_accounts(&files, &(struct image_account){ plan->user, plan->home, plan->uid, plan->gid, false });
    image_system_add_resolver(&files, plan);
    int status = files.failed ? fail_memory(sender->error) : 0;
    for (size_t i = 0; status == 0 && i < files.count; i += 2)
        status = send_request(sender, INIT_FILE, files.items[i], 0644, files.items[i + 1]);
    return status;
}

static int send_read_only_paths(const struct sender *sender)
{
    AUTO(strings_free) struct strings paths = { 0 };
    const struct view *view = &sender->plan->view;
    transfer_read_only(sender->plan, sender->stage, &paths);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->origin == ORIGIN_PARENT)
            strings_add(&paths, entry->path);
    int status = paths.failed ? fail_memory(sender->error) : 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = send_request(sender, INIT_MAKE_READ_ONLY, paths.items[i], 0, NULL);
    return status;
}

int init_files_send(struct files_link *link, const struct instance *instance, cordon_error *error)
{
    const struct view *view = &instance->plan->view;
    struct sender sender = { link, instance->plan, instance->stage, instance->grants, NULL, error };
    int status = send_system_files(&sender);
    for (size_t i = 0; status == 0 && i < view->count; i++) {
        sender.entry = &view->entries[i];
        status = entry_comes_with_image(sender.entry) ? 0 : send_entry(&sender);
    }
    /* Last, as a place has to be made in a copy for whatever is mounted beneath it. */
    return status < 0 ? status : send_read_only_paths(&sender);
}

static int take_back(struct files_link *link, struct stage *stage, size_t root, cordon_error *error)
{
    const char *path = stage->shown_at ? stage->shown_at : stage->roots[root].path;
    struct tree_name name = name_tree(path);
    int status = files_send(link, INIT_SEND_BACK, name.text, strlen(name.text) + 1, error);
    return status < 0 ? status : stage_receive(stage, root, link, error);
}

int init_files_copy_back(struct files_link *link, const struct instance *instance, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && instance->stage && i < instance->stage->root_count; i++)
        status = take_back(link, instance->stage, i, error);
    for (struct stage *grant = instance->grants; status == 0 && grant; grant = grant->next)
        status = take_back(link, grant, 0, error);
    return status;
}
