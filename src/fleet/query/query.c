#include "fleet/query/query.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/canary/attempts.h"
#include "fleet/canary/canary.h"
#include "fleet/status/host_fit.h"
#include "fleet/status/host_status.h"
#include "os/file.h"

#include <string.h>

static const struct {
    const char *ask;
    json_t *(*run)(const json_t *request, cordon_error *error);
} handlers[] = {
    { "status", host_status_report }, { "stale", host_status_stale }, { "reap", host_status_reap },
    { "fit", host_fit_reply },        { "canary", canary_run },       { "attempt", attempt_run },
};

json_t *query_run(const json_t *request, cordon_error *error)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (text_equal(json_member_text(request, "ask"), handlers[i].ask)) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return handlers[i].run(request, error);
        }
    error_set(error, CORDON_ERROR_PROTOCOL, "`cordon " QUERY_FLAG "` is run by Cordon, and not by hand");
    return NULL;
}

int query_main(void)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    cordon_error error;
    bool whole = !isatty(STDIN_FILENO) && read_all(STDIN_FILENO, QUERY_MAX_BYTES, &input) == 0 && input.data;
    AUTO_JSON json_t *request = whole ? json_loadb(input.data, input.size, 0, NULL) : NULL;
    json_t *reply = query_run(request, &error);
    bool succeeded = reply != NULL;
    AUTO_FREE char *text = json_finish(reply ? reply : json_pack("{so}", "error", json_text(error.message)), NULL);
    bool sent = text && write_all(STDOUT_FILENO, text, strlen(text)) == 0 && write_all(STDOUT_FILENO, "\n", 1) == 0;
    return sent && succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
