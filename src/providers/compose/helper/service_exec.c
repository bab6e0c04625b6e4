#include "providers/compose/helper/service_exec.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/service_init.h"
#include "providers/container/engine.h"
#include "providers/container/helper/attach_stream.h"

#include <string.h>

static CURL *start_guest(struct engine_api *api, const json_t *request, cordon_error *error)
{
    const char *guest = json_member_text(request, "guest");
    AUTO_JSON json_t *body = json_pack("{s[s+ sss] sO* ss sb sb sb}", "Cmd", guest, SERVICE_INIT_SUFFIX, "guest", guest,
                                       "stream", "User", json_object_get(request, "user"), "WorkingDir", "/",
                                       "AttachStdin", true, "AttachStdout", true, "AttachStderr", true);
    AUTO_ENGINE_CALL call = { .method = "POST", .body = body };
    char path[256];
    if (!body || engine_api_call(api, &call, error, "/containers/%s/exec", json_member_text(request, "container")) < 0)
        return NULL;
    text_print(path, sizeof(path), "/exec/%s/start", json_member_text(call.answer, "Id"));
    return engine_api_hijack(api, path, "{\"Detach\":false,\"Tty\":false}", error);
}

static json_t *explain(struct engine_api *api, const json_t *request, const char *stderr_start)
{
    AUTO_ENGINE_CALL call = { .timeout_s = ENGINE_PING_TIMEOUT_S };
    cordon_error cause;
    /* The guest's stream may end before the engine has noted the container's end. */
    AUTO_ENGINE_CALL wait = { .method = "POST", .timeout_s = 2 };
    engine_api_call(api, &wait, NULL, "/containers/%s/wait", json_member_text(request, "container"));
    int status = engine_api_call(api, &call, &cause, "/containers/%s/json", json_member_text(request, "container"));
    const json_t *state = json_object_get(call.answer, "State");
    const char *service = json_member_text(request, "service");
    bool ended = status == 0 && !json_is_true(json_object_get(state, "Running"));
    bool out_of_memory = ended && json_is_true(json_object_get(state, "OOMKilled"));
    int length = (int)strcspn(stderr_start, "\r\n");
    AUTO_FREE char *message =
        status < 0 ? text_format("the service '%s' has gone: %s", service, cause.message)
        : ended    ? text_format("the service '%s' ended with the status %lld%s", service,
                                 json_number_at(state, "ExitCode"), out_of_memory ? ", out of memory" : "")
                   : text_format("Cordon inside the service '%s' has ended%s%.*s", service, length ? ": " : "", length,
                                 stderr_start);
    return helper_link_explanation(message, out_of_memory);
}

void service_exec_relay(struct engine_api *api, const json_t *request, cordon_error *error)
{
    static struct attach_stream stream;
    uint16_t type;
    stream.attachment = chdir("/") < 0 ? NULL : start_guest(api, request, error);
    helper_link_answer(stream.attachment ? json_object() : NULL, error);
    if (!stream.attachment)
        return;
    bool guest_ended = attach_stream_relay(&stream);
    close(ENGINE_CHANNEL_FD);
    libcurl.easy_cleanup(stream.attachment);
    json_decref(helper_link_next_request(&type));
    if (type == HELPER_LINK_EXPLAIN)
        helper_link_answer(guest_ended ? explain(api, request, stream.stderr_start) : json_object(), error);
}
