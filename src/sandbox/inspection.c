#include "sandbox/inspection.h"

#include "policy/network_filter.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/enforcement.h"
#include "sandbox/core/resource_limits.h"

static json_t *number_or_null(int64_t number, int64_t unit)
{
    return number < 0 ? json_null() : json_integer(number / unit);
}

void inspection_add(struct keeper *keeper, json_t *report)
{
    struct usage usage = resource_limits_usage(keeper);
    json_object_set_new(report, "cpu_ms", number_or_null(usage.cpu_us, 1000));
    json_object_set_new(report, "peak_memory_bytes", number_or_null(usage.peak_memory_bytes, 1));
    json_object_set_new(report, "notices", json_texts(&keeper->plan->notices));
    json_object_set_new(report, "enforcement", enforcement_record(keeper, keeper->plan->policy->limits.timeout_ms));
    json_object_set_new(report, "policy", plan_policy_json(keeper->plan));
    const struct network_filter *filter = &keeper->plan->policy->filter;
    if (network_filter_denies_any(filter) || filter->excepted.count)
        json_object_set_new(report, "network_filter", network_filter_json(filter));
    allow_list_add_changes(keeper, report);
    allow_list_add_questions(keeper, report);
}
