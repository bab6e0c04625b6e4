#include "sandbox/supervisor/pause.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox.h"
#include "os/clock.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/deferral.h"
#include "sandbox/supervisor/record_updates.h"

/* A full disk is no reason to destroy a sandbox that was to pause by itself, so its record may then lag behind. */
static int enter_pause(struct supervisor *supervisor, cordon_error *error)
{
    struct pause *pause = &supervisor->pause;
    struct deadline_change change;
    int status = supervisor_check_open(supervisor, error);
    if (status < 0 || (status = deadline_plan_pause(supervisor, &change, error)) < 0)
        return status;
    pause->state_before = supervisor->record.state;
    pause->is_automatic = pause->cause[0];
    const struct state_change recorded = { STATE_PAUSED, pause->actor, pause->is_automatic ? pause->cause : NULL };
    status = record_update_pause(supervisor, &recorded, &change, error);
    if (status < 0 && !pause->is_automatic) {
        deadline_withdraw(supervisor);
        return status;
    }
    supervisor->record.state = STATE_PAUSED;
    deadline_apply(supervisor, &change);
    return 0;
}

static void on_frozen(void *owner, const cordon_error *failure)
{
    struct supervisor *supervisor = owner;
    struct pause *pause = &supervisor->pause;
    cordon_error cause = failure ? *failure : (cordon_error){ 0 };
    pause->is_pending = false;
    if (!failure && enter_pause(supervisor, &cause) == 0) {
        deferral_replay_all(supervisor);
        supervisor_answer_all(supervisor, PURPOSE_PAUSE, NULL);
        return;
    }
    freeze_release(supervisor->keeper, &pause->freeze);
    if (pause->cause[0]) {
        AUTO_FREE char *text = text_format("%s, and it could not be paused: %s", pause->cause, cause.message);
        supervisor_end(supervisor, STATE_EXPIRED, ACTOR_AUTOMATION, text ? text : pause->cause);
    }
    error_prefix(&cause, "cannot pause sandbox %s", supervisor->record.id);
    supervisor_answer_all(supervisor, PURPOSE_PAUSE, &cause);
}

static void begin(struct supervisor *supervisor, const char *actor)
{
    struct pause *pause = &supervisor->pause;
    if (pause->is_pending)
        return;
    *pause = (struct pause){ .freeze = { .done = on_frozen, .owner = supervisor }, .actor = actor, .is_pending = true };
    freeze_acquire(supervisor->keeper, &pause->freeze);
}

void pause_on_timeout(struct supervisor *supervisor, const char *cause)
{
    begin(supervisor, ACTOR_AUTOMATION);
    text_print(supervisor->pause.cause, sizeof(supervisor->pause.cause), "%s", cause);
}

static int check_capable(const struct supervisor *supervisor, cordon_error *error)
{
    const struct keeper *keeper = supervisor->keeper;
    const char *gap = keeper->instance.offer.gaps[CAN_PAUSE];
    if (keeper->capabilities & CAN(PAUSE))
        return 0;
    return fail(error, CORDON_ERROR_REFUSED, "sandbox %s runs under %s, which cannot pause it: %s",
                supervisor->record.id, keeper->provider->name, gap ? gap : "`cordon doctor` shows which provider can");
}

static int resume(struct supervisor *supervisor, const char *actor, cordon_error *error)
{
    struct deadline_change change;
    const struct state_change recorded = { supervisor->pause.state_before, actor, NULL };
    int status = deadline_plan_resume(supervisor, &change, error);
    if (status < 0)
        return status;
    if ((status = record_update_pause(supervisor, &recorded, &change, error)) < 0) {
        deadline_withdraw(supervisor);
        return status;
    }
    supervisor->record.state = recorded.state;
    deadline_apply(supervisor, &change);
    freeze_release(supervisor->keeper, &supervisor->pause.freeze);
    return supervisor_check_open(supervisor, error);
}

static int serve_later(void *connection, struct message *message, cordon_error *error)
{
    if (pause_serve(connection, message, error) < 0)
        connection_fail(connection, error);
    return 0;
}

int pause_serve(struct connection *connection, struct message *message, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    bool pauses = message->type == SANDBOX_PAUSE;
    const char *actor = NULL;
    if (!pauses && supervisor->pause.is_pending)
        return deferral_add(connection, message, serve_later, error);
    int status = sandbox_read_actor(cursor_string(&message->body), &actor, error);
    if (status < 0 || (status = supervisor_check_open(supervisor, error)) < 0)
        return status;
    bool is_paused = supervisor->record.state == STATE_PAUSED;
    if (pauses && !is_paused) {
        if ((status = check_capable(supervisor, error)) < 0)
            return status;
        connection->purpose = PURPOSE_PAUSE;
        begin(supervisor, actor);
        return 0;
    }
    if (!pauses && is_paused && (status = resume(supervisor, actor, error)) < 0)
        return status;
    connection_done(connection, NULL);
    return 0;
}
