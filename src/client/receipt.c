#include "client/receipt.h"

#include "base/scope.h"
#include "os/clock.h"
#include "plan/secrets/secret_list.h"
#include "store/receipt/envelope.h"
#include "store/receipt/key.h"

#include <string.h>

static int describe(struct statement_request *request, const cordon_command *command, cordon_error *error)
{
    const struct command *wire = &command->wire;
    const char *label = wire->label || !command->policy ? wire->label : command->policy->label;
    request->started_at_ms = clock_wall_ms();
    request->label = label ? strdup(label) : NULL;
    request->cwd = wire->cwd ? strdup(wire->cwd) : NULL;
    strings_add_all(&request->argv, &wire->argv);
    for (size_t i = 0; i < wire->env.count; i++)
        strings_adopt(&request->env_names, strndup(wire->env.items[i], strcspn(wire->env.items[i], "=")));
    bool no_memory = (label && !request->label) || (wire->cwd && !request->cwd);
    return no_memory || request->argv.failed || request->env_names.failed ? fail_memory(error) : 0;
}

int receipt_prepare(struct pending_receipt *receipt, const cordon_command *command, cordon_error *error)
{
    const char *path = command->receipt_path || !command->policy ? command->receipt_path : command->policy->receipt;
    if (!path && !command->wire.receipt)
        return 0;
    if (command->wire.detach)
        return fail(error, CORDON_ERROR_INVALID,
                    "a detached command cannot have a receipt, since the caller who waits for it is the one who signs: "
                    "run the exec itself in the background instead");
    int status = key_prepare(error);
    if (status == 0 && path)
        status = report_path_open(&receipt->file, path, command->policy, error);
    if (status == 0)
        status = describe(&receipt->request, command, error);
    receipt->wanted = status == 0;
    return status;
}

void receipt_release(struct pending_receipt *receipt)
{
    statement_request_free(&receipt->request);
    report_file_close(&receipt->file);
    receipt->wanted = false;
}

/* A receipt names the arguments that ran, which have no secret's value. */
static int use_arguments_of(const json_t *result, struct strings *argv, cordon_error *error)
{
    const json_t *ran = json_object_get(result, "command");
    if (!json_array_size(ran))
        return 0;
    strings_free(argv);
    for (size_t i = 0; i < json_array_size(ran); i++)
        strings_add(argv, json_is_string(json_array_get(ran, i)) ? json_string_value(json_array_get(ran, i)) : "");
    return argv->failed ? fail_memory(error) : 0;
}

static int sign_and_write(struct pending_receipt *receipt, cordon_result *result, cordon_error *error)
{
    char id[RECEIPT_ID_SIZE];
    if (use_arguments_of(result->fields, &receipt->request.argv, error) < 0)
        return -1;
    AUTO_FREE char *statement = statement_make(&receipt->request, result->fields, id, error);
    if (!statement || !(result->receipt = envelope_sign(statement, error)))
        return -1;
    json_object_set_new(result->fields, "receipt_id", json_string(id));
    return receipt->file.path ? report_file_write(&receipt->file, result->receipt, error) : 0;
}

cordon_result *receipt_issue(struct pending_receipt *receipt, cordon_result *result)
{
    cordon_error error;
    if (!receipt->wanted || !result)
        return result;
    if (sign_and_write(receipt, result, &error) < 0)
        json_object_set_new(result->fields, "receipt_error", json_text(error.message));
    char *json = json_finish(json_incref(result->fields), NULL);
    if (json) {
        free(result->json);
        result->json = json;
    }
    receipt_release(receipt);
    return result;
}

/* No plan was made, or it has gone. */
static void conceal_stated_secrets(const cordon_policy *policy, struct strings *argv)
{
    AUTO(secret_list_free) struct secret_list secrets = { 0 };
    struct secret_rule rule;
    for (size_t i = 0; policy && i < policy->secret.count; i++) {
        const char *value = secret_rule_parse(policy->secret.items[i], &rule, NULL) == 0 ? getenv(rule.name) : NULL;
        if (value)
            secret_list_add(&secrets, rule.name, value, &rule.host, false, &(cordon_error){ 0 });
    }
    secret_list_conceal_all(&secrets, argv);
}

cordon_result *result_of_refusal(const cordon_command *command, const cordon_error *cause)
{
    AUTO(receipt_release) struct pending_receipt receipt = { 0 };
    cordon_result *result = result_from_error(cause);
    if (!result || !command || receipt_prepare(&receipt, command, NULL) < 0 || !receipt.wanted)
        return result;
    conceal_stated_secrets(command->policy, &receipt.request.argv);
    AUTO_FREE char *asked = command->policy ? cordon_policy_json(command->policy, NULL) : NULL;
    if (asked)
        json_object_set_new(result->fields, "policy_asked", json_loads(asked, 0, NULL));
    return receipt_issue(&receipt, result);
}

const char *cordon_result_receipt(const cordon_result *result)
{
    return result->receipt;
}
