#include "apps/mcp/instructions.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

static void add_list(struct buffer *text, const char *lead, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        AUTO_FREE char *item = json_text_decode(json_string_value(json_array_get(list, i)));
        buffer_add_format(text, "%s%s%s", i ? ", " : lead, item ? item : "",
                          i + 1 == json_array_size(list) ? ". " : "");
    }
}

static void add_if(struct buffer *text, const json_t *value, const char *sentence)
{
    if (json_is_true(value) || json_is_string(value))
        buffer_add_format(text, "%s ", sentence);
}

static void add_files(struct buffer *text, const struct mcp_session *session, const char *workspace)
{
    const json_t *policy = session->policy;
    buffer_add_format(text,
                      "It can write its workspace%s%s, its own home and its own temporary folder. Changes to git's "
                      "hooks and to the settings that git, editors and agents run are held for the user to apply. "
                      "System files are read-only, and the user's other files are hidden. ",
                      workspace ? " " : "", workspace ? workspace : "");
    add_list(text, "It can also write ", json_object_get(policy, "write"));
    add_list(text, "It can also read ", json_object_get(policy, "read"));
    add_if(text, json_object_get(policy, "keep_home"), "Its home is kept from one session to the next.");
    add_if(text, json_object_get(policy, "caches"), "It sees the user's package caches; changes to them stay inside.");
    if (session->staged && !json_is_true(json_object_get(policy, "stage")))
        buffer_add_text(text, "Changes reach the user's folders only when this session ends. ");
    else if (session->staged)
        buffer_add_text(text, "Changes to the workspace are staged for the user to review. ");
}

/* Returns whether there is an allow-list. */
static bool add_network(struct buffer *text, const json_t *policy)
{
    const json_t *hosts = json_object_get(policy, "allow_host");
    const json_t *registries = json_object_get(policy, "allow_registry");
    const json_t *secrets = json_object_get(policy, "secret");
    const json_t *asks = json_object_get(policy, "ask");
    bool is_open = text_equal(json_member_text(policy, "net"), "full");
    bool has_more = json_array_size(registries) || json_array_size(secrets) || json_is_true(asks);
    add_list(text, has_more ? "It can reach these hosts: " : "It can reach only these hosts: ", hosts);
    add_list(text, "It can reach the user's package registries for ", registries);
    add_list(text,
             "Each of these variables holds a placeholder, which becomes the real secret in the headers of HTTPS "
             "requests to the host after its @: ",
             secrets);
    add_if(text, asks, "A connection to any other host waits until the user has answered.");
    if (!is_open && !has_more && !json_array_size(hosts))
        buffer_add_text(text, "It has no network. ");
    return !is_open && (has_more || json_array_size(hosts));
}

char *instructions_describe_policy(const struct mcp_session *session, const json_t *record)
{
    const json_t *policy = session->policy;
    struct buffer text = { 0 };
    if (text_equal(json_member_text(record, "tier"), "none"))
        return strdup("Commands run on the user's machine without isolation.");
    buffer_add_text(&text, "Commands run in a sandbox. ");
    add_files(&text, session, json_member_text(record, "workspace"));
    bool has_allow_list = add_network(&text, policy);
    add_list(&text, "It can connect to these Unix sockets of the host: ", json_object_get(policy, "socket"));
    add_if(&text, json_object_get(policy, "ssh_agent"),
           "It can sign with the user's ssh agent, but not read its keys.");
    add_if(&text, json_object_get(policy, "nested"), "Commands may build sandboxes of their own.");
    buffer_add_text(&text, "Only the user can change this, so tell them what you need: they can start this server with "
                           "--read PATH, --write PATH or --allow-host HOST");
    if (has_allow_list)
        buffer_add_format(&text, ", or allow a host at once with `cordon allow %s HOST`",
                          cordon_sandbox_id(session->sandbox));
    buffer_add_text(&text, ".");
    return buffer_take(&text);
}
