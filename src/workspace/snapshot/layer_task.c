#include "workspace/snapshot/layer_task.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "os/program.h"

#include <string.h>
#include <sys/socket.h>

void layer_put(struct buffer *body, const struct snapshot_layer *layer)
{
    buffer_put_string(body, layer->id);
    buffer_put_u64(body, layer->bytes);
    buffer_put_u64(body, layer->entries);
    buffer_put_string(body, layer->checksum);
}

void layer_get(struct cursor *body, struct snapshot_layer *layer)
{
    text_print(layer->id, sizeof(layer->id), "%s", cursor_string(body));
    layer->bytes = cursor_u64(body);
    layer->entries = cursor_u64(body);
    text_print(layer->checksum, sizeof(layer->checksum), "%s", cursor_string(body));
}

static void put_layers(struct buffer *body, const struct snapshot_part *part)
{
    buffer_put_u8(body, (uint8_t)part->layer_count);
    for (size_t i = 0; i < part->layer_count; i++)
        layer_put(body, &part->layers[i]);
}

static void get_layers(struct cursor *body, struct snapshot_part *part)
{
    size_t count = cursor_u8(body);
    body->failed |= count > PART_MAX_LAYERS;
    while (!body->failed && part->layer_count < count)
        layer_get(body, &part->layers[part->layer_count++]);
}

void layer_task_put(struct buffer *body, const struct layer_task *task)
{
    const uint32_t ids[] = { task->from.uid, task->from.gid, task->to.uid, task->to.gid };
    buffer_put_string(body, task->path);
    put_layers(body, &task->base);
    put_layers(body, &task->beneath);
    buffer_put_u8(body, task->is_upper_layer);
    buffer_put_u8(body, task->is_flat);
    buffer_put_u8(body, task->omits_closed);
    buffer_put_u8(body, task->is_hosts);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        buffer_put_u32(body, ids[i]);
    guard_setup_put(body, &task->rules);
    buffer_put_strings(body, &task->covered);
    buffer_put_strings(body, &task->generated);
    body->failed |= task->rules.failed || task->covered.failed || task->generated.failed;
}

void layer_task_get(struct cursor *body, struct layer_task *task)
{
    uint32_t *const ids[] = { &task->from.uid, &task->from.gid, &task->to.uid, &task->to.gid };
    task->path = strdup(cursor_string(body));
    get_layers(body, &task->base);
    get_layers(body, &task->beneath);
    task->is_upper_layer = cursor_u8(body);
    task->is_flat = cursor_u8(body);
    task->omits_closed = cursor_u8(body);
    task->is_hosts = cursor_u8(body);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        *ids[i] = cursor_u32(body);
    guard_setup_get(body, &task->rules);
    cursor_strings(body, &task->covered);
    cursor_strings(body, &task->generated);
    body->failed |= !task->path || task->rules.failed || task->covered.failed || task->generated.failed;
}

void layer_task_free(struct layer_task *task)
{
    free(task->path);
    guard_setup_free(&task->rules);
    strings_free(&task->covered);
    strings_free(&task->generated);
}

int layer_helper_start(int layers, int user_namespace, pid_t *pid, cordon_error *error)
{
    const int fds[] = {
        -1, -1, -1, -1, [LAYER_HELPER_LAYERS_FD] = layers, [LAYER_HELPER_NAMESPACE_FD] = user_namespace
    };
    const struct helper helper = {
        .job = "cordon-layers", .fds = fds, .fd_count = COUNT_OF(fds) - (user_namespace < 0), .clears_environment = true
    };
    return helper_connect(&helper, SOCK_STREAM, pid, error);
}

int layer_helper_read(struct message *answer, struct snapshot_layer *layer, cordon_error *error)
{
    if (answer->type == LAYER_FAILED)
        return message_get_error(&answer->body, error);
    layer_get(&answer->body, layer);
    if (answer->type != LAYER_DONE || answer->body.failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "cordon-layers is of another version: install Cordon again");
    return 0;
}

int layer_helper_ask(int socket, struct message *message, const struct buffer *body, struct snapshot_layer *layer,
                     cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message answer = { 0 };
    int status = message_send(socket, message, body, -1, error);
    if (status == 0)
        status = message_receive(socket, &answer, &storage, -1, error);
    if (status == -CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_SYSTEM, "cordon-layers ended before it had finished");
    return status < 0 ? status : layer_helper_read(&answer, layer, error);
}

int layer_helper_ask_once(int layers, struct message *message, struct buffer *body, cordon_error *error)
{
    struct snapshot_layer written;
    pid_t pid;
    int helper = layer_helper_start(layers, -1, &pid, error);
    if (helper < 0)
        return helper;
    int status = layer_helper_ask(helper, message, body, &written, error);
    close(helper);
    program_wait(pid);
    return status;
}
