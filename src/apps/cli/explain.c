/* The verb explain. */
#include "apps/cli/output.h"
#include "apps/common/report.h"
#include "base/buffer.h"
#include "base/scope.h"

#include <stdio.h>
#include <string.h>

/* Text as it is, a list joined, anything else as JSON. */
static void add_value(struct buffer *out, const json_t *value)
{
    size_t index;
    json_t *item;
    AUTO_FREE char *text = json_is_string(value) || json_is_array(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    buffer_add_text(out, json_is_string(value) ? json_string_value(value) : text ? text : "");
    json_array_foreach (value, index, item) {
        buffer_add_text(out, index ? ", " : "");
        add_value(out, item);
    }
}

static void add_row(struct table *table, const char *name, const json_t *value)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    add_value(&text, value);
    if (text.size && !json_is_null(value))
        table_add(table, name, text.data);
}

static void print_settings(const json_t *report)
{
    static const char *const fields[] = { "host", "mode", "tier", "provider", "missing", "notices" };
    struct table table = { .columns = 2 };
    const char *key;
    size_t index;
    json_t *value;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        add_row(&table, fields[i], json_object_get(report, fields[i]));
    json_object_foreach (json_object_get(report, "remedies"), key, value) {
        AUTO(buffer_free) struct buffer text = { 0 };
        buffer_add_format(&text, "%s: %s", key, json_is_string(value) ? json_string_value(value) : "");
        table_add(&table, "because", text.data);
    }
    json_array_foreach (json_object_get(report, "passed_over"), index, value) {
        AUTO(buffer_free) struct buffer text = { 0 };
        buffer_add_format(&text, "%s: %s", json_member_text(value, "provider"), json_member_text(value, "reason"));
        table_add(&table, "passed over", text.data);
    }
    json_object_foreach (json_object_get(report, "policy"), key, value)
        if (strcmp(key, "schema_version") != 0 && !json_object_get(report, key))
            add_row(&table, key, value);
    json_array_foreach (json_object_get(report, "registries"), index, value) {
        AUTO(buffer_free) struct buffer text = { 0 };
        buffer_add_format(&text, "%s: %s%s, from %s", json_member_text(value, "tool"), json_member_text(value, "host"),
                          json_is_true(json_object_get(value, "token")) ? " with its token" : "",
                          json_member_text(value, "source"));
        table_add(&table, "registry", text.data);
    }
    add_row(&table, "env", json_object_get(report, "env"));
    table_print(&table);
}

static void print_paths(const json_t *report)
{
    struct table table = { .columns = 3 };
    size_t index;
    json_t *path;
    table_add(&table, "ACCESS", "RULE", "PATH");
    json_array_foreach (json_object_get(report, "paths"), index, path) {
        AUTO(buffer_free) struct buffer text = { 0 };
        buffer_add_text(&text, json_member_text(path, "path"));
        if (json_member_text(path, "source"))
            buffer_add_format(&text, " (from %s)", json_member_text(path, "source"));
        table_add(&table, json_member_text(path, "access"), json_member_text(path, "rule"), text.data);
    }
    table_add(&table, "hidden", "default", "everything else");
    table_print(&table);
}

static void print_placement(const json_t *placement)
{
    struct table table = { .columns = 4 };
    size_t index;
    json_t *host;
    table_add(&table, "HOST", "ASKED BY", "VERDICT", "WHY");
    json_array_foreach (placement, index, host)
        table_add(&table, json_member_text(host, "host"), json_member_text(host, "asked_by"),
                  json_is_true(json_object_get(host, "taken")) ? "taken" : "passed over",
                  json_member_text(host, "reason"));
    table_print(&table);
    putchar('\n');
}

static void print_subjects(const json_t *report)
{
    struct table table = { .columns = 4 };
    size_t index;
    json_t *subject;
    table_add(&table, "SUBJECT", "ACCESS", "RULE", "TO CHANGE IT");
    json_array_foreach (json_object_get(report, "subjects"), index, subject) {
        AUTO(buffer_free) struct buffer rule = { 0 };
        buffer_add_text(&rule, json_member_text(subject, "rule"));
        if (json_member_text(subject, "rule_path"))
            buffer_add_format(&rule, " %s", json_member_text(subject, "rule_path"));
        table_add(&table, json_member_text(subject, "subject"), json_member_text(subject, "access"), rule.data,
                  json_member_text(subject, "remedy"));
    }
    table_print(&table);
}

static int run(struct call *call)
{
    const char *const *subjects = (const char *const *)call->operands.items;
    AUTO_JSON json_t *report = report_parse(cordon_explain(call->policy, subjects, &call->error), &call->error);
    if (!report || call_flag(call, "json"))
        return print_report(call, report);
    if (call->operands.count) {
        print_subjects(report);
        return 0;
    }
    if (json_object_get(report, "placement"))
        print_placement(json_object_get(report, "placement"));
    print_settings(report);
    if (!json_object_get(report, "paths"))
        return 0; /* another host's */
    putchar('\n');
    print_paths(report);
    return 0;
}

const struct verb verb_explain = {
    .name = "explain",
    .usage = "[OPTIONS] [PATH|HOST...]",
    .summary = "show what a command would be allowed, and why, without running it",
    .examples = (const struct example[]){ { "explain", "what a command would get here" },
                                          { "explain ~/.ssh example.com", "why these are hidden or denied" },
                                          { "explain --profile untrusted", "with any flag of run or create" },
                                          { 0 } },
    .options = OPTIONS_ONE_SHOT | OPTIONS_LONG_LIVED,
    .common_options = (const char *const[]){ "policy", "profile", "read", "write", "allow-host", NULL },
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .max_operands = SIZE_MAX,
    .run = run,
};
