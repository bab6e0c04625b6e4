#include "network/gate_checkpoint.h"

#include "network/gate_messages.h"
#include "protocol/gate.h"

static void put_unserved_ports(const struct gate *gate, struct buffer *out)
{
    const struct host_rules *rules = &gate->context.rules;
    for (size_t i = 0; i < rules->published_count; i++)
        if (!publish_is_listening(&gate->publisher, i))
            buffer_put_u16(out, rules->published[i].port);
    buffer_put_u16(out, 0);
}

/* The guest tells only of changes, and only for the ports that it was first asked to watch. */
static void get_unserved_ports(struct gate *gate, struct cursor *saved)
{
    publish_listen(&gate->publisher, 0, true);
    for (uint16_t port; (port = cursor_u16(saved));)
        publish_listen(&gate->publisher, port, false);
}

static void put_waiting_clients(const struct gate *gate, struct buffer *out)
{
    for (const struct gate_connection *each = gate->connections.first; each; each = each->next)
        if (each->direction == CONNECTION_OUTBOUND && each->awaited_id)
            buffer_put_u32(out, each->awaited_id);
    buffer_put_u32(out, 0);
}

static void refuse_waiting_clients(struct cursor *saved, struct channel *channel)
{
    for (uint32_t id; (id = cursor_u32(saved));)
        channel_post_number(channel, GATE_REACHED, id, false);
}

void gate_checkpoint_put(const struct gate *gate, struct buffer *out)
{
    buffer_put_strings(out, &gate->names);
    buffer_put_u32(out, gate->publisher.last_id);
    injector_put_authority(gate->routes.injector, out);
    put_unserved_ports(gate, out);
    put_waiting_clients(gate, out);
}

int gate_checkpoint_get(struct gate *gate, struct cursor *saved, struct channel *channel, cordon_error *error)
{
    cursor_strings(saved, &gate->names);
    gate->publisher.last_id = cursor_u32(saved);
    injector_get_authority(gate->routes.injector, saved);
    gate_attach_again(gate, channel);
    get_unserved_ports(gate, saved);
    refuse_waiting_clients(saved, channel);
    return gate->names.failed ? fail_memory(error) : 0;
}
