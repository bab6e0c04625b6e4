#include "fleet/status/state_inventory.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/serve/work_folder.h"
#include "fleet/ssh/deploy.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "providers/registry/registry.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/scratch_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A canary gives up long before this. */
enum { DEPLOYMENT_LIFE_MS = 2 * 60 * 60 * 1000, DEPLOYMENT_DIGITS = 16 };

/* Each folder in these has the name of the lease that covers it. */
static const char *const leased_folders[] = { "containers", "stacks", "pods" };

/* 1, or 0 if there is none. */
static int load(struct inventory *inventory, const char *id, struct record *record, cordon_error *error)
{
    return inventory->store ? record_table_load(inventory->store, id, record, error) : 0;
}

static int add_sandbox(struct inventory *inventory, const char *id, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    /* In this order, since a keeper ends its record before it lets go of its folder. */
    bool held = sandbox_folder_is_held(inventory->state, id);
    int found = load(inventory, id, &record, error);
    if (found <= 0 || record.ended_at_ms)
        return found;
    struct resource resource = { .name = record.name ? record.name : id,
                                 .sandbox = id,
                                 .created_at_ms = record.created_at_ms,
                                 .in_state_folder = true,
                                 .abandoned = held ? NULL : "its record is open, but it has no supervisor process" };
    /* It is counted on its own host, and only that can say that it has gone. */
    if (record_is_remote(&record)) {
        if (!record.expires_at_ms || record.expires_at_ms > clock_wall_ms())
            return found;
        resource.place = record.host;
        resource.kept = "it has expired, and its host has not been heard since: `cordon list` asks it";
    }
    inventory_add(inventory, &resource);
    return found;
}

static int list_sandboxes(struct inventory *inventory, cordon_error *error)
{
    AUTO(strings_free) struct strings ids = { 0 };
    if (!inventory->store)
        return 0;
    int status = record_table_list_open(inventory->store, &ids, error);
    for (size_t i = 0; status >= 0 && i < ids.count; i++)
        status = add_sandbox(inventory, ids.items[i], error);
    return ids.failed ? fail_memory(error) : status;
}

static int close_record(struct inventory *inventory, const struct resource *resource, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO(record_free) struct record stored = { 0 };
    int status = load(inventory, resource->sandbox, &record, error);
    if (status <= 0 || (status = reclaim_record(inventory->store, &record, error)) < 0 ||
        (status = load(inventory, resource->sandbox, &stored, error)) <= 0)
        return status;
    return stored.ended_at_ms ? 0 : fail(error, CORDON_ERROR_SYSTEM, "its record could not be closed");
}

const struct inventory_source source_sandboxes = { "sandbox", list_sandboxes, close_record };

/* Completes `resource`, which has its name, place and time. Returns whether it is to be counted. */
typedef int folder_classifier(struct inventory *inventory, struct resource *resource, cordon_error *error);

/* False unless `name` is a folder. */
static bool describe_folder(int parent, const char *place, const char *name, struct resource *resource)
{
    struct stat facts;
    if (fstatat(parent, name, &facts, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(facts.st_mode))
        return false;
    *resource = (struct resource){ .name = name,
                                   .place = place,
                                   .created_at_ms = facts.st_mtim.tv_sec * 1000 + facts.st_mtim.tv_nsec / 1000000 };
    return true;
}

static int visit(struct inventory *inventory, const char *parent, folder_classifier *classify, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(inventory->state, parent);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno(error, "read the folder '%s'", parent);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        struct resource resource;
        if (!describe_folder(dirfd(listing), parent, entry->d_name, &resource))
            continue;
        int counts = classify(inventory, &resource, error);
        if (counts < 0)
            return counts;
        if (counts)
            inventory_add(inventory, &resource);
    }
    return 0;
}

static bool adopt_id(struct resource *resource)
{
    resource->sandbox = resource->name;
    resource->in_state_folder = true;
    return sandbox_id_valid(resource->name);
}

static int classify_stage(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    (void)error;
    resource->kept = "staged changes are waiting for `cordon commit` or `cordon discard`";
    return adopt_id(resource) && !sandbox_folder_is_held(inventory->state, resource->name);
}

static int list_stages(struct inventory *inventory, cordon_error *error)
{
    return visit(inventory, STAGES_FOLDER, classify_stage, error);
}

/* Someone's work: never an orphan, and so never removed. */
const struct inventory_source source_stages = { "stage", list_stages, NULL };

static int classify_sandbox_folder(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    if (!adopt_id(resource) || sandbox_folder_is_held(inventory->state, resource->name))
        return 0;
    resource->abandoned = "no supervisor process holds it";
    int found = load(inventory, resource->name, &record, error);
    return found < 0 ? found : !(found && record_is_remote(&record) && !record.ended_at_ms);
}

static int classify_outputs(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    if (!adopt_id(resource) || sandbox_folder_is_held(inventory->state, resource->name))
        return 0;
    resource->abandoned = "its sandbox has no record";
    int found = load(inventory, resource->name, &record, error);
    return found < 0 ? found : !found;
}

static int classify_leased_folder(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    (void)error;
    resource->owner = inventory->owner;
    resource->lease = resource->name;
    return text_after(resource->name, "cordon-") && !lease_is_held(inventory->state, resource->lease);
}

/* A deployment has no process to hold a lock while it is being copied, so only its age tells. */
static int classify_deployment(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    char self[PATH_MAX];
    (void)inventory;
    if (place_self(self, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    resource->in_state_folder = true;
    resource->abandoned = "a canary that was cut short left this copy of Cordon";
    return strspn(resource->name, "0123456789abcdef") == DEPLOYMENT_DIGITS && !resource->name[DEPLOYMENT_DIGITS] &&
           clock_wall_ms() - resource->created_at_ms > DEPLOYMENT_LIFE_MS && !strstr(self, resource->name);
}

/* The mark is made under the lock, so it is looked for first. */
static int classify_work_folder(struct inventory *inventory, struct resource *resource, cordon_error *error)
{
    char path[PATH_MAX];
    (void)error;
    if (!adopt_id(resource) || !path_join(path, resource->place, resource->name) || !work_folder_is_ours(path) ||
        work_folder_is_held(path) || sandbox_folder_is_held(inventory->state, resource->name))
        return 0;
    resource->abandoned = "the sandbox that used this copy of a workspace has ended";
    if (work_folder_is_kept(path))
        resource->kept = "it holds staged changes that their caller has not fetched";
    return 1;
}

static int visit_work_folders(struct inventory *inventory, cordon_error *error)
{
    char work[PATH_MAX];
    bool present = work_folder_path(inventory->work_dir ? inventory->work_dir : "", "000000000000", work, NULL) == 0 &&
                   path_to_parent(work) && access(work, W_OK) == 0;
    return present ? visit(inventory, work, classify_work_folder, error) : 0;
}

static int visit_in_home(struct inventory *inventory, const char *parent, folder_classifier *classify,
                         cordon_error *error)
{
    char home[PATH_MAX];
    char path[PATH_MAX];
    bool present = place_home(home, NULL) == 0 && path_join(path, home, parent) && access(path, W_OK) == 0;
    return present ? visit(inventory, path, classify, error) : 0;
}

static void add_scratch_folder(void *inventory, int parent, const char *place, const char *name)
{
    struct resource resource;
    if (!describe_folder(parent, place, name, &resource))
        return;
    resource.in_state_folder = true;
    resource.abandoned = "the sandbox whose home and temporary files it held has ended";
    inventory_add(inventory, &resource);
}

/* A folder in use is part of something that is counted already. */
static int list_folders(struct inventory *inventory, cordon_error *error)
{
    scratch_folder_visit_abandoned(add_scratch_folder, inventory);
    int status = visit(inventory, SANDBOXES_FOLDER, classify_sandbox_folder, error);
    if (status == 0)
        status = visit(inventory, OUTPUTS_FOLDER, classify_outputs, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(leased_folders); i++)
        status = visit(inventory, leased_folders[i], classify_leased_folder, error);
    if (status == 0)
        status = visit_work_folders(inventory, error);
    return status < 0 ? status : visit_in_home(inventory, SSH_DEPLOYED_FOLDER, classify_deployment, error);
}

static int remove_folder(struct inventory *inventory, const struct resource *resource, cordon_error *error)
{
    AUTO_CLOSE int parent = open_folder(inventory->state, resource->place);
    if (parent < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "open the folder '%s'", resource->place);
    if (!text_equal(resource->place, SANDBOXES_FOLDER))
        return remove_tree(parent, resource->name) < 0 ? fail_errno(error, "remove it") : 0;
    store_sweep(); /* which holds each folder's lock meanwhile */
    bool stays = faccessat(parent, resource->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return stays ? fail(error, CORDON_ERROR_CONFLICT, "it is in use after all, or cannot be removed") : 0;
}

const struct inventory_source source_folders = { "folder", list_folders, remove_folder };

/* From the last provider to the first, so that a stack comes before its containers. */
static size_t add_provider_sources(const struct inventory_source **sources, size_t count, bool remote)
{
    size_t last = 0;
    while (providers[last])
        last++;
    while (last-- > 0)
        if (providers[last]->inventory && (providers[last]->remote != NULL) == remote)
            sources[count++] = providers[last]->inventory;
    return count;
}

/* Resources are removed in this order: what is here before what may be slow to reach, and what runs before the folders
 * that it uses. */
int state_inventory_take_all(struct inventory *inventory, const json_t *request, cordon_error *error)
{
    static const struct inventory_source *const own[] = { &source_sandboxes, &source_stages, &source_folders };
    const struct inventory_source *sources[MAX_PROVIDERS + COUNT_OF(own) + 1] = { 0 };
    size_t count = add_provider_sources(sources, 0, false);
    count = add_provider_sources(sources, count, true);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sources[count++] = own[i];
    return inventory_take(inventory, sources, request, error);
}

json_int_t state_inventory_count_live(const struct inventory *inventory)
{
    size_t count = inventory_count(inventory, &source_sandboxes, RESOURCE_IN_USE) + lease_count_runs(inventory->state);
    return (json_int_t)count;
}
