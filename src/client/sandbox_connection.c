#include "client/sandbox_connection.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "client/host_link.h"
#include "client/keeper_socket.h"
#include "client/recover.h"
#include "store/sandbox_folder.h"

#include <string.h>

int sandbox_find_record(const char *id_or_name, struct record *record, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? store_find(store, id_or_name, record, error) : -CORDON_ERROR_SYSTEM;
    if (status != -CORDON_ERROR_NOT_FOUND)
        return status;
    recover_records();
    return store_find(store, id_or_name, record, error);
}

cordon_sandbox *cordon_sandbox_open(const char *id_or_name, cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    AUTO(record_free) struct record record = { 0 };
    if (!sandbox)
        return NULL;
    if (!id_or_name)
        id_or_name = "";
    bool is_here = sandbox_folder_lookup(sandbox->state_path, id_or_name, record.id);
    if (!is_here && host_index_lookup(sandbox, id_or_name))
        return take_pointer(&sandbox);
    if (!is_here && sandbox_find_record(id_or_name, &record, error) < 0)
        return NULL;
    memcpy(sandbox->id, record.id, sizeof(sandbox->id));
    if (record_is_remote(&record) && !record.ended_at_ms)
        text_print(sandbox->host, sizeof(sandbox->host), "%s", record.host);
    return take_pointer(&sandbox);
}

static int connect_by_record(const cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    int status = sandbox_find_record(sandbox->id, &record, error);
    if (status == 0 && record_is_remote(&record) && !record.ended_at_ms)
        return host_link_open(record.host, sandbox->id, error);
    return status < 0 ? status : record_fail_gone(&record, error);
}

int sandbox_connect(cordon_sandbox *sandbox, cordon_error *error)
{
    if (sandbox->host[0])
        return host_link_open(sandbox->host, sandbox->id, error);
    int socket = sandbox_folder_connect(sandbox->state_path, sandbox->id, error);
    return socket == -CORDON_ERROR_GONE ? connect_by_record(sandbox, error) : socket;
}

int sandbox_request(cordon_sandbox *sandbox, uint16_t type, const struct buffer *body, char **reply,
                    cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    return socket < 0 ? socket : keeper_socket_request(sandbox, socket, type, body, reply, error);
}

json_t *sandbox_describe(cordon_sandbox *sandbox, bool may_be_reached, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_FREE char *reply = NULL;
    if (may_be_reached)
        sandbox_request(sandbox, SANDBOX_INSPECT, NULL, &reply, NULL);
    if (sandbox_find_record(sandbox->id, &record, error) < 0)
        return NULL;
    json_t *report = record_json(&record);
    if (!report) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    AUTO_JSON json_t *live = reply ? json_loads(reply, 0, NULL) : NULL;
    json_object_update_missing(report, live);
    if (!live || json_is_false(json_object_get(live, "reachable")))
        json_object_set_new(report, "reachable", json_false());
    return report;
}
