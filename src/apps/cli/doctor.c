#include "apps/cli/cli.h"
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "policy/capability.h"

#include <stdio.h>

static bool is_available(const json_t *provider)
{
    return json_is_true(json_object_get(provider, "available"));
}

static void print_matrix(const json_t *providers)
{
    struct table table = { .columns = 1 + json_array_size(providers) };
    static const char *const headings[] = { "name", "tier" };
    size_t index;
    json_t *provider;
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        strings_add(&table.cells, i ? "tier" : "PROVIDER");
        json_array_foreach (providers, index, provider)
            strings_add(&table.cells, json_member_text(provider, headings[i]));
    }
    strings_add(&table.cells, "available");
    json_array_foreach (providers, index, provider)
        strings_add(&table.cells, is_available(provider) ? "yes" : "no");
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        strings_add(&table.cells, capability_table[i].name);
        json_array_foreach (providers, index, provider) {
            bool has =
                json_is_true(json_object_get(json_object_get(provider, "capabilities"), capability_table[i].name));
            strings_add(&table.cells, has ? "yes" : is_available(provider) ? "no" : "-");
        }
    }
    table_print(&table);
}

static void print_line(const char *provider, const char *subject, const char *words)
{
    AUTO_FREE char *safe = text_printable(words);
    printf("%s: %s\n    %s\n", provider, subject, safe ? safe : "");
}

/* Capabilities that are missing for one reason are named together. */
static void print_remedies(const json_t *provider)
{
    const char *name = json_member_text(provider, "name");
    const json_t *remedies = json_object_get(provider, "remedies");
    capability_set told = 0;
    if (!is_available(provider))
        print_line(name, "not available", json_member_text(provider, "reason"));
    for (int i = 0; i < CAPABILITY_COUNT; i++) {
        const char *remedy = json_member_text(remedies, capability_table[i].name);
        AUTO(buffer_free) struct buffer names = { 0 };
        capability_set alike = 0;
        for (int j = i; remedy && !(told & capability_bit(i)) && j < CAPABILITY_COUNT; j++)
            alike |= text_equal(remedy, json_member_text(remedies, capability_table[j].name)) ? capability_bit(j) : 0;
        told |= alike;
        buffer_add_text(&names, "no ");
        if (__builtin_popcountll(alike) > 6)
            buffer_add_format(&names, "%s, and %d more", capability_table[i].name, __builtin_popcountll(alike) - 1);
        else
            capabilities_describe(alike, &names);
        if (alike && !names.failed)
            print_line(name, names.data, remedy);
    }
}

static int run(struct call *call)
{
    AUTO_FREE char *text = cordon_doctor(&call->error);
    if (!text || call_flag(call, "json"))
        return print_json(call, text);
    AUTO_JSON json_t *report = json_loads(text, 0, NULL);
    const json_t *host = json_object_get(report, "host");
    size_t index;
    json_t *item;
    if (!report)
        return fail_memory(&call->error);
    json_array_foreach (json_object_get(host, "warnings"), index, item)
        say("%s", json_string_value(item));
    printf("Linux %s on %s, uid %lld, Landlock ABI %lld\n\n", json_member_text(host, "kernel"),
           json_member_text(host, "architecture"), json_integer_value(json_object_get(host, "uid")),
           json_integer_value(json_object_get(host, "landlock_abi")));
    print_matrix(json_object_get(report, "providers"));
    putchar('\n');
    json_array_foreach (json_object_get(report, "providers"), index, item)
        print_remedies(item);
    return 0;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "show what each provider can enforce here, and how to get the rest",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .run = run,
};
