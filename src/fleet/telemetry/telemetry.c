#include "fleet/telemetry/telemetry.h"

#include "base/scope.h"
#include "fleet/query/host_query.h"
#include "policy/config.h"

enum { LOOK_WITHIN_MS = 45 * 1000, REAP_WITHIN_MS = 10 * 60 * 1000 };

struct survey {
    struct config config;
    json_t *question;
    struct roll roll;
};

static void survey_free(struct survey *survey)
{
    roll_free(&survey->roll);
    json_decref(survey->question);
    config_free(&survey->config);
}

static int take(struct survey *survey, const struct strings *names, uint64_t work_ms, cordon_error *error)
{
    const struct host_table *hosts = &survey->config.hosts;
    struct roll *roll = &survey->roll;
    *roll = (struct roll){ .question = survey->question, .work_ms = work_ms };
    int status = survey->question && !names->failed ? config_load(&survey->config, error) : fail_memory(error);
    for (size_t i = 0; status == 0 && i < names->count; i++)
        status = roll_add_named(roll, hosts, names->items[i], error);
    for (size_t i = 0; status == 0 && !names->count && i <= hosts->count; i++)
        status = roll_add(roll, i ? &hosts->items[i - 1] : NULL, error);
    if (status == 0)
        roll_await_all(roll);
    return status;
}

static const char *state_of(const struct respondent *respondent)
{
    if (respondent->host && respondent->host->production)
        return "production";
    if (respondent->answer)
        return "up";
    return respondent->reached || respondent->error.code != CORDON_ERROR_UNAVAILABLE ? "unusable" : "down";
}

static json_t *describe_host(const struct respondent *respondent)
{
    const struct host *host = respondent->host ? respondent->host : &(struct host){ 0 };
    bool failed = !respondent->answer && !host->production;
    return json_pack("{si so so so so sb ss so sO?}", "schema_version", SCHEMA_VERSION, "name",
                     json_text(respondent->name), "ssh", json_text(host->ssh), "labels", json_texts(&host->labels),
                     "capacity", host->capacity ? json_integer((json_int_t)host->capacity) : json_null(), "production",
                     host->production, "state", state_of(respondent), "error",
                     json_text(failed ? respondent->error.message : NULL), "status", respondent->answer);
}

json_t *telemetry_hosts(const struct strings *names, cordon_error *error)
{
    AUTO(survey_free) struct survey survey = { .question = json_pack("{ss}", "ask", "status") };
    if (take(&survey, names, LOOK_WITHIN_MS, error) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < survey.roll.count; i++)
        if (json_array_append_new(list, describe_host(&survey.roll.items[i])) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    return take_pointer(&list);
}

static int gather(const struct respondent *respondent, json_t *list, struct strings *problems)
{
    size_t index;
    json_t *item;
    if (!respondent->answer)
        strings_add_format(problems, "%s: %s", respondent->name, respondent->error.message);
    json_array_foreach (json_object_get(respondent->answer, "problems"), index, item)
        strings_add_format(problems, "%s: %s", respondent->name, json_string_value(item));
    json_array_foreach (json_object_get(respondent->answer, "items"), index, item) {
        AUTO_JSON json_t *entry = json_report();
        if (json_object_set_new(entry, "host", json_text(respondent->name)) < 0 ||
            json_object_update(entry, item) < 0 || json_array_append(list, entry) < 0)
            return -1;
    }
    return problems->failed ? -1 : 0;
}

/* Takes `question`. A production host is only a problem to someone who asked for it. */
static json_t *collect(json_t *question, const struct strings *names, uint64_t work_ms, struct strings *problems,
                       cordon_error *error)
{
    AUTO(survey_free) struct survey survey = { .question = question };
    if (take(&survey, names, work_ms, error) < 0)
        return NULL;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < survey.roll.count; i++) {
        const struct respondent *respondent = &survey.roll.items[i];
        bool left_alone = !names->count && respondent->host && respondent->host->production;
        if (!list || (!left_alone && gather(respondent, list, problems) < 0)) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    }
    return take_pointer(&list);
}

json_t *telemetry_stale(const struct strings *names, uint64_t older_than_ms, struct strings *problems,
                        cordon_error *error)
{
    json_int_t age_ms = older_than_ms > INT64_MAX ? INT64_MAX : (json_int_t)older_than_ms;
    return collect(json_pack("{ss sI}", "ask", "stale", "older_than_ms", age_ms), names, LOOK_WITHIN_MS, problems,
                   error);
}

json_t *telemetry_reap(const struct strings *names, bool apply, struct strings *problems, cordon_error *error)
{
    return collect(json_pack("{ss sb}", "ask", "reap", "apply", apply), names, apply ? REAP_WITHIN_MS : LOOK_WITHIN_MS,
                   problems, error);
}
