/* What becomes of a sandbox whose keeper was killed, or whose machine restarted. Its processes ended with the keeper;
 * its record and its folder are left to whoever looks next. Any number of processes may do this at once. */
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/linux/cgroup/hierarchy.h"
#include "os/linux/cgroup/subtree.h"
#include "store/database.h"
#include "store/scratch_folder.h"

#include <fcntl.h>

#define AUTOMATION "atm"
#define CAUSE_LOST "its keeper could not write down why"
#define KEEPER_LOST "its keeper was killed, or the machine restarted"

bool fate_leave(int folder, const struct fate *fate)
{
    char words[LAST_WORDS_SIZE];
    return text_print(words, sizeof(words), "%s %s", state_names[fate->state], fate->actor) &&
           folder_leave_words(folder, words);
}

/* The fate may point into `words`. */
static struct fate find_fate(const struct record *record, const char *words)
{
    for (enum sandbox_state state = STATE_EXPIRED; state <= STATE_DESTROYING; state++) {
        const char *rest = text_after(words, state_names[state]);
        if (rest && rest[0] == ' ')
            return (struct fate){ state, rest + 1, state == STATE_FAILED ? CAUSE_LOST : NULL };
    }
    if (record->state < STATE_EXPIRED)
        return (struct fate){ STATE_FAILED, AUTOMATION, KEEPER_LOST };
    return (struct fate){ STATE_DESTROYING, AUTOMATION, NULL };
}

static void assume_fate(struct record *record, const struct fate *fate)
{
    record->ended_at_ms = clock_wall_ms();
    record->state = fate->state == STATE_FAILED ? STATE_FAILED : STATE_DESTROYED;
    if (record->end_reason)
        return;
    record->end_reason = state_names[fate->state == STATE_EXPIRED ? STATE_EXPIRED : record->state];
    record->cause = fate->cause;
}

static void remove_abandoned_cgroups(void)
{
    static const char *const controllers[] = { HIERARCHY_UNIFIED, "memory", "cpu", "cpuacct", "pids", "freezer" };
    struct membership membership;
    char folder[PATH_MAX];
    if (!membership_read(0, &membership))
        return;
    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        bool mounted = membership_locate(&membership, controllers[i], folder) >= 0;
        AUTO_CLOSEDIR DIR *listing = mounted ? listing_open(AT_FDCWD, folder) : NULL;
        for (const struct dirent *entry; listing && (entry = listing_next(listing));)
            subtree_remove_if_abandoned(folder, entry->d_name);
    }
}

static void remove_scratch_folder(void *context, int parent, const char *place, const char *name)
{
    (void)context;
    (void)place;
    remove_tree(parent, name);
}

/* This is the cleaner's work, but it may have been killed along with its keeper. */
static void sweep_host(struct store *store)
{
    if (store->swept)
        return;
    store->swept = true;
    remove_abandoned_cgroups();
    scratch_folders_visit_abandoned(remove_scratch_folder, NULL);
}

static int reload(struct store *store, struct record *record, cordon_error *error)
{
    struct record fresh = { 0 };
    int status = record_load(store, record->id, &fresh, error);
    record_free(status > 0 ? record : &fresh);
    if (status > 0)
        *record = fresh;
    return status < 0 ? status : 0;
}

int record_settle(struct store *store, struct record *record, cordon_error *error)
{
    if (record->ended_at_ms || record_is_remote(record) || folder_is_held(store->folder, record->id))
        return 0;
    /* The keeper may have ended in good order since the record was read. */
    int status = reload(store, record, error);
    if (status < 0 || record->ended_at_ms)
        return status;
    sweep_host(store);
    char words[LAST_WORDS_SIZE];
    bool has_words = folder_read_words(store->folder, record->id, words);
    struct fate fate = find_fate(record, words);
    bool sealed = store_seal(store, record->id, &fate, NULL) == 0;
    name_unlink(store->folder, record->name, record->id);
    if (sealed || !has_words)
        folder_remove(store->folder, record->id);
    if (sealed)
        return reload(store, record, error);
    assume_fate(record, &fate); /* a full disk is no reason to report a dead sandbox as ready */
    return 0;
}

static void reclaim_folder(void *context, const char *id)
{
    struct store **store = context;
    AUTO(record_free) struct record record = { 0 };
    if (!*store)
        *store = store_open(NULL);
    if (!*store)
        return;
    int found = record_load(*store, id, &record, NULL);
    if (found > 0 && !record.ended_at_ms) {
        record_settle(*store, &record, NULL);
    } else if (found >= 0) {
        name_unlink((*store)->folder, record.name, id);
        folder_remove((*store)->folder, id);
    }
}

void store_reclaim(struct store *store)
{
    AUTO(strings_free) struct strings lost = { 0 };
    folders_visit_abandoned(store->folder, reclaim_folder, &store);
    /* A record can also outlast its folder, if the disk was full when it should have been ended. */
    sqlite3_stmt *query = database_query(store, NULL, "SELECT id FROM sandboxes WHERE ended_at IS NULL", "");
    while (database_step(store, query, NULL) > 0)
        if (column_text(query, 0) && !folder_is_held(store->folder, column_text(query, 0)))
            strings_add(&lost, column_text(query, 0));
    sqlite3_finalize(query);
    for (size_t i = 0; i < lost.count; i++)
        reclaim_folder(&store, lost.items[i]);
}

void store_sweep(void)
{
    AUTO_STORE struct store *store = NULL;
    AUTO_CLOSE int state = state_open(NULL);
    if (state >= 0)
        folders_visit_abandoned(state, reclaim_folder, &store);
}
