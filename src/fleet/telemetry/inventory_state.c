/* The sources of what lies in Cordon's own folders: records, staged changes and folders. */
#include "base/clock.h"
#include "base/file.h"
#include "base/locate.h"
#include "base/path.h"
#include "base/places.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/tally.h"
#include "remote/berth.h"
#include "remote/ssh.h"
#include "store/database.h"
#include "store/scratch_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A canary gives up long before this. */
enum { DEPLOYMENT_LIFE_MS = 2 * 60 * 60 * 1000, DEPLOYMENT_DIGITS = 16 };

/* Each folder in these has the name of the lease that covers it. */
static const char *const leased_folders[] = { "containers", "stacks", "pods" };

/* 1, or 0 if there is none. */
static int load(struct census *census, const char *id, struct record *record, cordon_error *error)
{
    return census->store ? record_load(census->store, id, record, error) : 0;
}

static int add_sandbox(struct census *census, const char *id, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    /* In this order, since a keeper ends its record before it lets go of its folder. */
    bool held = folder_is_held(census->state, id);
    int found = load(census, id, &record, error);
    if (found <= 0 || record.ended_at_ms)
        return found;
    struct thing thing = { .name = record.name ? record.name : id,
                           .sandbox = id,
                           .created_at_ms = record.created_at_ms,
                           .in_state_folder = true,
                           .abandoned = held ? NULL : "its record is open, but it has no keeper" };
    /* It is counted on its own host, and only that can say that it has gone. */
    if (record_is_remote(&record)) {
        if (!record.expires_at_ms || record.expires_at_ms > clock_wall_ms())
            return found;
        thing.place = record.host;
        thing.kept = "it has expired, and its host has not been heard since: `cordon list` asks it";
    }
    census_add(census, &thing);
    return found;
}

static int list_sandboxes(struct census *census, cordon_error *error)
{
    AUTO(strings_free) struct strings ids = { 0 };
    if (!census->store)
        return 0;
    sqlite3_stmt *query = database_query(census->store, error, "SELECT id FROM sandboxes WHERE ended_at IS NULL", "");
    int status;
    while ((status = database_step(census->store, query, error)) > 0)
        if (column_text(query, 0))
            strings_add(&ids, column_text(query, 0));
    sqlite3_finalize(query);
    for (size_t i = 0; status >= 0 && i < ids.count; i++)
        status = add_sandbox(census, ids.items[i], error);
    return ids.failed ? fail_memory(error) : status;
}

static int settle_sandbox(struct census *census, const struct thing *thing, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO(record_free) struct record stored = { 0 };
    int status = load(census, thing->sandbox, &record, error);
    if (status <= 0 || (status = record_settle(census->store, &record, error)) < 0 ||
        (status = load(census, thing->sandbox, &stored, error)) <= 0)
        return status;
    return stored.ended_at_ms ? 0 : fail(error, CORDON_ERROR_SYSTEM, "its record could not be closed");
}

const struct source source_sandboxes = { "sandbox", list_sandboxes, settle_sandbox };

/* Completes `thing`, which has its name, place and time. Returns whether it is to be counted. */
typedef int folder_judge(struct census *census, struct thing *thing, cordon_error *error);

/* False unless `name` is a folder. */
static bool describe_folder(int parent, const char *place, const char *name, struct thing *thing)
{
    struct stat facts;
    if (fstatat(parent, name, &facts, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(facts.st_mode))
        return false;
    *thing = (struct thing){ .name = name,
                             .place = place,
                             .created_at_ms = facts.st_mtim.tv_sec * 1000 + facts.st_mtim.tv_nsec / 1000000 };
    return true;
}

static int visit(struct census *census, const char *parent, folder_judge *judge, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(census->state, parent);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno(error, "read the folder '%s'", parent);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        struct thing thing;
        if (!describe_folder(dirfd(listing), parent, entry->d_name, &thing))
            continue;
        int counts = judge(census, &thing, error);
        if (counts < 0)
            return counts;
        if (counts)
            census_add(census, &thing);
    }
    return 0;
}

static bool adopt_id(struct thing *thing)
{
    thing->sandbox = thing->name;
    thing->in_state_folder = true;
    return sandbox_id_valid(thing->name);
}

static int judge_stage(struct census *census, struct thing *thing, cordon_error *error)
{
    (void)error;
    thing->kept = "staged changes are waiting for `cordon commit` or `cordon discard`";
    return adopt_id(thing) && !folder_is_held(census->state, thing->name);
}

static int list_stages(struct census *census, cordon_error *error)
{
    return visit(census, STAGES_FOLDER, judge_stage, error);
}

/* Someone's work: never an orphan, and so never removed. */
const struct source source_stages = { "stage", list_stages, NULL };

static int judge_sandbox_folder(struct census *census, struct thing *thing, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    if (!adopt_id(thing) || folder_is_held(census->state, thing->name))
        return 0;
    thing->abandoned = "no keeper holds it";
    int found = load(census, thing->name, &record, error);
    return found < 0 ? found : !(found && record_is_remote(&record) && !record.ended_at_ms);
}

static int judge_outputs(struct census *census, struct thing *thing, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    if (!adopt_id(thing) || folder_is_held(census->state, thing->name))
        return 0;
    thing->abandoned = "its sandbox has no record";
    int found = load(census, thing->name, &record, error);
    return found < 0 ? found : !found;
}

static int judge_leased_folder(struct census *census, struct thing *thing, cordon_error *error)
{
    (void)error;
    thing->owner = census->owner;
    thing->lease = thing->name;
    return text_after(thing->name, "cordon-") && !lease_is_held(census->state, thing->lease);
}

/* A deployment has no process to hold a lock while it is being copied, so only its age tells. */
static int judge_deployment(struct census *census, struct thing *thing, cordon_error *error)
{
    char self[PATH_MAX];
    (void)census;
    if (place_self(self, error) < 0)
        return -CORDON_ERROR_SYSTEM;
    thing->in_state_folder = true;
    thing->abandoned = "a canary that was cut short left this copy of Cordon";
    return strspn(thing->name, "0123456789abcdef") == DEPLOYMENT_DIGITS && !thing->name[DEPLOYMENT_DIGITS] &&
           clock_wall_ms() - thing->created_at_ms > DEPLOYMENT_LIFE_MS && !strstr(self, thing->name);
}

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return path_join(path, folder, name) && access(path, F_OK) == 0;
}

/* See remote/berth.h. The mark is made under the lock, so it is looked for first. */
static int judge_berth(struct census *census, struct thing *thing, cordon_error *error)
{
    char path[PATH_MAX];
    (void)error;
    if (!adopt_id(thing) || !path_join(path, thing->place, thing->name) || !holds(path, "made-by-cordon") ||
        berth_is_held(path) || folder_is_held(census->state, thing->name))
        return 0;
    thing->abandoned = "the sandbox that used this copy of a workspace has ended";
    if (berth_is_kept(path))
        thing->kept = "it holds staged changes that their caller has not fetched";
    return 1;
}

static int visit_berths(struct census *census, cordon_error *error)
{
    char work[PATH_MAX];
    bool present = berth_place(census->work_dir ? census->work_dir : "", "000000000000", work, NULL) == 0 &&
                   path_to_parent(work) && access(work, W_OK) == 0;
    return present ? visit(census, work, judge_berth, error) : 0;
}

static int visit_in_home(struct census *census, const char *parent, folder_judge *judge, cordon_error *error)
{
    char home[PATH_MAX];
    char path[PATH_MAX];
    bool present = place_home(home, NULL) == 0 && path_join(path, home, parent) && access(path, W_OK) == 0;
    return present ? visit(census, path, judge, error) : 0;
}

static void add_scratch_folder(void *census, int parent, const char *place, const char *name)
{
    struct thing thing;
    if (!describe_folder(parent, place, name, &thing))
        return;
    thing.in_state_folder = true;
    thing.abandoned = "the sandbox whose home and temporary files it held has ended";
    census_add(census, &thing);
}

/* A folder in use is part of something that is counted already. */
static int list_folders(struct census *census, cordon_error *error)
{
    scratch_folders_visit_abandoned(add_scratch_folder, census);
    int status = visit(census, SANDBOXES_FOLDER, judge_sandbox_folder, error);
    if (status == 0)
        status = visit(census, OUTPUTS_FOLDER, judge_outputs, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(leased_folders); i++)
        status = visit(census, leased_folders[i], judge_leased_folder, error);
    if (status == 0)
        status = visit_berths(census, error);
    return status < 0 ? status : visit_in_home(census, SSH_DEPLOYED_FOLDER, judge_deployment, error);
}

static int remove_folder(struct census *census, const struct thing *thing, cordon_error *error)
{
    AUTO_CLOSE int parent = open_folder(census->state, thing->place);
    if (parent < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "open the folder '%s'", thing->place);
    if (!text_equal(thing->place, SANDBOXES_FOLDER))
        return remove_tree(parent, thing->name) < 0 ? fail_errno(error, "remove it") : 0;
    store_sweep(); /* which holds each folder's lock meanwhile */
    bool stays = faccessat(parent, thing->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return stays ? fail(error, CORDON_ERROR_CONFLICT, "it is in use after all, or cannot be removed") : 0;
}

const struct source source_folders = { "folder", list_folders, remove_folder };
