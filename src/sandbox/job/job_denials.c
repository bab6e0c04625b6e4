#include "sandbox/job/job_denials.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/summary.h"
#include "network/gate.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/events.h"
#include "sandbox/job/denial_lines.h"
#include "sandbox/job/job_state.h"

enum { MAX_IF_FAILING = 3, TAIL_BYTES = 8 << 10 };

static void announce(struct keeper *keeper, const json_t *denial)
{
    AUTO_FREE char *text = denial_describe(denial);
    if (text)
        events_add_denial(keeper, text);
}

static void add(struct job *job, json_t *denial)
{
    if (job->phase != PHASE_FINISHED && denials_take(&job->denials, denial))
        denial_lines_update(job);
}

void job_denials_add(struct job *job, const struct denial *denial)
{
    AUTO_JSON json_t *value = denial_json(denial);
    add(job, value);
    announce(job->keeper, value);
}

static json_t *verdict_json(struct keeper *keeper, const struct verdict *verdict)
{
    AUTO_FREE char *now = allow_list_remedy(keeper, verdict);
    json_t *denial = denial_json(&(struct denial){ "network", verdict->target, verdict->rule, verdict->remedy });
    if (now)
        json_object_set_new(denial, "remedy_now", json_string(now));
    return denial;
}

void job_denials_add_verdict(struct keeper *keeper, const struct verdict *verdict)
{
    AUTO_JSON json_t *value = verdict_json(keeper, verdict);
    for (struct job *job = keeper->jobs; job; job = job->next) {
        AUTO_JSON json_t *own = json_copy(value);
        add(job, own);
    }
    announce(keeper, value);
}

void job_denials_add_if_failing(struct job *job, const struct denial *denial)
{
    json_t *list = job->denials.if_failing = job->denials.if_failing ? job->denials.if_failing : json_array();
    json_array_append_new(list, denial_json(denial));
    if (json_array_size(list) > MAX_IF_FAILING)
        json_array_remove(list, 0);
}

void job_denials_note_failure(struct job *job)
{
    for (size_t i = 0; i < json_array_size(job->denials.if_failing); i++)
        add(job, json_array_get(job->denials.if_failing, i));
}

static void keep_tail(struct buffer *tail, const char *bytes, size_t size)
{
    size_t kept = size < TAIL_BYTES ? size : TAIL_BYTES;
    if (kept < size)
        buffer_truncate(tail, 0);
    else if (tail->size + kept > 2 * (size_t)TAIL_BYTES)
        buffer_drop_front(tail, tail->size + kept - TAIL_BYTES);
    buffer_add(tail, bytes + size - kept, kept);
}

void job_denials_follow_errors(void *job, const char *bytes, size_t size)
{
    denial_lines_follow(job, bytes, size);
    keep_tail(&((struct job *)job)->error_tail, bytes, size);
}

void job_denials_add_unanswered(struct job *job)
{
    struct keeper *keeper = job->keeper;
    for (const struct question *question = gate_questions(keeper->gate); question; question = question->next) {
        struct verdict verdict = question->verdict;
        verdict_note_unanswered(&verdict);
        AUTO_JSON json_t *value = verdict_json(keeper, &verdict);
        denials_take(&job->denials, value);
        if (keeper->plan->one_shot) /* otherwise the question stays open */
            announce(keeper, value);
    }
}

void job_denials_announce(const struct job *job, const json_t *result)
{
    const json_t *denials = json_object_get(result, "denials");
    for (size_t i = 0; i < json_array_size(denials); i++)
        if (!text_equal(json_member_text(json_array_get(denials, i), "kind"), "network"))
            announce(job->keeper, json_array_get(denials, i));
    events_flush(job->keeper);
}
