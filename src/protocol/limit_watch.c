#include "protocol/limit_watch.h"

void watch_request_put(struct buffer *body, const struct watch_request *request)
{
    buffer_put_u64(body, request->memory_bytes);
    buffer_put_u64(body, request->disk_bytes);
    buffer_put_u64(body, request->tasks);
    buffer_put_u8(body, request->tasks_are_capped);
    buffer_put_u8(body, request->has_slots);
    buffer_put_u8(body, request->own_ipc);
    buffer_put_u8(body, request->own_file_systems);
    buffer_put_strings(body, &request->folders);
    buffer_put_u64(body, request->volume_bytes);
    buffer_put_strings(body, &request->volumes);
}

void watch_request_get(struct cursor *body, struct watch_request *request)
{
    watch_request_free(request);
    request->memory_bytes = cursor_u64(body);
    request->disk_bytes = cursor_u64(body);
    request->tasks = cursor_u64(body);
    request->tasks_are_capped = cursor_u8(body);
    request->has_slots = cursor_u8(body);
    request->own_ipc = cursor_u8(body);
    request->own_file_systems = cursor_u8(body);
    cursor_strings(body, &request->folders);
    request->volume_bytes = cursor_u64(body);
    cursor_strings(body, &request->volumes);
}

void watch_request_free(struct watch_request *request)
{
    strings_free(&request->folders);
    strings_free(&request->volumes);
    *request = (struct watch_request){ 0 };
}
