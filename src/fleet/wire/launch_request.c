#include "fleet/wire/launch_request.h"
#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

void launch_request_put(struct buffer *body, const struct launch_request *request)
{
    buffer_put_u8(body, (uint8_t)request->isolation.mode);
    buffer_put_u8(body, (uint8_t)request->isolation.tier);
    buffer_put_u8(body, (uint8_t)request->isolation.floor);
    buffer_put_u8(body, request->kept);
    buffer_put_u64(body, request->capacity);
    buffer_put_string(body, request->workspace);
    buffer_put_string(body, request->cwd);
    buffer_put_string(body, request->git_user);
    buffer_put_strings(body, &request->protected);
    buffer_put_strings(body, &request->unprotected);
    buffer_put_strings(body, &request->environment);
    policy_put(body, request->policy);
    if (request->authorities)
        buffer_put_string(body, request->authorities);
}

static char *get_text(struct cursor *body)
{
    const char *text = cursor_string(body);
    char *copy = text[0] ? strdup(text) : NULL;
    body->failed |= text[0] && !copy;
    return copy;
}

static uint8_t get_choice(struct cursor *body, uint8_t last)
{
    uint8_t choice = cursor_u8(body);
    body->failed |= choice > last;
    return choice > last ? 0 : choice;
}

int launch_request_get(struct cursor *body, struct launch_request *request, cordon_error *error)
{
    *request = (struct launch_request){ 0 };
    request->isolation.mode = get_choice(body, MODE_DISABLED);
    request->isolation.tier = get_choice(body, TIER_VM);
    request->isolation.floor = get_choice(body, TIER_VM);
    request->kept = cursor_u8(body);
    request->capacity = cursor_u64(body);
    request->workspace = get_text(body);
    request->cwd = get_text(body);
    request->git_user = get_text(body);
    cursor_strings(body, &request->protected);
    cursor_strings(body, &request->unprotected);
    cursor_strings(body, &request->environment);
    if (body->failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the request for a sandbox is malformed");
    if (!(request->policy = policy_get(body, error)))
        return -CORDON_ERROR_PROTOCOL;
    request->authorities = body->left ? get_text(body) : NULL;
    return body->failed ? fail(error, CORDON_ERROR_PROTOCOL, "the request for a sandbox is malformed") : 0;
}

void launch_request_free(struct launch_request *request)
{
    cordon_policy_free(request->policy);
    free(request->workspace);
    free(request->cwd);
    free(request->git_user);
    free(request->authorities);
    strings_free(&request->protected);
    strings_free(&request->unprotected);
    strings_free(&request->environment);
    *request = (struct launch_request){ 0 };
}
