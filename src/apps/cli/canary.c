/* The verb canary. */
#include "api/operator.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"

#include <stdio.h>

static const struct {
    const char *title, *group, *member, *delta;
    struct cell (*show)(const json_t *value);
} rows[] = {
    { "load", "load", "last_1m", "load_1m", cell_number },
    { "free memory", "memory", "available_bytes", "memory_available_bytes", cell_bytes },
    { "free disk", "disk", "available_bytes", "disk_available_bytes", cell_bytes },
    { "containers", "counts", "containers", "containers", cell_number },
    { "sandboxes", "counts", "sandboxes", "sandboxes", cell_number },
    { "orphans", "counts", "orphans", "orphans", cell_number },
};

static void print_canary(const json_t *report)
{
    struct table checks = { .columns = 3 };
    struct table changes = { .columns = 4 };
    const json_t *before = json_object_get(report, "before");
    const json_t *after = json_object_get(report, "after");
    size_t index;
    json_t *check;
    table_add(&checks, "CHECK", "STATUS", "DETAIL");
    json_array_foreach (json_object_get(report, "checks"), index, check)
        table_add(&checks, json_member_text(check, "name"), json_member_text(check, "status"),
                  json_member_text(check, "detail"));
    table_print(&checks);
    if (!json_is_object(before))
        return;
    putchar('\n');
    table_add(&changes, "HOST", "BEFORE", "AFTER", "CHANGE");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        table_add(&changes, rows[i].title, rows[i].show(member_of(before, rows[i].group, rows[i].member)).text,
                  rows[i].show(member_of(after, rows[i].group, rows[i].member)).text,
                  rows[i].show(member_of(report, "deltas", rows[i].delta)).text);
    table_print(&changes);
}

static int run(struct call *call)
{
    static const char *const passed_on[] = { "mode", "tier", "provider", "image" };
    AUTO(strings_free) struct strings problems = { 0 };
    AUTO_JSON json_t *options = json_object();
    char summary[OPERATOR_SUMMARY_SIZE];
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (call_flag(call, passed_on[i]) &&
            json_object_set_new(options, passed_on[i], json_text(call_flag(call, passed_on[i]))) < 0)
            return fail_memory(&call->error);
    AUTO_JSON json_t *report = operator_canary(call_flag(call, "on"), options, summary, &problems, &call->error);
    if (!report)
        return -call->error.code;
    bool passed = json_is_true(json_object_get(report, "passed"));
    say_all(&problems);
    if (call_flag(call, "json"))
        return print_report(call, report) < 0 ? -call->error.code : !passed;
    print_canary(report);
    (void)fflush(stdout);
    say("%s", summary);
    if (json_member_text(report, "saved_as"))
        say("the report is in %s", json_member_text(report, "saved_as"));
    return !passed;
}

const struct verb verb_canary = {
    .name = "canary",
    .usage = "[--on HOST] [--mode MODE] [--tier TIER] [--provider NAME] [--image IMAGE] [--json]",
    .summary = "deploy Cordon to a host, test its isolation, tear down, and report the host before and after",
    .flags = (const struct flag[]){ { "on", "HOST", "the host to test; else CORDON_HOST, else this one" },
                                    { "mode", "MODE", "the sandbox's mode" },
                                    { "tier", "TIER", "the least tier to test" },
                                    { "provider", "NAME", "the provider to test" },
                                    { "image", "IMAGE", "the image, for a container or a virtual machine" },
                                    FLAG_JSON,
                                    { 0 } },
    .run = run,
};
