#include "client/result.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/outcome.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

cordon_result *result_from_json(json_t *fields, char *json, cordon_error *error)
{
    cordon_result *result = calloc(1, sizeof(*result));
    if (!json)
        json = json_finish(json_incref(fields), error);
    if (!result || !json) {
        free(result);
        free(json);
        json_decref(fields);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *result = (cordon_result){ .fields = fields, .json = json };
    return result;
}

cordon_result *result_from_fields(json_t *fields, cordon_error *error)
{
    return result_from_json(fields, NULL, error);
}

json_t *result_parse_start(const char *json)
{
    const char *end = strstr(json, ",\"wall_ms\":"); /* within a string, the quotes would be escaped */
    AUTO_FREE char *start = end ? text_format("%.*s}", (int)(end - json), json) : NULL;
    return start ? json_loads(start, 0, NULL) : NULL;
}

/* Threads may share a const result. */
json_t *result_fields(const cordon_result *result)
{
    if (result->is_partial && !result->all_fields) {
        json_t *none = NULL;
        json_t *parsed = json_loads(result->json, 0, NULL);
        if (!atomic_compare_exchange_strong(&((cordon_result *)result)->all_fields, &none, parsed))
            json_decref(parsed);
    }
    return result->all_fields ? result->all_fields : result->fields;
}

static json_t *member(const cordon_result *result, const char *name)
{
    json_t *found = json_object_get(result->fields, name);
    return found ? found : json_object_get(result_fields(result), name);
}

cordon_result *result_from_error(const cordon_error *cause)
{
    bool failed = cause->code == CORDON_ERROR_SYSTEM || cause->code == CORDON_ERROR_PROTOCOL ||
                  cause->code == CORDON_ERROR_TIMEOUT;
    return result_from_fields(result_blank(failed ? OUTCOME_FAILED : OUTCOME_REFUSED, cause->message), NULL);
}

void cordon_result_free(cordon_result *result)
{
    if (!result)
        return;
    json_decref(result->fields);
    json_decref(result->all_fields);
    free(result->json);
    free(result->receipt);
    buffer_free(&result->output[0]);
    buffer_free(&result->output[1]);
    free(result);
}

const char *cordon_result_text(const cordon_result *result, const char *name)
{
    return json_string_value(member(result, name));
}

int64_t cordon_result_number(const cordon_result *result, const char *name)
{
    json_t *number = member(result, name);
    return json_is_integer(number) ? json_integer_value(number) : -1;
}

static bool ended_as(const cordon_result *result, enum outcome outcome)
{
    return text_equal(cordon_result_text(result, "outcome"), outcome_name(outcome));
}

int cordon_result_status(const cordon_result *result)
{
    int64_t exit_code = cordon_result_number(result, "exit_code");
    int64_t signal_number = cordon_result_number(result, "signal");
    if (json_member_text(result->fields, "receipt_error"))
        return 125;
    if (ended_as(result, OUTCOME_TIMEOUT))
        return 124;
    if (ended_as(result, OUTCOME_REFUSED) || ended_as(result, OUTCOME_FAILED))
        return exit_code > 0 ? (int)exit_code : 125;
    if (signal_number > 0)
        return 128 + (int)signal_number;
    /* A command that got to its end just as it passed a limit, or whose output was lost, has not succeeded. */
    if (exit_code == 0 && !ended_as(result, OUTCOME_EXITED))
        return 128 + SIGKILL;
    return exit_code < 0 || (exit_code == 0 && cordon_result_text(result, "error")) ? 125 : (int)exit_code;
}

const char *cordon_result_output(const cordon_result *result, enum cordon_stream stream, size_t *size)
{
    static const struct buffer nothing = { 0 };
    const struct buffer *output =
        stream == CORDON_STDOUT || stream == CORDON_STDERR ? &result->output[stream - 1] : &nothing;
    if (size)
        *size = output->size;
    return output->data ? output->data : "";
}

const char *cordon_result_json(const cordon_result *result)
{
    return result->json;
}
