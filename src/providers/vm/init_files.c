#include "providers/vm/file_loading.h"

#include "base/scope.h"
#include "base/text.h"
#include "protocol/gate.h"
#include "providers/common/image_mounts.h"
#include "providers/vm/init_protocol.h"

#include <string.h>

struct loading {
    struct files_link *link;
    const struct plan *plan;
    const struct stage *stage, *grants;
    const struct entry *entry; /* the one being sent */
    cordon_error *error;
};

static int order(const struct loading *loading, enum order type, const char *path, mode_t mode, const char *text)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, path);
    buffer_put_u32(&body, mode);
    buffer_put_string(&body, text);
    return files_send_body(loading->link, type, &body, loading->error);
}

/* On the scratch disk. */
struct tree_name {
    char text[32];
};

static struct tree_name name_tree(const struct plan *plan, const struct entry *entry)
{
    struct tree_name name;
    text_print(name.text, sizeof(name.text), "tree-%td", entry - plan->view.entries);
    return name;
}

static int send_tree(const struct loading *loading)
{
    const struct entry *entry = loading->entry;
    const struct stage *stage = transfer_stage_of(loading->stage, loading->grants, entry);
    int status = order(loading, ORDER_TREE, entry->path, entry->mode, name_tree(loading->plan, entry).text);
    return status < 0 ? status : transfer_send_tree(loading->link, loading->plan, stage, entry, loading->error);
}

static int send_entry(struct loading *loading)
{
    const struct entry *entry = loading->entry;
    switch (entry->kind) {
    case ENTRY_PRIVATE: /* within a stated limit, like the copies */
        return order(loading, ORDER_PRIVATE, entry->path, entry->mode,
                     loading->plan->policy->limits.disk_bytes ? name_tree(loading->plan, entry).text : NULL);
    case ENTRY_FILE:
        return order(loading, ORDER_FILE, entry->path, 0644, entry->source);
    case ENTRY_LINK:
        return order(loading, ORDER_LINK, entry->path, 0, entry->source);
    case ENTRY_HIDDEN:
        return entry->origin == ORIGIN_DENY ? order(loading, ORDER_HIDE, entry->path, 0, NULL) : 0;
    case ENTRY_BIND:
        return transfer_has_tree(loading->plan, loading->stage, entry) ? send_tree(loading) : 0;
    default:
        return 0;
    }
}

static int send_system_files(const struct loading *loading)
{
    AUTO(buffer_free) struct buffer users = { 0 };
    AUTO(buffer_free) struct buffer groups = { 0 };
    layout_accounts(loading->plan, loading->plan->home, false, &users, &groups);
    const char *const files[][2] = {
        { "/etc/passwd", users.data },
        { "/etc/group", groups.data },
        { "/etc/hosts", LAYOUT_HOSTS },
        { "/etc/resolv.conf", plan_has_gate(loading->plan) ? GATE_RESOLV_CONF : "" },
    };
    int status = users.failed || groups.failed ? fail_memory(loading->error) : 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(files); i++)
        status = order(loading, ORDER_FILE, files[i][0], 0644, files[i][1]);
    return status;
}

static int seal_read_only(const struct loading *loading)
{
    AUTO(strings_free) struct strings paths = { 0 };
    const struct view *view = &loading->plan->view;
    transfer_read_only(loading->plan, loading->stage, &paths);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->origin == ORIGIN_PARENT)
            strings_add(&paths, entry->path);
    int status = paths.failed ? fail_memory(loading->error) : 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = order(loading, ORDER_SEAL, paths.items[i], 0, NULL);
    return status;
}

int loading_send(struct files_link *link, const struct instance *instance, cordon_error *error)
{
    const struct view *view = &instance->plan->view;
    struct loading loading = { link, instance->plan, instance->stage, instance->grants, NULL, error };
    int status = send_system_files(&loading);
    for (size_t i = 0; status == 0 && i < view->count; i++) {
        loading.entry = &view->entries[i];
        status = layout_comes_with_image(loading.entry) ? 0 : send_entry(&loading);
    }
    /* Last, as a place has to be made in a copy for whatever is mounted beneath it. */
    return status < 0 ? status : seal_read_only(&loading);
}

static int take_back(struct files_link *link, const struct plan *plan, struct stage *stage, size_t root,
                     cordon_error *error)
{
    const char *path = stage->shown_at ? stage->shown_at : stage->roots[root].path;
    struct tree_name name = name_tree(plan, view_find(&plan->view, path));
    int status = files_send(link, ORDER_SEND_BACK, name.text, strlen(name.text) + 1, error);
    return status < 0 ? status : stage_take_back(stage, root, link, error);
}

int loading_take_back(struct files_link *link, const struct instance *instance, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && instance->stage && i < instance->stage->root_count; i++)
        status = take_back(link, instance->plan, instance->stage, i, error);
    for (struct stage *grant = instance->grants; status == 0 && grant; grant = grant->next)
        status = take_back(link, instance->plan, grant, 0, error);
    return status;
}
