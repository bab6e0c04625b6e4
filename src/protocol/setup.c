#include "protocol/setup.h"

#include "protocol/message.h"

#include <stdlib.h>

void setup_put(struct buffer *body, const struct setup *setup)
{
    buffer_put_u32(body, PROTOCOL_VERSION);
    buffer_put_u8(body, setup->one_shot);
    buffer_put_u8(body, setup->landlock);
    buffer_put_u8(body, setup->close_abstract_sockets);
    buffer_put_u8(body, setup->filter);
    buffer_put_u8(body, setup->close_unix_sockets);
    buffer_put_u8(body, setup->seal_devices);
    buffer_put_u8(body, setup->change_user);
    buffer_put_u32(body, setup->uid);
    buffer_put_u32(body, setup->gid);
    buffer_put_u64(body, setup->open_files);
    buffer_put_u64(body, setup->processes);
    buffer_put_u8(body, setup->mute_terminals);
    buffer_put_u8(body, setup->restrict_commands);
    buffer_put_strings(body, &setup->commands);
    buffer_put_string(body, setup->search_path);
    buffer_put_string(body, setup->cwd);
    buffer_put_strings(body, &setup->initial_links);
    buffer_put_strings(body, &setup->initial_files);
    buffer_put_u32(body, (uint32_t)setup->rule_count);
    for (size_t i = 0; i < setup->rule_count; i++) {
        buffer_put_string(body, setup->rules[i].path);
        buffer_put_u8(body, setup->rules[i].rights);
    }
    if (!setup->guard.area_count)
        return;
    guard_setup_put(body, &setup->guard);
    buffer_put_strings(body, &setup->guard.read_only);
    buffer_put_strings(body, &setup->guard.new_folders);
}

int setup_get(struct cursor *body, struct setup *setup, cordon_error *error)
{
    uint32_t version = cursor_u32(body);
    *setup = (struct setup){ 0 };
    if (version != PROTOCOL_VERSION)
        return fail(
            error, CORDON_ERROR_PROTOCOL,
            "Cordon inside the sandbox speaks version %d, and Cordon outside it version %u: update the older one",
            PROTOCOL_VERSION, version);
    setup->one_shot = cursor_u8(body);
    setup->landlock = cursor_u8(body);
    setup->close_abstract_sockets = cursor_u8(body);
    setup->filter = cursor_u8(body);
    setup->close_unix_sockets = cursor_u8(body);
    setup->seal_devices = cursor_u8(body);
    setup->change_user = cursor_u8(body);
    setup->uid = cursor_u32(body);
    setup->gid = cursor_u32(body);
    setup->open_files = cursor_u64(body);
    setup->processes = cursor_u64(body);
    setup->mute_terminals = cursor_u8(body);
    setup->restrict_commands = cursor_u8(body);
    cursor_strings(body, &setup->commands);
    setup->search_path = cursor_string(body);
    setup->cwd = cursor_string(body);
    cursor_strings(body, &setup->initial_links);
    cursor_strings(body, &setup->initial_files);
    for (uint32_t count = cursor_u32(body); count > 0 && !body->failed; count--) {
        const char *path = cursor_string(body);
        setup_add_rule(setup, path, cursor_u8(body));
    }
    if (body->left)
        guard_setup_get(body, &setup->guard);
    if (body->left)
        cursor_strings(body, &setup->guard.read_only);
    if (body->left)
        cursor_strings(body, &setup->guard.new_folders);
    return body->failed || setup->commands.failed ? fail(error, CORDON_ERROR_PROTOCOL, "the set-up is malformed") : 0;
}

void setup_add_rule(struct setup *setup, const char *path, uint8_t rights)
{
    struct path_rule *rule = array_append(&setup->rules, &setup->rule_count, sizeof(*rule));
    if (rule)
        *rule = (struct path_rule){ path, rights };
    else
        setup->commands.failed = true; /* spoils the message that setup_put builds */
}

void setup_free(struct setup *setup)
{
    strings_free(&setup->commands);
    strings_free(&setup->initial_links);
    strings_free(&setup->initial_files);
    free(setup->rules);
    guard_setup_free(&setup->guard);
    *setup = (struct setup){ 0 };
}

void evidence_put(struct buffer *body, const struct evidence *evidence)
{
    buffer_put_u32(body, evidence->walls);
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        buffer_put_u64(body, evidence->namespace_ids[i]);
    buffer_put_u8(body, evidence->landlock_abi);
    buffer_put_u8(body, true);
    buffer_put_u8(body, true);
    buffer_put_u8(body, true);
    buffer_put_u8(body, true);
}

void evidence_get(struct cursor *body, struct evidence *evidence)
{
    evidence->walls = cursor_u32(body);
    for (size_t i = 0; i < NAMESPACE_COUNT; i++)
        evidence->namespace_ids[i] = cursor_u64(body);
    evidence->landlock_abi = cursor_u8(body);
    evidence->takes_extras = body->left && cursor_u8(body);
    evidence->takes_rule_changes = body->left && cursor_u8(body);
    evidence->takes_connects = body->left && cursor_u8(body);
    evidence->freezes = body->left && cursor_u8(body);
}
