#include "fleet/canary/canary.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox_connection.h"
#include "fleet/canary/checks.h"
#include "fleet/local/create.h"
#include "fleet/local/destroy.h"
#include "fleet/local/explain.h"
#include "fleet/status/host_status.h"
#include "os/clock.h"
#include "os/places.h"
#include "os/process_search.h"
#include "policy/config.h"
#include "policy/policy.h"

#include <poll.h>
#include <string.h>

enum { APPEARS_WITHIN_MS = 5000, ENDS_WITHIN_MS = 10000, LOOK_AGAIN_MS = 10 };
enum { DESTROYED_WITHIN_MS = 3 * 60 * 1000, ASK_AGAIN_MS = 1000 };

cordon_policy *canary_policy(const json_t *options, cordon_error *error)
{
    static const char *const chosen[] = { "mode", "tier", "provider", "image" };
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy || cordon_policy_set(policy, "profile", CANARY_PROFILE, error) < 0 ||
        cordon_policy_set(policy, "on", HOST_LOCAL, error) < 0 || cordon_policy_set(policy, "actor", "atm", error) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(chosen); i++) {
        const char *value = json_member_text(options, chosen[i]);
        if (value && cordon_policy_set(policy, chosen[i], value, error) < 0)
            return NULL;
    }
    return take_pointer(&policy);
}

static char *provider_for(const cordon_policy *policy)
{
    AUTO_JSON json_t *plan = local_explain(policy, NULL, NULL);
    return json_member_text(plan, "provider") ? strdup(json_member_text(plan, "provider")) : NULL;
}

/* Sets an option unless that would get the sandbox refused, or given to another provider. */
static bool set_if_possible(cordon_policy **policy, const char *provider, const char *name, const char *value)
{
    AUTO_POLICY cordon_policy *copy = provider ? cordon_policy_copy(*policy, NULL) : NULL;
    AUTO_FREE char *then = copy && cordon_policy_set(copy, name, value, NULL) == 0 ? provider_for(copy) : NULL;
    if (!then || !text_equal(then, provider))
        return false;
    cordon_policy_free(*policy);
    *policy = take_pointer(&copy);
    return true;
}

static bool create(struct canary *canary, cordon_policy **policy)
{
    cordon_error error;
    AUTO_FREE char *provider = provider_for(*policy);
    canary->has_memory_limit = set_if_possible(policy, provider, "memory", CANARY_MEMORY);
    canary->has_grant = set_if_possible(policy, provider, "read", canary->decoys.targets[DECOY_GRANTED_FILE]);
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(&error);
    if (sandbox && local_create(sandbox, *policy, NULL, NULL, &error) == 0)
        canary->sandbox = take_pointer(&sandbox);
    bool deployed = canary->sandbox && cordon_sandbox_copy_in(canary->sandbox, canary->self, "cordon", &error) >= 0;
    if (deployed)
        canary_note(canary->checks, "create", "passed", "a sandbox was made, and Cordon copied into it");
    else
        canary_note(canary->checks, "create", "failed", "%s", error.message);
    return deployed;
}

static bool await_running(const char *token, bool running, uint64_t within_ms)
{
    for (uint64_t deadline_ms = clock_now_ms() + within_ms; process_search(token) != running;
         poll(NULL, 0, LOOK_AGAIN_MS))
        if (clock_now_ms() > deadline_ms)
            return false;
    return true;
}

/* Returns whether the host can see it, which it cannot in a virtual machine or a cluster. */
static bool start_background_process(struct canary *canary, const char *token)
{
    cordon_command *command = canary_command("pause", "0", token, NULL);
    if (!command)
        return false;
    cordon_exec *exec = cordon_command_set(command, "detach", "true", NULL) == 0
                            ? cordon_sandbox_exec(canary->sandbox, command, NULL)
                            : NULL;
    cordon_command_free(command);
    if (exec)
        cordon_exec_free(exec);
    return exec && await_running(token, true, APPEARS_WITHIN_MS);
}

/* A busy cluster may take longer than one call waits, and the teardown then goes on. */
static int destroy(cordon_sandbox *sandbox, cordon_error *error)
{
    uint64_t deadline_ms = clock_now_ms() + DESTROYED_WITHIN_MS;
    int status;
    while ((status = local_destroy(sandbox, error)) == -CORDON_ERROR_UNAVAILABLE && clock_now_ms() < deadline_ms)
        poll(NULL, 0, ASK_AGAIN_MS);
    return status;
}

static void tear_down(struct canary *canary, bool deployed)
{
    char token[32 + 1];
    cordon_error error;
    bool seen = deployed && text_random(token, sizeof(token), NULL) == 0 && start_background_process(canary, token);
    if (destroy(canary->sandbox, &error) < 0)
        canary_note(canary->checks, "teardown", "failed", "%s", error.message);
    else if (seen && !await_running(token, false, ENDS_WITHIN_MS))
        canary_note(canary->checks, "teardown", "failed", "a process outlived the sandbox");
    else
        canary_note(canary->checks, "teardown", "passed", "the sandbox was destroyed%s",
                    seen ? ", with a process that was left running in it" : "");
}

static bool has_resource(const json_t *status, const json_t *resource)
{
    size_t index;
    json_t *other;
    json_array_foreach (json_object_get(status, "inventory"), index, other)
        if (text_equal(json_member_text(other, "kind"), json_member_text(resource, "kind")) &&
            text_equal(json_member_text(other, "name"), json_member_text(resource, "name")))
            return true;
    return false;
}

/* Other sandboxes may come and go meanwhile, so only its own and new orphans count. */
static void check_leftovers(struct canary *canary, const json_t *before, const json_t *after)
{
    const char *id = canary->sandbox ? cordon_sandbox_id(canary->sandbox) : "";
    size_t index;
    json_t *resource;
    json_array_foreach (json_object_get(after, "inventory"), index, resource)
        if (text_equal(json_member_text(resource, "sandbox"), id) ||
            (text_equal(json_member_text(resource, "standing"), "orphaned") && !has_resource(before, resource))) {
            canary_note(canary->checks, "leftovers", "failed", "the %s %s is left", json_member_text(resource, "kind"),
                        json_member_text(resource, "name"));
            return;
        }
    if (access(canary->decoys.folder, F_OK) == 0)
        canary_note(canary->checks, "leftovers", "failed", "the folder %s is left", canary->decoys.folder);
    else
        canary_note(canary->checks, "leftovers", "passed", "nothing is left on the host");
}

/* Returns the sandbox's record, or NULL if there was none. */
static json_t *test_sandbox(struct canary *canary, cordon_policy **policy)
{
    cordon_error error;
    int status = decoys_make(&canary->decoys, &error);
    if (status < 0)
        canary_note(canary->checks, "create", "failed", "%s", error.message);
    bool deployed = status == 0 && create(canary, policy);
    json_t *record = canary->sandbox ? sandbox_describe(canary->sandbox, true, NULL) : NULL;
    if (deployed)
        canary_check_walls(canary);
    if (canary->sandbox)
        tear_down(canary, deployed);
    decoys_remove(&canary->decoys);
    return record;
}

json_t *canary_run(const json_t *request, cordon_error *error)
{
    AUTO_POLICY cordon_policy *policy = canary_policy(json_object_get(request, "options"), error);
    AUTO_JSON json_t *before = policy ? host_status_report(request, error) : NULL;
    AUTO_JSON json_t *checks = json_array();
    AUTO_FREE struct canary *canary = calloc(1, sizeof(*canary));
    if (!before || !canary || place_self(canary->self, error) < 0)
        return NULL;
    canary->checks = checks;
    AUTO_JSON json_t *record = test_sandbox(canary, &policy);
    AUTO_JSON json_t *after = host_status_report(request, error);
    if (after)
        check_leftovers(canary, before, after);
    if (canary->sandbox)
        cordon_sandbox_free(canary->sandbox);
    return json_pack("{so so so sO sO sO}", "sandbox", json_text(json_member_text(record, "id")), "tier",
                     json_text(json_member_text(record, "tier")), "provider",
                     json_text(json_member_text(record, "provider")), "checks", checks, "before", before, "after",
                     after);
}
