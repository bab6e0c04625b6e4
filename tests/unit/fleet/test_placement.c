/* Placement is given its probe, so these need no host. */
#include "base/scope.h"
#include "fleet/placement/placement.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define FITS "{\"sandboxes\": 0, \"provider\": \"native\"}"
#define FULL "{\"sandboxes\": 1, \"provider\": \"native\"}"
#define UNABLE "{\"sandboxes\": 0, \"refusal\": \"no cgroup\"}"

enum { HOST_COUNT = 4 };

struct fleet {
    const char *replies[HOST_COUNT]; /* NULL for a host that is down */
    size_t probes;
    struct placement_options options;
};

static void probe(void *context, size_t index)
{
    struct fleet *fleet = context;
    struct listed_host *entry = &fleet->options.hosts.items[index];
    fleet->probes++;
    if (fleet->replies[index])
        entry->reply = json_loads(fleet->replies[index], 0, NULL);
    else
        error_set(&entry->error, CORDON_ERROR_UNAVAILABLE, "no route");
}

/* Among the hosts a, b, c and d, which share a label and have room for one sandbox each. */
static int place(struct fleet *fleet, struct placement *placement, cordon_error *error)
{
    char names[HOST_COUNT][2] = { "a", "b", "c", "d" };
    struct host hosts[HOST_COUNT];
    AUTO(strings_free) struct strings labels = { 0 };
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    strings_add(&labels, "pool");
    for (size_t i = 0; i < HOST_COUNT; i++)
        hosts[i] = (struct host){ .name = names[i], .labels = labels, .capacity = 1 };
    assert_int_equal(cordon_policy_set(policy, "on", "pool", error), 0);
    assert_int_equal(placement_list(policy, &(struct host_table){ hosts, HOST_COUNT }, &fleet->options, error), 0);
    int status = placement_choose(&fleet->options, probe, fleet, placement, error);
    placement_options_free(&fleet->options);
    return status;
}

static void hosts_after_the_first_that_fits_are_not_waited_for(void **state)
{
    struct fleet fleet = { .replies = { NULL, FITS, FITS, NULL } };
    AUTO(placement_free) struct placement placement = { 0 };
    cordon_error error;
    (void)state;
    assert_int_equal(place(&fleet, &placement, &error), 0);
    assert_string_equal(placement.host, "b");
    assert_int_equal(fleet.probes, 2);
    assert_string_equal(json_member_text(json_array_get(placement.considered, 3), "reason"), "b comes before it");
}

static void where_none_fits_each_host_has_its_reason(void **state)
{
    struct fleet fleet = { .replies = { NULL, FULL, UNABLE, NULL } };
    AUTO(placement_free) struct placement placement = { 0 };
    cordon_error error;
    (void)state;
    assert_int_equal(place(&fleet, &placement, &error), -CORDON_ERROR_UNAVAILABLE);
    assert_non_null(strstr(error.message, "a (--on): it is down: no route"));
    assert_non_null(strstr(error.message, "b (--on): it is full"));
    assert_non_null(strstr(error.message, "c (--on): it cannot enforce the plan: no cgroup"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_after_the_first_that_fits_are_not_waited_for),
        cmocka_unit_test(where_none_fits_each_host_has_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
