#include "sandbox/core/protection_audit.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/places.h"
#include "sandbox/core/audit_history.h"
#include "sandbox/core/audit_scope.h"
#include "sandbox/core/guest_cleanup.h"
#include "store/state_folder.h"
#include "workspace/audit/audit.h"
#include "workspace/audit/record.h"

#include <fcntl.h>

enum { MAX_FINDINGS = 100 };

struct protection_audit {
    struct keeper *keeper; /* the keepers of a stack's other services borrow it */
    struct audit audit;
    struct audit_history *history; /* or NULL */
    char record_path[PATH_MAX];    /* "" until there has been an attempt to make it */
    int record;                    /* or -1 */
    bool is_pending, stays_pending;
    capability_set lapsed;
};

static int make_record(struct protection_audit *own, cordon_error *error)
{
    struct keeper *keeper = own->keeper;
    char state[PATH_MAX];
    AUTO_CLOSE int folder = state_folder_open(error);
    if (folder < 0 || place_state(state, error) < 0)
        return -error->code;
    if (audit_record_name(state, own->record_path) < 0 ||
        (own->record = audit_record_make(own->record_path, keeper->plan->workspace)) < 0)
        return state_folder_fail(error, "write to the state folder");
    guest_cleanup_hasten(keeper);
    return cleaner_register_job(&keeper->cleaner, AUDIT_JOB, own->record_path, own->record, error);
}

/* A one-shot run needs no state folder otherwise, so it goes on without one, and says what that costs. */
static void store(struct protection_audit *own, bool is_first)
{
    cordon_error error;
    int status = is_first ? make_record(own, &error) : 0;
    if (status == 0 && own->record >= 0 && audit_record_store(own->record, &own->audit) < 0)
        status = state_folder_fail(&error, "write to the state folder");
    if (status < 0)
        strings_add_format(&own->keeper->plan->notices,
                           "if Cordon is killed, what the command leaves for git or editors is not checked: %s",
                           error.message);
}

static void release(struct protection_audit *own)
{
    if (own->record_path[0])
        remove_tree(AT_FDCWD, own->record_path);
    close_fd(&own->record);
    audit_history_close(own->history);
    audit_state_free(&own->audit);
    free(own);
}

static struct protection_audit *open_for(struct keeper *keeper)
{
    struct protection_audit *own = malloc(sizeof(*own));
    if (!own)
        return NULL;
    *own = (struct protection_audit){ .keeper = keeper, .record = -1 };
    if (audit_scope_fill(keeper, &own->audit))
        return own;
    release(own);
    return NULL;
}

int protection_audit_begin(struct keeper *keeper, cordon_error *error)
{
    bool is_first = !keeper->audit;
    if (keeper->plan->held_by_name || keeper->provider->transfer)
        return 0;
    if (is_first && !(keeper->audit = open_for(keeper)))
        return fail_memory(error);
    struct protection_audit *own = keeper->audit;
    if (own->is_pending)
        return 0;
    own->is_pending = true;
    audit_begin(&own->audit);
    if (!own->audit.setup.area_count)
        return 0;
    own->history = audit_history_open(keeper->plan, &own->audit.setup);
    store(own, is_first);
    return 0;
}

int protection_audit_begin_for_good(struct keeper *keeper, cordon_error *error)
{
    int status = protection_audit_begin(keeper, error);
    if (keeper->audit)
        keeper->audit->stays_pending = true;
    return status;
}

struct run {
    struct protection_audit *own;
    struct denials *denials; /* or NULL */
    size_t count;
};

static void on_found(void *owner, const char *path, const char *what, const char *remedy)
{
    struct run *run = owner;
    if (run->count++ >= MAX_FINDINGS)
        return;
    if (run->denials)
        denials_add(run->denials, "path", path, what, remedy);
    else
        strings_add_format(&run->own->keeper->plan->notices, "%s: %s; %s", path, what, remedy);
}

static void on_mount_lost(void *owner, const struct listed_path *listed)
{
    struct run *run = owner;
    run->own->lapsed |= listed->denied ? CAN(HIDDEN_CREDENTIALS) : CAN(PROTECTED_PATHS);
}

static bool is_in_history(void *owner, const char *path, mode_t mode, int fd)
{
    const struct run *run = owner;
    return audit_history_has(run->own->history, path, mode, fd);
}

static void run_audit(struct keeper *keeper, struct denials *denials)
{
    struct protection_audit *own = keeper->audit;
    struct run run = { .own = own, .denials = denials };
    bool is_whole = audit_run(&own->audit, &(struct audit_listener){ on_found, on_mount_lost, is_in_history, &run });
    if (own->audit.setup.area_count)
        keeper->audit_reach = is_whole ? AUDIT_ALL_FOLDERS : AUDIT_SOME_FOLDERS;
    if (run.count > MAX_FINDINGS && denials)
        denials->dropped += run.count - MAX_FINDINGS;
    else if (run.count > MAX_FINDINGS)
        strings_add_format(&keeper->plan->notices, "and %zu more: look for '*.set-aside-*'", run.count - MAX_FINDINGS);
}

/* The guest's word that nothing runs is worth something only where no command can have taken its place. */
static bool can_trust_guest(const struct keeper *keeper)
{
    const capability_set needed = CAN(WHOLE_TREE_KILL) | CAN(SHIELDED_GUEST);
    return (keeper->capabilities & needed) == needed;
}

void protection_audit_run(struct keeper *keeper, struct denials *denials, bool nothing_runs)
{
    struct protection_audit *own = keeper->audit;
    if (!own)
        return;
    if (own->is_pending)
        run_audit(keeper, denials);
    keeper->lapsed = own->lapsed;
    keeper->capabilities &= ~own->lapsed;
    if (!nothing_runs || own->stays_pending || !can_trust_guest(keeper))
        return;
    own->is_pending = false;
    audit_history_close(take_pointer(&own->history));
    if (own->record >= 0)
        audit_record_clear(own->record);
}

void protection_audit_close(struct keeper *keeper)
{
    struct protection_audit *own = keeper->audit;
    if (own && own->keeper == keeper) {
        if (own->is_pending)
            run_audit(keeper, NULL);
        release(own);
    }
    keeper->audit = NULL;
}

void protection_audit_finish_abandoned(void)
{
    char state[PATH_MAX];
    if (place_state(state, NULL) == 0)
        audit_record_finish_abandoned(state);
}

void protection_audit_tell_earlier_findings(struct plan *plan)
{
    char state[PATH_MAX];
    if (!plan->workspace_is_empty && place_state(state, NULL) == 0)
        audit_record_take_findings(state, plan->workspace, &plan->notices);
}
