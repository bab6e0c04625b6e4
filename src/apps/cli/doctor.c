/* The verb doctor. */
#include "apps/cli/output.h"
#include "apps/cli/verdict.h"
#include "apps/common/report.h"
#include "base/scope.h"
#include "base/text.h"

#include <stdio.h>

enum { MAX_NAMED_CAPABILITIES = 6 };

static bool is_available(const json_t *provider)
{
    return json_is_true(json_object_get(provider, "available"));
}

static void print_matrix(const json_t *providers, const struct strings *capabilities)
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
    for (size_t i = 0; i < capabilities->count; i++) {
        strings_add(&table.cells, capabilities->items[i]);
        json_array_foreach (providers, index, provider) {
            bool has = json_is_true(json_object_get(json_object_get(provider, "capabilities"), capabilities->items[i]));
            strings_add(&table.cells, has ? "yes" : is_available(provider) ? "no" : "-");
        }
    }
    table_print(&table);
}

static void print_remedy(const char *provider, const char *subject, const char *words)
{
    AUTO_FREE char *safe = text_printable(words);
    printf("%s: %s\n    %s\n", provider, subject, safe ? safe : "");
}

/* Capabilities that are missing for one reason are named together, at the first of them. */
static void print_remedies(const json_t *provider)
{
    const char *name = json_member_text(provider, "name");
    json_t *remedies = json_object_get(provider, "remedies");
    AUTO(strings_free) struct strings told = { 0 };
    const char *capability;
    json_t *remedy;
    if (!is_available(provider))
        print_remedy(name, "not available", json_member_text(provider, "reason"));
    json_object_foreach (remedies, capability, remedy) {
        AUTO(buffer_free) struct buffer names = { 0 };
        size_t count = 0;
        const char *other;
        json_t *other_remedy;
        if (strings_contain(&told, json_string_value(remedy)))
            continue;
        strings_add(&told, json_string_value(remedy));
        json_object_foreach (remedies, other, other_remedy)
            if (json_equal(remedy, other_remedy))
                buffer_add_format(&names, "%s%s", count++ ? ", " : "no ", other);
        if (count > MAX_NAMED_CAPABILITIES) {
            buffer_free(&names);
            buffer_add_format(&names, "no %s, and %zu more", capability, count - 1);
        }
        if (!names.failed)
            print_remedy(name, names.data, json_string_value(remedy));
    }
}

static int print_verdict(struct call *call)
{
    AUTO(buffer_free) struct buffer verdict = { 0 };
    verdict_write(&verdict);
    AUTO_FREE char *line = verdict.failed ? NULL : text_printable(verdict.data);
    return line ? print_line(call, line) : fail_memory(&call->error);
}

static int run(struct call *call)
{
    AUTO_JSON json_t *report = report_parse(cordon_doctor(&call->error), &call->error);
    if (!report || call_flag(call, "json"))
        return print_report(call, report);
    AUTO(strings_free) struct strings capabilities = { 0 };
    const json_t *host = json_object_get(report, "host");
    const char *name;
    size_t index;
    json_t *item;
    if (print_verdict(call) < 0)
        return -call->error.code;
    json_array_foreach (json_object_get(host, "warnings"), index, item)
        say("%s", json_string_value(item));
    printf("\nLinux %s on %s, uid %lld, Landlock ABI %lld\n\n", json_member_text(host, "kernel"),
           json_member_text(host, "architecture"), json_integer_value(json_object_get(host, "uid")),
           json_integer_value(json_object_get(host, "landlock_abi")));
    json_object_foreach (json_object_get(report, "meanings"), name, item)
        strings_add(&capabilities, name);
    print_matrix(json_object_get(report, "providers"), &capabilities);
    putchar('\n');
    json_array_foreach (json_object_get(report, "providers"), index, item)
        print_remedies(item);
    if (!json_is_true(json_object_get(host, "ipykernel")))
        print_remedy("serve", "no code interpreter for E2B's clients",
                     "the system's Python has no ipykernel: `apt install python3-ipykernel python3-pandas "
                     "python3-matplotlib`, or give the profile or template a Python that has it");
    return 0;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "say whether Cordon works here, and what each provider can enforce",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .run = run,
};
