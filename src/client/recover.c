#include "client/recover.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "client/keeper_socket.h"
#include "os/file.h"
#include "policy/policy.h"
#include "store/sandbox_folder.h"
#include "store/store.h"
#include "workspace/stage/folder.h"

#include <fcntl.h>
#include <string.h>

/* Each name starts with an id. */
static const char *const folders[] = { SANDBOXES_FOLDER, SSH_FOLDER, STAGES_FOLDER };

static void find_unrecorded(struct store *store, struct strings *ids)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_CLOSEDIR DIR *listing = listing_open(store_folder(store), folders[i]);
        for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
            char id[SANDBOX_ID_SIZE];
            text_print(id, sizeof(id), "%s", entry->d_name);
            if (sandbox_id_valid(id) && !strings_contain(ids, id) && record_table_has(store, id, NULL) == 0)
                strings_add(ids, id);
        }
    }
}

/* A keeper answers only once it has written its record, so one that is just starting is not mistaken for a lost one. */
static bool describe_keeper(cordon_sandbox *sandbox, struct record *record)
{
    AUTO_FREE char *reply = NULL;
    AUTO_CLOSE int socket = sandbox_folder_connect(sandbox->state_path, sandbox->id, NULL);
    if (socket < 0 || keeper_socket_request(sandbox, socket, SANDBOX_INSPECT, NULL, &reply, NULL) < 0)
        return false;
    AUTO_JSON json_t *report = json_loads(reply, 0, NULL);
    const json_t *policy = json_object_get(report, "policy");
    record->name = record_keep_text(record, json_member_text(policy, "name"));
    record->workspace = record_keep_text(record, json_member_text(policy, "workspace"));
    return policy != NULL;
}

static void describe_stage(struct record *record)
{
    AUTO_STAGE *stage = stage_open(record->id, OPEN_AT_ONCE | OPEN_EVEN_DAMAGED, NULL);
    if (!stage)
        return;
    record->staged = true;
    record->created_at_ms = stage->created.tv_sec * 1000;
    record->workspace = stage->root_count ? record_keep_text(record, stage->roots[0].path) : NULL;
}

static void rebuild(struct store *store, const char *id)
{
    AUTO(record_free) struct record record = { .state = STATE_ACTIVE, .actor = actor_name(ACTOR_ADM) };
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(NULL);
    if (!sandbox)
        return;
    memcpy(record.id, id, SANDBOX_ID_SIZE);
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    if (host_index_lookup(sandbox, id)) {
        record.host = sandbox->host;
        record.details = "{\"remote\":{}}";
    } else if (!sandbox_folder_is_held(store_folder(store), id)) {
        record.state = STATE_DESTROYED;
    } else if (!describe_keeper(sandbox, &record)) {
        return;
    }
    describe_stage(&record);
    if ((record.staged || record.state != STATE_DESTROYED) &&
        store_add(store, &record, NULL) == -CORDON_ERROR_CONFLICT) {
        record.name = NULL; /* another has taken it meanwhile */
        store_add(store, &record, NULL);
    }
}

void recover_records(void)
{
    AUTO(strings_free) struct strings ids = { 0 };
    AUTO_STORE struct store *store = store_open(NULL);
    if (store)
        find_unrecorded(store, &ids);
    if (ids.count == 0 || record_restore_all(store, NULL) < 0)
        return;
    for (size_t i = 0; i < ids.count; i++)
        if (record_table_has(store, ids.items[i], NULL) == 0)
            rebuild(store, ids.items[i]);
}
