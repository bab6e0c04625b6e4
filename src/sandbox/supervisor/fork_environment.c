#include "sandbox/supervisor/fork_environment.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/keeper_socket.h"
#include "store/sandbox_folder.h"

#include <fnmatch.h>
#include <string.h>

void fork_environment_send(struct connection *connection)
{
    AUTO(strings_free) struct strings assignments = { 0 };
    for (char **assignment = environ; assignment && *assignment; assignment++)
        strings_add(&assignments, *assignment);
    connection_report(connection, assignments.failed ? NULL : json_texts(&assignments));
}

/* Each entry starts with a name or a pattern, which ends at one of `ends`. */
static bool names(const struct strings *entries, const char *ends, const char *name)
{
    for (size_t i = 0; i < entries->count; i++) {
        AUTO_FREE char *pattern = strndup(entries->items[i], strcspn(entries->items[i], ends));
        if (pattern && fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

static bool stays_callers(const char *name, const cordon_policy *changes)
{
    static char *own[] = { "CORDON_*", "HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS" };
    return names(&(struct strings){ own, COUNT_OF(own), false }, "", name) || names(&changes->env, "=", name) ||
           names(&changes->secret, "?@", name);
}

static int replace_environment(const json_t *parents, const cordon_policy *changes)
{
    AUTO(strings_free) struct strings dropped = { 0 };
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        AUTO_FREE char *name = strndup(*assignment, strcspn(*assignment, "="));
        if (!name || !stays_callers(name, changes))
            strings_adopt(&dropped, take_pointer(&name));
    }
    for (size_t i = 0; i < dropped.count; i++)
        unsetenv(dropped.items[i]);
    for (size_t i = 0; i < json_array_size(parents); i++) {
        const char *spelt = json_string_value(json_array_get(parents, i));
        AUTO_FREE char *name = spelt ? json_text_decode(spelt) : NULL;
        char *equals = name ? strchr(name, '=') : NULL;
        if (equals)
            *equals = '\0';
        if (!name || (equals && name[0] && setenv(name, equals + 1, 0) < 0))
            return -1;
    }
    return dropped.failed ? -1 : 0;
}

int fork_environment_adopt(const char *state_path, const char *parent_id, const cordon_policy *changes,
                           cordon_error *error)
{
    AUTO_FREE char *reply = NULL;
    cordon_sandbox parent = { .tether = -1 };
    text_print(parent.id, sizeof(parent.id), "%s", parent_id);
    AUTO_CLOSE int socket = sandbox_folder_connect(state_path, parent_id, error);
    int status = socket < 0 ? socket : keeper_socket_request(&parent, socket, SANDBOX_ENVIRONMENT, NULL, &reply, error);
    if (status == -CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_GONE, "sandbox %s ended while it was being forked", parent_id);
    if (status < 0)
        return status;
    AUTO_JSON json_t *parents = json_loads(reply, 0, NULL);
    return !json_is_array(parents) || replace_environment(parents, changes) < 0 ? fail_memory(error) : 0;
}
