#include "apps/server/sandboxes/commands.h"

#include "apps/common/handles.h"
#include "apps/server/sandboxes/redact.h"

#include <string.h>

/* Always NAME=VALUE: a bare name would ask for the server's own value. */
static int add_variables(cordon_command *command, const json_t *env, cordon_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)env, name, value) {
        if (!name[0] || strchr(name, '='))
            return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not a variable's name", name);
        AUTO_FREE char *assignment = text_format("%s=%s", name, json_string_value(value));
        int status = assignment ? cordon_command_set(command, "env", assignment, error) : fail_memory(error);
        if (status < 0)
            return status;
    }
    return 0;
}

cordon_command *commands_make(const char *first, const json_t *rest, const json_t *env, cordon_error *error)
{
    AUTO(strings_free) struct strings argv = { 0 };
    size_t index;
    json_t *argument;
    if (first)
        strings_add(&argv, first);
    json_array_foreach (rest, index, argument)
        strings_add(&argv, json_string_value(argument));
    if (argv.failed) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    AUTO_COMMAND cordon_command *command = cordon_command_new((const char *const *)argv.items, error);
    return command && add_variables(command, env, error) == 0 ? take_pointer(&command) : NULL;
}

json_t *commands_result(const cordon_result *result)
{
    return redact_result(json_loads(cordon_result_json(result), 0, NULL));
}

int commands_start_detached(struct request *request, cordon_command *command, bool await_reader, json_t **result)
{
    cordon_error *error = &request->error;
    int status = cordon_command_set(command, "detach", "true", error);
    if (status < 0 ||
        (status = cordon_command_set(command, "await_reader", await_reader ? "true" : "false", error)) < 0)
        return status;
    AUTO_EXEC cordon_exec *exec = cordon_sandbox_exec(request->sandbox, command, error);
    if (!exec)
        return request_failed(request);
    const char *id = cordon_exec_text(exec, "id");
    if (id) {
        text_print(request->exec_id, sizeof(request->exec_id), "%s", id);
        return 0;
    }
    AUTO_RESULT cordon_result *ending = cordon_exec_wait(exec, error);
    if (!ending)
        return request_failed(request);
    *result = commands_result(ending);
    return *result ? 1 : fail_memory(error);
}
