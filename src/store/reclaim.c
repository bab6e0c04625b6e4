#include "store/reclaim.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/resource_group.h"
#include "store/database.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/scratch_folder.h"
#include "store/store_update.h"

#define CAUSE_UNKNOWN "its supervisor process could not record why"
#define CAUSE_KEEPER_KILLED "its supervisor process was killed, or the machine restarted"
#define CAUSE_RUN_KILLED "the process that ran it was killed, or the machine restarted"

bool reclaim_leave_note(int folder, const struct termination *termination)
{
    char note[SANDBOX_NOTE_SIZE];
    return text_print(note, sizeof(note), "%s %s", state_names[termination->state], termination->actor) &&
           sandbox_folder_write_note(folder, note);
}

/* The result may point into `note`. */
static struct termination find_termination(const struct record *record, const char *note)
{
    for (enum sandbox_state state = STATE_EXPIRED; state <= STATE_DESTROYING; state++) {
        const char *rest = text_after(note, state_names[state]);
        if (rest && rest[0] == ' ')
            return (struct termination){ state, rest + 1, state == STATE_FAILED ? CAUSE_UNKNOWN : NULL };
    }
    /* Whoever started a run has seen it end, so it need not stay in the list as a failure. */
    if (record_is_run(record))
        return (struct termination){ STATE_DESTROYING, RECORD_ACTOR_AUTOMATION, CAUSE_RUN_KILLED };
    if (record->state < STATE_EXPIRED)
        return (struct termination){ STATE_FAILED, RECORD_ACTOR_AUTOMATION, CAUSE_KEEPER_KILLED };
    return (struct termination){ STATE_DESTROYING, RECORD_ACTOR_AUTOMATION, NULL };
}

static void end_in_memory(struct record *record, const struct termination *termination)
{
    record->ended_at_ms = clock_wall_ms();
    record->state = termination->state == STATE_FAILED ? STATE_FAILED : STATE_DESTROYED;
    if (record->end_reason)
        return;
    record->end_reason = state_names[termination->state == STATE_EXPIRED ? STATE_EXPIRED : record->state];
    record->cause = termination->cause;
}

/* This is the cleaner's work, but it may have been killed along with its keeper. */
static void sweep_host(struct store *store)
{
    if (store->swept)
        return;
    store->swept = true;
    resource_group_sweep();
    scratch_folder_visit_abandoned(NULL, NULL);
}

static int reload(struct store *store, struct record *record, cordon_error *error)
{
    struct record fresh = { 0 };
    int status = record_table_load(store, record->id, &fresh, error);
    record_free(status > 0 ? record : &fresh);
    if (status > 0)
        *record = fresh;
    return status < 0 ? status : 0;
}

int reclaim_record(struct store *store, struct record *record, cordon_error *error)
{
    if (record->ended_at_ms || record_is_remote(record) || sandbox_folder_is_held(store->folder, record->id))
        return 0;
    /* The keeper may have ended in good order since the record was read. */
    int status = reload(store, record, error);
    if (status < 0 || record->ended_at_ms)
        return status;
    sweep_host(store);
    char note[SANDBOX_NOTE_SIZE];
    bool has_note = sandbox_folder_read_note(store->folder, record->id, note);
    struct termination termination = find_termination(record, note);
    bool recorded = store_terminate(store, record->id, &termination, NULL) == 0;
    sandbox_folder_unlink_name(store->folder, record->name, record->id);
    if (recorded || !has_note)
        sandbox_folder_remove(store->folder, record->id);
    if (recorded)
        return reload(store, record, error);
    end_in_memory(record, &termination); /* a full disk is no reason to report a dead sandbox as ready */
    return 0;
}

void reclaim_sandbox(struct store *store, const char *id)
{
    AUTO(record_free) struct record record = { 0 };
    int found = record_table_load(store, id, &record, NULL);
    if (found > 0 && !record.ended_at_ms) {
        reclaim_record(store, &record, NULL);
    } else if (found >= 0) {
        sandbox_folder_unlink_name(store->folder, record.name, id);
        sandbox_folder_remove(store->folder, id);
    }
}

static void on_abandoned(void *store, int parent, const char *id, int folder)
{
    (void)parent;
    (void)folder;
    reclaim_sandbox(store, id);
}

void reclaim_all(struct store *store)
{
    AUTO(strings_free) struct strings ids = { 0 };
    sandbox_folder_visit_abandoned(store->folder, on_abandoned, store);
    /* A record can also outlast its folder, if the disk was full when it should have been ended. */
    record_table_list_open(store, &ids, NULL);
    for (size_t i = 0; i < ids.count; i++)
        if (!sandbox_folder_is_held(store->folder, ids.items[i]))
            reclaim_sandbox(store, ids.items[i]);
}
