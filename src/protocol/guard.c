#include "protocol/guard.h"

#include "base/path.h"

#include <stdlib.h>
#include <string.h>

static char *copy_text(struct guard_setup *setup, const char *text)
{
    char *copy = strdup(text);
    setup->failed |= !copy;
    return copy;
}

void guard_setup_add_area(struct guard_setup *setup, const char *path, enum guard_area_kind kind)
{
    struct guard_area *area =
        setup->area_count < GUARD_MAX_AREAS ? array_append(&setup->areas, &setup->area_count, sizeof(*area)) : NULL;
    setup->failed |= !area;
    if (area)
        *area = (struct guard_area){ copy_text(setup, path), (uint8_t)kind };
}

void guard_setup_add_rule(struct guard_setup *setup, enum guard_rule_kind kind, const char *base, const char *pattern)
{
    struct guard_rule *rule = array_append(&setup->rules, &setup->rule_count, sizeof(*rule));
    setup->failed |= !rule;
    if (rule)
        *rule = (struct guard_rule){ (uint8_t)kind, copy_text(setup, base), copy_text(setup, pattern), 0 };
}

const struct guard_area *guard_setup_find_area(const struct guard_setup *setup, const char *path)
{
    const struct guard_area *best = NULL;
    for (size_t i = 0; i < setup->area_count; i++) {
        const struct guard_area *area = &setup->areas[i];
        if (path_within(path, area->path) && (!best || strlen(area->path) > strlen(best->path)))
            best = area;
    }
    return best;
}

void guard_setup_put(struct buffer *body, const struct guard_setup *setup)
{
    body->failed |= setup->failed;
    buffer_put_string(body, setup->home);
    buffer_put_u8(body, setup->any_case);
    buffer_put_u8(body, (uint8_t)setup->area_count);
    for (size_t i = 0; i < setup->area_count; i++) {
        buffer_put_string(body, setup->areas[i].path);
        buffer_put_u8(body, setup->areas[i].kind);
    }
    buffer_put_u32(body, (uint32_t)setup->rule_count);
    for (size_t i = 0; i < setup->rule_count; i++) {
        buffer_put_u8(body, setup->rules[i].kind);
        buffer_put_string(body, setup->rules[i].base);
        buffer_put_string(body, setup->rules[i].pattern);
    }
}

void guard_setup_get(struct cursor *body, struct guard_setup *setup)
{
    *setup = (struct guard_setup){ 0 };
    setup->home = copy_text(setup, cursor_string(body));
    setup->any_case = cursor_u8(body);
    for (uint8_t count = cursor_u8(body); count > 0; count--) {
        const char *path = cursor_string(body);
        guard_setup_add_area(setup, path, cursor_u8(body));
    }
    for (uint32_t count = cursor_u32(body); count > 0 && !body->failed; count--) {
        uint8_t kind = cursor_u8(body);
        const char *base = cursor_string(body);
        guard_setup_add_rule(setup, kind, base, cursor_string(body));
    }
    body->failed |= setup->failed;
}

void guard_setup_free(struct guard_setup *setup)
{
    for (size_t i = 0; i < setup->area_count; i++)
        free(setup->areas[i].path);
    for (size_t i = 0; i < setup->rule_count; i++) {
        free(setup->rules[i].base);
        free(setup->rules[i].pattern);
    }
    free(setup->areas);
    free(setup->rules);
    strings_free(&setup->read_only);
    strings_free(&setup->new_folders);
    free(setup->home);
    *setup = (struct guard_setup){ 0 };
}
