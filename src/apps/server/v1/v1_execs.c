/* /v1/sandboxes/ID/execs */
#include "api/long_lived.h"
#include "api/tenant_sandbox.h"
#include "apps/common/handles.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/commands.h"
#include "apps/server/sandboxes/redact.h"
#include "apps/server/v1/v1_output.h"

#include <string.h>

static const struct field size_fields[] = { { "rows", FIELD_COUNT, true }, { "columns", FIELD_COUNT, true }, { 0 } };

static const char *exec_of(const struct request *request)
{
    return request->parameters[1];
}

/* Returns whether there is any. */
static int read_input(const json_t *body, const char *text_name, const char *base64_name, struct buffer *input,
                      cordon_error *error)
{
    const char *text = json_member_text(body, text_name);
    const char *encoded = json_member_text(body, base64_name);
    if (text && encoded)
        return fail(error, CORDON_ERROR_INVALID, "give '%s' or '%s', not both", text_name, base64_name);
    if (text)
        buffer_add_text(input, text);
    int status = input->failed ? fail_memory(error) : encoded ? fields_decode_base64(encoded, input, error) : 0;
    return status < 0 ? status : text || encoded;
}

static int connect_streams(cordon_command *command, json_t *body, cordon_error *error)
{
    AUTO(buffer_free) struct buffer input = { 0 };
    json_t *terminal = json_object_get(body, "terminal");
    int status = read_input(body, "stdin", "stdin_base64", &input, error);
    if (status > 0 && fields_is_on(body, "keep_stdin"))
        return fail(error, CORDON_ERROR_INVALID, "with 'keep_stdin', send all of the input afterwards");
    if (status > 0)
        status = cordon_command_set_input(command, input.data, input.size, error);
    if (status < 0 || !terminal || (status = fields_check(terminal, size_fields, error)) < 0)
        return status;
    return cordon_command_set_terminal(command, fields_count(terminal, "rows"), fields_count(terminal, "columns"),
                                       error);
}

/* A fixed list, since the library also has options that name the host's files. */
static int set_options(cordon_command *command, const json_t *body, cordon_error *error)
{
    static const char *const texts[] = { "timeout", "label", "user" };
    const char *cwd = json_member_text(body, "cwd");
    int status = cwd ? long_lived_set_listed_cwd(command, cwd, error) : 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(texts); i++)
        if (json_member_text(body, texts[i]))
            status = cordon_command_set(command, texts[i], json_member_text(body, texts[i]), error);
    if (status == 0 && fields_is_on(body, "keep_stdin"))
        status = cordon_command_set(command, "keep_stdin", "true", error);
    return status == 0 && fields_is_on(body, "receipt") ? cordon_command_set(command, "sign", "true", error) : status;
}

static cordon_command *read_command(json_t *body, cordon_error *error)
{
    static const struct field fields[] = {
        { "argv", .type = FIELD_TEXTS },        { "command", .type = FIELD_TEXT },
        { "env", .type = FIELD_TEXT_MAP },      { "cwd", .type = FIELD_TEXT },
        { "timeout", .type = FIELD_TEXT },      { "label", .type = FIELD_TEXT },
        { "user", .type = FIELD_TEXT },         { "stdin", .type = FIELD_TEXT },
        { "stdin_base64", .type = FIELD_TEXT }, { "keep_stdin", .type = FIELD_SWITCH },
        { "terminal", .type = FIELD_OBJECT },   { "detach", .type = FIELD_SWITCH },
        { "receipt", .type = FIELD_SWITCH },    { 0 },
    };
    if (fields_check(body, fields, error) < 0)
        return NULL;
    if (!fields_is_on(body, "detach") && (fields_is_on(body, "keep_stdin") || json_object_get(body, "terminal"))) {
        error_set(error, CORDON_ERROR_INVALID,
                  "'keep_stdin' and 'terminal' need 'detach', which gives an id for input");
        return NULL;
    }
    const char *script = json_member_text(body, "command");
    if (!script == !json_object_get(body, "argv")) {
        error_set(error, CORDON_ERROR_INVALID, "give either 'argv', or 'command' for /bin/sh");
        return NULL;
    }
    AUTO_JSON json_t *argv =
        script ? json_pack("[sss]", "/bin/sh", "-c", script) : json_incref(json_object_get(body, "argv"));
    AUTO_COMMAND cordon_command *command = commands_make(NULL, argv, json_object_get(body, "env"), error);
    if (!command || set_options(command, body, error) < 0 || connect_streams(command, body, error) < 0)
        return NULL;
    return take_pointer(&command);
}

int v1_exec(struct request *request)
{
    AUTO_JSON json_t *result = NULL;
    AUTO_COMMAND cordon_command *command = read_command(request->body, &request->error);
    bool is_paused = text_equal(json_member_text(request->record, "state"), "paused");
    if (!command || (is_paused && tenant_sandbox_check_running(request->sandbox, &request->error) < 0))
        return request_failed(request);
    if (!fields_is_on(request->body, "detach"))
        return v1_output_attach(request, command);
    if (commands_start_detached(request, command, false, &result) < 0)
        return request_failed(request);
    return reply_json(request, MHD_HTTP_CREATED,
                      json_pack("{si ss? sO?}", "schema_version", SCHEMA_VERSION, "id",
                                result ? NULL : request->exec_id, "result", result));
}

int v1_list_execs(struct request *request)
{
    json_t *execs = request_parse(request, cordon_sandbox_ps(request->sandbox, 0, &request->error));
    for (size_t i = 0; i < json_array_size(execs); i++)
        redact_result(json_object_get(json_array_get(execs, i), "result"));
    return reply_json(request, MHD_HTTP_OK, json_pack("{si so}", "schema_version", SCHEMA_VERSION, "execs", execs));
}

int v1_logs(struct request *request)
{
    bool follow = false;
    int status = request_query_switch(request, "follow", &follow);
    return status < 0 ? status : v1_output_logs(request, exec_of(request), follow ? CORDON_LOGS_FOLLOW : 0);
}

int v1_input(struct request *request)
{
    static const struct field fields[] = {
        { "text", .type = FIELD_TEXT },
        { "base64", .type = FIELD_TEXT },
        { "close", .type = FIELD_SWITCH },
        { 0 },
    };
    AUTO(buffer_free) struct buffer input = { 0 };
    cordon_error *error = &request->error;
    int status = fields_check(request->body, fields, error);
    if (status == 0 && (status = read_input(request->body, "text", "base64", &input, error)) > 0)
        status = cordon_sandbox_send_input(request->sandbox, exec_of(request), input.data, input.size, error);
    if (status >= 0 && fields_is_on(request->body, "close"))
        status = cordon_sandbox_close_input(request->sandbox, exec_of(request), error);
    return reply_done(request, status);
}

int v1_signal(struct request *request)
{
    static const struct field fields[] = { { "signal", FIELD_COUNT, true }, { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    return reply_done(request, cordon_sandbox_signal(request->sandbox, exec_of(request),
                                                     (int)fields_count(request->body, "signal"), &request->error));
}

int v1_resize(struct request *request)
{
    if (fields_check(request->body, size_fields, &request->error) < 0)
        return request_failed(request);
    return reply_done(request,
                      cordon_sandbox_resize(request->sandbox, exec_of(request), fields_count(request->body, "rows"),
                                            fields_count(request->body, "columns"), &request->error));
}

int v1_kill(struct request *request)
{
    return reply_done(request, cordon_sandbox_kill(request->sandbox, exec_of(request), &request->error));
}
