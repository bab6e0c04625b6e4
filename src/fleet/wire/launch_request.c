#include "fleet/wire/launch_request.h"

#include <stdlib.h>
#include <string.h>

void orders_put(struct buffer *body, const struct orders *orders)
{
    buffer_put_u8(body, (uint8_t)orders->isolation.mode);
    buffer_put_u8(body, (uint8_t)orders->isolation.tier);
    buffer_put_u8(body, (uint8_t)orders->isolation.floor);
    buffer_put_u8(body, orders->kept);
    buffer_put_u64(body, orders->capacity);
    buffer_put_string(body, orders->workspace);
    buffer_put_string(body, orders->cwd);
    buffer_put_string(body, orders->git_user);
    buffer_put_strings(body, &orders->protected);
    buffer_put_strings(body, &orders->unprotected);
    buffer_put_strings(body, &orders->environment);
    policy_put(body, orders->policy);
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

int orders_get(struct cursor *body, struct orders *orders, cordon_error *error)
{
    *orders = (struct orders){ 0 };
    orders->isolation.mode = get_choice(body, MODE_DISABLED);
    orders->isolation.tier = get_choice(body, TIER_VM);
    orders->isolation.floor = get_choice(body, TIER_VM);
    orders->kept = cursor_u8(body);
    orders->capacity = cursor_u64(body);
    orders->workspace = get_text(body);
    orders->cwd = get_text(body);
    orders->git_user = get_text(body);
    cursor_strings(body, &orders->protected);
    cursor_strings(body, &orders->unprotected);
    cursor_strings(body, &orders->environment);
    if (body->failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the request for a sandbox is malformed");
    return (orders->policy = policy_get(body, error)) ? 0 : -CORDON_ERROR_PROTOCOL;
}

void orders_free(struct orders *orders)
{
    cordon_policy_free(orders->policy);
    free(orders->workspace);
    free(orders->cwd);
    free(orders->git_user);
    strings_free(&orders->protected);
    strings_free(&orders->unprotected);
    strings_free(&orders->environment);
    *orders = (struct orders){ 0 };
}
