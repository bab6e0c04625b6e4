#include "sandbox/core/run_record.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/places.h"
#include "os/socket.h"
#include "os/wait.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <string.h>
#include <sys/socket.h>

enum { REGISTER_AFTER_MS = 1000, CLEANER_AFTER_MS = 15, RETRY_MS = 100, PATIENCE_STEP_US = 1000 };

struct run_record {
    struct timer due, cleaner_due;
    struct watch connections;
    int state, folder, listener;
    bool cannot_claim, exists;
    const char *name; /* the policy's, unless another has it */
    const char *destroyer;
    int64_t began_at_ms;
};

static bool is_staged(const struct keeper *keeper)
{
    return keeper->stage && text_equal(keeper->stage->id, keeper->plan->id);
}

static int add_record(struct store *store, const struct keeper *keeper, enum sandbox_state state, cordon_error *error)
{
    const struct plan *plan = keeper->plan;
    struct record record = {
        .state = state,
        .name = keeper->run_record->name,
        .profile = plan->policy->profile_name,
        .actor = actor_name(plan->policy->actor),
        .tier = tier_name(keeper->provider->tier),
        .provider = keeper->provider->name,
        .workspace = plan->workspace_is_empty ? NULL : plan->workspace,
        .details = RECORD_DETAILS_OF_RUN,
        .created_at_ms = keeper->run_record->began_at_ms,
        .staged = is_staged(keeper),
    };
    memcpy(record.id, plan->id, sizeof(record.id));
    return store_add(store, &record, error);
}

int run_record_write(struct store *store, struct keeper *keeper, cordon_error *error)
{
    const char *id = keeper->plan->id;
    if (!keeper->run_record || keeper->run_record->exists)
        return 0;
    int status = record_table_has(store, id, error);
    if (status >= 0)
        status = status ? store_activate_run(store, id, error) : add_record(store, keeper, STATE_ACTIVE, error);
    return status < 0 ? status : store_backdate(store, id, keeper->run_record->began_at_ms, error);
}

/* A stage must have a record however soon the run is killed. One that has ended needs no second write. */
static int record_stage(const struct keeper *keeper, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    return store ? add_record(store, keeper, STATE_DESTROYED, error) : -(int)error->code;
}

static int transact(struct store *opened, struct keeper *keeper, run_record_change *change, cordon_error *error)
{
    AUTO_STORE struct store *store = opened;
    if (!store)
        return -(int)error->code;
    int status = transaction_begin(store, error);
    status = transaction_end(store, status < 0 ? status : change(store, keeper, error), error);
    if (status >= 0 && keeper->run_record) /* run_record_write begins every change that may be the first */
        keeper->run_record->exists = true;
    return status;
}

int run_record_transact(struct keeper *keeper, run_record_change *change, uint64_t patience_ms, cordon_error *error)
{
    uint64_t end_ms = clock_now_ms() + patience_ms;
    int status;
    while ((status = transact(store_open_nowait(error), keeper, change, error)) == -CORDON_ERROR_TIMEOUT &&
           clock_now_ms() < end_ms)
        wait_us(PATIENCE_STEP_US);
    return status;
}

/* Not at once, since a short run would have to start a cleaner for it. What that misses, the next look removes. */
static void on_cleaner_due(void *owner)
{
    struct keeper *keeper = owner;
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) == 0 &&
        text_print(path, sizeof(path), "%s/" SANDBOXES_FOLDER "/%s", state, keeper->plan->id))
        cleaner_register(&keeper->cleaner, LEFTOVER_TREE, path, NULL);
}

/* It listens before it has a record, so that whoever finds the record can reach it. */
static int claim_folder(struct keeper *keeper, cordon_error *error)
{
    struct run_record *run = keeper->run_record;
    run->cannot_claim = true;
    if ((run->state = state_folder_open(error)) < 0 ||
        (run->folder = sandbox_folder_claim(run->state, keeper->plan->id, error)) < 0 ||
        (run->listener = sandbox_folder_listen(run->folder, error)) < 0)
        return -(int)error->code;
    run->cannot_claim = false;
    timer_start(keeper->loop, &run->cleaner_due, CLEANER_AFTER_MS);
    watch_set(keeper->loop, &run->connections, run->listener, POLLIN);
    return 0;
}

/* A run does not depend on its record, so a failure only leaves it unlisted. */
static void on_due(void *owner)
{
    struct keeper *keeper = owner;
    cordon_error cause;
    if ((keeper->run_record->listener >= 0 || claim_folder(keeper, &cause) == 0) &&
        run_record_transact(keeper, run_record_write, 0, &cause) == -CORDON_ERROR_TIMEOUT)
        timer_start(keeper->loop, &keeper->run_record->due, RETRY_MS);
}

const char *run_record_id(struct keeper *keeper)
{
    struct run_record *run = keeper->run_record;
    cordon_error cause;
    if (!run)
        return keeper->plan->one_shot ? NULL : keeper->plan->id;
    if (run->listener < 0 && !run->cannot_claim && claim_folder(keeper, &cause) == 0)
        timer_start(keeper->loop, &run->due, 0);
    if (run->cannot_claim)
        timer_stop(&run->due);
    return run->cannot_claim ? NULL : keeper->plan->id;
}

/* Only a stage needs its name. Runs that merely share one, as two of one script do, must not keep each other out. */
static int register_now(struct keeper *keeper, cordon_error *error)
{
    struct run_record *run = keeper->run_record;
    struct plan *plan = keeper->plan;
    int status = claim_folder(keeper, error);
    if (status == 0)
        status = transact(store_open(error), keeper, run_record_write, error);
    if (status == -CORDON_ERROR_CONFLICT && !plan->policy->stage) {
        strings_add_format(&plan->notices, "%s; this run goes by its id alone, %s", error->message, plan->id);
        run->name = NULL;
        status = transact(store_open(error), keeper, run_record_write, error);
    }
    if (status < 0 && !is_staged(keeper) && !plan->policy->ask) {
        strings_add_format(&plan->notices, "this run cannot be found by its name: %s", error->message);
        run->name = NULL;
        return 0;
    }
    return status;
}

int run_record_open(struct keeper *keeper, void (*connected)(void *keeper, short revents), cordon_error *error)
{
    struct plan *plan = keeper->plan;
    if (keeper->stage)
        memcpy(plan->id, keeper->stage->id, SANDBOX_ID_SIZE);
    int status = plan->id[0] ? 0 : sandbox_id_make(plan->id, error);
    if (status < 0)
        return status;
    if (!(keeper->run_record = malloc(sizeof(*keeper->run_record))))
        return fail_memory(error);
    *keeper->run_record = (struct run_record){
        .due = { .due = on_due, .owner = keeper },
        .cleaner_due = { .due = on_cleaner_due, .owner = keeper },
        .connections = { .ready = connected, .owner = keeper },
        .state = -1,
        .folder = -1,
        .listener = -1,
        .name = plan->policy->name,
        .began_at_ms = clock_wall_ms(),
    };
    if (plan->policy->name || plan->policy->ask)
        return register_now(keeper, error);
    timer_start(keeper->loop, &keeper->run_record->due, REGISTER_AFTER_MS);
    return is_staged(keeper) ? record_stage(keeper, error) : 0;
}

bool run_record_exists(const struct keeper *keeper)
{
    return keeper->run_record && keeper->run_record->exists;
}

/* The folder's mode already keeps others out, but not root. */
int run_record_accept(struct keeper *keeper)
{
    struct socket_peer peer;
    AUTO_CLOSE int socket = accept4(keeper->run_record->listener, NULL, NULL, SOCK_CLOEXEC);
    return socket >= 0 && socket_get_peer(socket, &peer) == 0 && peer.uid == geteuid() ? take_fd(&socket) : -1;
}

void run_record_note_destroyer(struct keeper *keeper, const char *actor)
{
    keeper->run_record->destroyer = actor;
}

static int write_end(struct store *store, struct keeper *keeper, cordon_error *error)
{
    return store_advance(store, keeper->plan->id, STATE_DESTROYED, keeper->run_record->destroyer, NULL, error);
}

/* A record that cannot be ended now is ended by whoever next finds it without a folder. */
void run_record_close(struct keeper *keeper)
{
    struct run_record *run = keeper->run_record;
    cordon_error cause;
    if (!run)
        return;
    timer_stop(&run->due);
    timer_stop(&run->cleaner_due);
    watch_stop(&run->connections);
    close_fd(&run->listener);
    if (run->exists)
        run_record_transact(keeper, write_end, RUN_RECORD_PATIENCE_MS, &cause);
    if (run->folder >= 0)
        sandbox_folder_remove(run->state, keeper->plan->id);
    close_fd(&run->folder);
    close_fd(&run->state);
    free(take_pointer(&keeper->run_record));
}
