#include "sandbox/job/job_denials.h"

#include "base/scope.h"
#include "client/summary.h"
#include "sandbox/core/events.h"
#include "sandbox/job/denial_lines.h"
#include "sandbox/job/job_state.h"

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

void job_denials_add_to_all(struct keeper *keeper, const struct denial *denial)
{
    for (struct job *job = keeper->jobs; job; job = job->next) {
        AUTO_JSON json_t *own = denial_json(denial);
        add(job, own);
    }
    AUTO_JSON json_t *value = denial_json(denial);
    announce(keeper, value);
}

void job_denials_follow_errors(void *job, const char *bytes, size_t size)
{
    denial_lines_follow(job, bytes, size);
}

void job_denials_announce(const struct job *job, const json_t *result)
{
    const json_t *denials = json_object_get(result, "denials");
    for (size_t i = 0; i < json_array_size(denials); i++)
        announce(job->keeper, json_array_get(denials, i));
    events_flush(job->keeper);
}
