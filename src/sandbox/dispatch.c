#include "sandbox/dispatch.h"

#include "base/scope.h"
#include "protocol/freeze.h"
#include "protocol/gate.h"
#include "protocol/measure.h"
#include "protocol/tunnel.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/events.h"
#include "sandbox/core/fallback_limits.h"
#include "sandbox/core/freeze.h"
#include "sandbox/core/guest_cleanup.h"
#include "sandbox/core/network.h"
#include "sandbox/job/denial_lines.h"
#include "sandbox/job/guest_denials.h"
#include "sandbox/job/guest_loss.h"
#include "sandbox/job/job.h"
#include "sandbox/job/job_denials.h"
#include "sandbox/job/job_messages.h"
#include "sandbox/job/job_state.h"
#include "sandbox/unsaved/unsaved_files.h"
#include "store/event_log.h"
#include "store/record.h"

enum { MAX_NETWORK_FAILURES = 20 };

static int on_limit_reached(struct keeper *keeper, struct message *message, cordon_error *error)
{
    int must_kill = fallback_limits_note_reached(keeper, message, error);
    for (struct job *job = keeper->jobs; must_kill > 0 && job; job = job->next)
        job_kill(job, OUTCOME_KILLED);
    return must_kill < 0 ? must_kill : 0;
}

static int route(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (message->type == GUEST_FAILED)
        return message_get_error(&message->body, error);
    if (message->type == GUEST_READY && !keeper->ready) {
        if (keeper->tunnel && message->body.left)
            buffer_add(&keeper->evidence_told, message->body.at, message->body.left);
        evidence_get(&message->body, &keeper->evidence);
        keeper->ready = !message->body.failed;
        return 0;
    }
    if (message->type == GUEST_UNSAVED_FOUND) {
        unsaved_files_note_found(keeper);
        return 0;
    }
    if (message->type == GUEST_FROZEN || message->type == GUEST_NOT_FROZEN) {
        freeze_note_answer(keeper, message);
        return 0;
    }
    if (message->type == GUEST_MEASURED && keeper->listener && keeper->listener->measured && !keeper->first_service) {
        keeper->listener->measured(keeper->owner, &message->body);
        return 0;
    }
    if (message->type == COMMAND_DENIED)
        return guest_denials_handle(keeper, message, error);
    if (message->type == GUEST_REACHED)
        return on_limit_reached(keeper, message, error);
    /* The caller may stop on hearing of this, and the keeper with it. */
    if (message->type == COMMAND_STOPPED)
        guest_cleanup_hasten(keeper);
    if ((message->type & RANGE_MASK) == RANGE_COMMAND) {
        int status = job_messages_handle(keeper, message, error);
        fallback_limits_follow_jobs(keeper);
        return status;
    }
    if (message->type == GATE_RULES_TAKEN) {
        allow_list_note_taken(keeper);
        return 0;
    }
    if ((message->type & RANGE_MASK) == RANGE_GATE)
        return network_handle(keeper, message, error);
    return fail(error, CORDON_ERROR_PROTOCOL, "Cordon inside the sandbox sent a message of the unknown type %u",
                message->type);
}

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    int status = route(owner, message, error);
    message_discard_fds(message);
    return status;
}

static void on_broken(void *owner, const cordon_error *cause)
{
    struct keeper *keeper = owner;
    const cordon_error *failure = keeper->tunnel ? tunnel_failure(keeper->tunnel) : NULL;
    guest_loss_handle(keeper, failure ? failure : cause);
}

const struct channel_handler dispatch_guest = { .message = on_message, .broken = on_broken };

/* The gate cannot tell which command made a connection, so every one that runs is told. */
static void on_denied(void *owner, const struct verdict *verdict)
{
    job_denials_add_verdict(owner, verdict);
}

static void on_asked(void *owner, const struct verdict *verdict)
{
    struct keeper *keeper = owner;
    AUTO_FREE char *text = allow_list_describe_question(keeper, verdict);
    if (text)
        events_add(keeper, EVENT_ASKED, RECORD_ACTOR_AUTOMATION, text);
    for (struct job *job = keeper->jobs; job; job = job->next)
        denial_lines_update(job);
}

static void note_failure(struct strings *failures, const char *text)
{
    if (failures->count < MAX_NETWORK_FAILURES && !strings_contain(failures, text))
        strings_add(failures, text);
}

static void on_network_failure(void *owner, const char *text)
{
    const struct keeper *keeper = owner;
    if (!keeper->last_job_number)
        note_failure(&keeper->plan->notices, text);
    for (struct job *job = keeper->jobs; job; job = job->next)
        if (job->phase != PHASE_FINISHED)
            note_failure(&job->denials.network_failures, text);
}

const struct gate_listener dispatch_gate = { .denied = on_denied, .warned = on_network_failure, .asked = on_asked };
