#include "apps/server/core/envd_ending.h"

#include "apps/common/report.h"

static bool has_ended(const struct request *request)
{
    static const char *const states[] = { "expired", "failed", "destroying", "destroyed" };
    cordon_error error = { 0 };
    if (!request->sandbox)
        return true;
    AUTO_JSON json_t *record = report_parse(cordon_sandbox_inspect(request->sandbox, &error), &error);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(json_member_text(record, "state"), states[i]))
            return true;
    return error.code == CORDON_ERROR_NOT_FOUND;
}

int envd_ending_check(struct request *request)
{
    return has_ended(request) ? fail(&request->error, CORDON_ERROR_GONE, "the sandbox has ended") : 0;
}

void envd_ending_explain(struct request *request)
{
    if (request->dialect >= DIALECT_ENVD && request->error.code == CORDON_ERROR_GONE && has_ended(request))
        error_set(&request->error, CORDON_ERROR_GONE, "sandbox %s was not found: it is not running any more",
                  request->target.sandbox_id);
}
