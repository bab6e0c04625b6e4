/* Network rules and their verdicts. No connection is made, and no name is looked up. */
#include "base/scope.h"
#include "base/text.h"
#include "policy/network_verdict.h"
#include "policy/policy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

/* clang-format off */
#define LIST(...) { .items = (char *[]){ __VA_ARGS__ }, .count = COUNT_OF(((char *[]){ __VA_ARGS__ })) }
/* clang-format on */

static struct verdict ask(const cordon_policy *policy, const char *subject)
{
    struct verdict verdict = { 0 };
    assert_int_equal(verdict_for_subject(policy, subject, &verdict, NULL), 0);
    return verdict;
}

static struct verdict ask_resolved(const cordon_policy *policy, const char *address_text, uint16_t port)
{
    AUTO(host_rules_free) struct host_rules rules = { 0 };
    struct verdict verdict = { 0 };
    struct address address;
    assert_true(address_parse(address_text, &address));
    assert_int_equal(host_rules_parse(policy, &rules, NULL), 0);
    verdict_for_resolved(&rules, "api.test", &address, port, &verdict);
    return verdict;
}

static void wildcard_covers_what_is_beneath_it_only(void **state)
{
    const cordon_policy policy = { .allow_host = LIST("*.ok.test") };
    char name[HOST_NAME_SIZE];
    (void)state;
    assert_true(ask(&policy, "a.ok.test:443").allowed);
    assert_true(ask(&policy, "A.OK.TEST.:80").allowed);
    assert_true(ask(&policy, "a.b.ok.test").allowed);
    assert_false(ask(&policy, "ok.test").allowed);
    assert_false(ask(&policy, "notok.test").allowed);
    assert_false(ask(&policy, "a.ok.test.no.test").allowed);
    assert_false(ask(&policy, "a.ok.test:22").allowed);
    assert_false(host_name_clean("no.test\0.ok.test", sizeof("no.test\0.ok.test") - 1, name));
}

static void a_stated_port_replaces_the_usual_two(void **state)
{
    const cordon_policy policy = { .allow_host = LIST(" DB.Test.:5432\r\n") };
    (void)state;
    assert_true(ask(&policy, "db.test:5432").allowed);
    assert_true(ask(&policy, "db.test").allowed);
    struct verdict verdict = ask(&policy, "db.test:443");
    assert_false(verdict.allowed);
    assert_string_equal(verdict.rule, "the port is not in the allow-list");
    assert_string_equal(verdict.remedy, "--allow-host db.test:443");
}

static void deny_wins_and_covers_every_port_unless_it_names_one(void **state)
{
    const cordon_policy policy = {
        .allow_host = LIST("bad.ok.test:22", "*.ok.test", "one.test:22"),
        .deny_host = LIST("bad.ok.test", "half.ok.test:80", "one.test:22"),
    };
    (void)state;
    assert_string_equal(ask(&policy, "bad.ok.test:22").rule, "--deny-host bad.ok.test");
    assert_false(ask(&policy, "bad.ok.test").allowed);
    assert_false(ask(&policy, "half.ok.test:80").allowed);
    assert_true(ask(&policy, "half.ok.test:443").allowed);
    assert_true(ask(&policy, "half.ok.test").allowed);
    assert_string_equal(ask(&policy, "one.test").remedy, "remove --deny-host one.test:22");
}

static void an_empty_list_allows_nothing(void **state)
{
    (void)state;
    assert_int_equal(host_option_check("allow_host", "", NULL), 0);
    assert_false(ask(&(cordon_policy){ .allow_host = LIST("") }, "a.test").allowed);
    assert_false(ask(&(cordon_policy){ 0 }, "192.0.2.1:443").allowed);
    assert_true(ask(&(cordon_policy){ .net = NET_FULL }, "a.test").allowed);
}

static void ranges_hold_their_own_addresses(void **state)
{
    const cordon_policy policy = {
        .allow_host = LIST("192.0.2.64/26:22", "198.51.100.7", "[2001:db8::/33]:22", "[2001:db8:8000::1]:8", "::/0:9"),
    };
    (void)state;
    assert_true(ask(&policy, "192.0.2.64:22").allowed);
    assert_true(ask(&policy, "[::ffff:192.0.2.127]:22").allowed);
    assert_false(ask(&policy, "192.0.2.63:22").allowed);
    assert_false(ask(&policy, "192.0.2.128:22").allowed);
    assert_true(ask(&policy, "198.51.100.7:443").allowed);
    assert_true(ask(&policy, "[2001:db8:7fff::1]:22").allowed);
    assert_string_equal(ask(&policy, "[2001:db8:8000::1]:22").remedy, "--allow-host [2001:db8:8000::1]:22");
    assert_true(ask(&policy, "[2001:db8:8000::1]:8").allowed);
    assert_false(ask(&policy, "192.0.2.1:9").allowed);
}

static void only_allowed_addresses_need_routes(void **state)
{
    (void)state;
    assert_false(host_rules_name_addresses(&(cordon_policy){ .allow_host = LIST("a.test", "") }));
    assert_false(host_rules_name_addresses(&(cordon_policy){ .deny_host = LIST("192.0.2.0/24") }));
    assert_true(host_rules_name_addresses(&(cordon_policy){ .allow_host = LIST("a.test", "192.0.2.1") }));
}

static void a_name_does_not_lead_to_inner_addresses(void **state)
{
    static const char *const inner[] = {
        "127.0.0.1",
        "127.255.0.9",
        "0.0.0.0",
        "10.0.0.1",
        "172.16.0.0",
        "172.31.255.255",
        "192.168.1.1",
        "100.100.100.200",
        "169.254.169.254",
        "168.63.129.16",
        "192.0.0.192",
        "224.0.0.1",
        "255.255.255.255",
        "::1",
        "::",
        "::127.0.0.1",
        "::ffff:10.0.0.1",
        "fd00:ec2::254",
        "fe80::1",
        "ff02::1",
        "64:ff9b::a9fe:a9fe",
        "2002:7f00:1::1",
    };
    static const char *const public[] = { "192.0.2.1", "172.15.255.255", "172.32.0.0", "2001:db8::1",
                                          "64:ff9b::c000:201" };
    const cordon_policy policy = { .allow_host = LIST("api.test", "0.0.0.0/0", "::/0") };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(inner); i++)
        if (ask_resolved(&policy, inner[i], PORT_HTTPS).allowed)
            fail_msg("%s was allowed", inner[i]);
    for (size_t i = 0; i < COUNT_OF(public); i++)
        assert_true(ask_resolved(&policy, public[i], PORT_HTTPS).allowed);
    assert_false(ask(&policy, "169.254.169.254:80").allowed);
    assert_string_equal(ask_resolved(&policy, "10.0.0.1", PORT_HTTPS).remedy, "--resolve api.test=10.0.0.1");
}

static void an_inner_address_is_named_by_a_rule_or_a_pin(void **state)
{
    const cordon_policy policy = {
        .allow_host = LIST("api.test", "10.0.0.0/8"),
        .deny_host = LIST("10.9.0.0/16", "192.0.2.0/24"),
        .resolve = LIST("api.test=192.168.0.1", "other.test=192.168.0.2"),
        .host_port = LIST("443"),
    };
    (void)state;
    assert_true(ask_resolved(&policy, "10.1.1.1", PORT_HTTPS).allowed);
    assert_true(ask_resolved(&policy, "192.168.0.1", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "10.1.1.1", 22).allowed);
    assert_false(ask_resolved(&policy, "10.9.1.1", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "192.168.0.2", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "127.0.0.1", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "64:ff9b::c000:201", PORT_HTTPS).allowed);
}

static void a_private_name_may_lead_inward_but_not_to_the_link(void **state)
{
    const cordon_policy policy = { .allow_host = LIST("api.test"), .resolve = LIST("api.test=private") };
    const cordon_policy other = { .allow_host = LIST("api.test"), .resolve = LIST("other.test=private") };
    (void)state;
    assert_true(ask(&policy, "api.test:443").allowed);
    assert_true(ask_resolved(&policy, "10.1.1.1", PORT_HTTPS).allowed);
    assert_true(ask_resolved(&policy, "::1", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "169.254.0.1", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&policy, "::", PORT_HTTPS).allowed);
    assert_false(ask_resolved(&other, "10.1.1.1", PORT_HTTPS).allowed);
}

static void a_pin_allows_nothing_by_itself_and_yields_to_a_deny_rule(void **state)
{
    const cordon_policy policy = {
        .allow_host = LIST("*.a.test"),
        .deny_host = LIST("192.0.2.1"),
        .resolve = LIST("*.a.test=192.0.2.1", "own.a.test=[2001:db8::1]", "b.test=192.0.2.2"),
    };
    (void)state;
    assert_false(ask(&policy, "b.test").allowed);
    assert_string_equal(ask(&policy, "any.a.test:443").rule, "--deny-host 192.0.2.1");
    assert_true(ask(&policy, "own.a.test:443").allowed);
}

static void the_hosts_loopback_takes_a_host_port(void **state)
{
    const cordon_policy policy = { .allow_host = LIST("localhost:81"), .host_port = LIST("5432") };
    (void)state;
    assert_string_equal(ask(&policy, "localhost:5432").rule, "--host-port 5432");
    assert_true(ask(&policy, "[::1]:5432").allowed);
    assert_false(ask(&policy, "127.0.0.2:5432").allowed);
    assert_string_equal(ask(&policy, "localhost:81").remedy, "--host-port 81");
}

static void malformed_values_are_explained(void **state)
{
    static const char *const cases[][3] = {
        { "allow_host", "https://me:secret@api.test:8443/v1", "as in 'api.test:8443'" },
        { "allow_host", "api.test/v1", "leave the path out" },
        { "allow_host", "git@api.test", "user's name" },
        { "allow_host", "*", "--net full" },
        { "allow_host", "*api.test", "*.example.com" },
        { "allow_host", "a.*.test", "*.example.com" },
        { "allow_host", ".api.test", "*.example.com" },
        { "allow_host", "a.test,b.test", "a value of its own" },
        { "allow_host", "b\303\274cher.test", "xn--" },
        { "allow_host", "a..test", "is not a host" },
        { "allow_host", "[a.test]:80", "is not a host" },
        { "allow_host", "[::1", "is not a host" },
        { "allow_host", ":80", "is not a host" },
        { "allow_host", "0x7f.1", "is not a host" },
        { "allow_host", "2130706433", "is not a host" },
        { "allow_host", "192.0.2.256", "is not a host" },
        { "allow_host", "a.test:", "is not a port" },
        { "allow_host", "a.test:0", "is not a port" },
        { "allow_host", "a.test:65536", "is not a port" },
        { "allow_host", "a.test:+80", "is not a port" },
        { "allow_host", "10.0.0.0/33", "from 0 to 32" },
        { "allow_host", "10.1.2.3/8", "give 10.0.0.0/8" },
        { "deny_host", "", "is not a host" },
        { "resolve", "a.test", "NAME=ADDRESS" },
        { "resolve", "a.test=b.test", "not an IP address" },
        { "resolve", "a.test=10.0.0.0/8", "not an IP address" },
        { "resolve", "a.test:80=10.0.0.1", "no port" },
        { "host_port", "http", "is not a port" },
        { "publish", "0.0.0.0:80:80", "127.0.0.1 only" },
        { "publish", "80:", "is not a port" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cordon_error error = { 0 };
        if (host_option_check(cases[i][0], cases[i][1], &error) != -CORDON_ERROR_INVALID ||
            !strstr(error.message, cases[i][2]) || strstr(error.message, "secret"))
            fail_msg("'%s' gave '%s'", cases[i][1], error.message);
    }
}

static void names_have_the_lengths_that_dns_allows(void **state)
{
    char text[600];
    (void)state;
    text_print(text, sizeof(text), "a%062d.a%062d.a%062d.a%060d", 0, 0, 0, 0);
    assert_int_equal(host_option_check("allow_host", text, NULL), 0);
    text_print(text, sizeof(text), "a%062d.a%062d.a%062d.a%061d", 0, 0, 0, 0);
    assert_int_not_equal(host_option_check("allow_host", text, NULL), 0);
    text_print(text, sizeof(text), "a%063d.test", 0);
    assert_int_not_equal(host_option_check("allow_host", text, NULL), 0);
    text_print(text, sizeof(text), "a%590d", 0);
    assert_int_not_equal(host_option_check("allow_host", text, NULL), 0);
}

static int parse_status(const cordon_policy *policy)
{
    AUTO(host_rules_free) struct host_rules rules = { 0 };
    return host_rules_parse(policy, &rules, NULL);
}

static void contradictions_and_excess_are_refused(void **state)
{
    AUTO(strings_free) struct strings many = { 0 };
    (void)state;
    assert_int_equal(parse_status(&(cordon_policy){ .publish = LIST("80", "80:80", "81:80") }), 0);
    assert_int_equal(parse_status(&(cordon_policy){ .publish = LIST("80", "80:81") }), -CORDON_ERROR_INVALID);
    assert_int_equal(parse_status(&(cordon_policy){ .publish = LIST("80"), .host_port = LIST("80") }),
                     -CORDON_ERROR_INVALID);
    for (int port = 1; port <= HOST_MAX_PORTS + 1; port++)
        strings_add_format(&many, "%d", port);
    assert_int_equal(parse_status(&(cordon_policy){ .host_port = many }), -CORDON_ERROR_LIMIT);
    assert_int_equal(parse_status(&(cordon_policy){ .publish = many }), -CORDON_ERROR_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wildcard_covers_what_is_beneath_it_only),
        cmocka_unit_test(a_stated_port_replaces_the_usual_two),
        cmocka_unit_test(deny_wins_and_covers_every_port_unless_it_names_one),
        cmocka_unit_test(an_empty_list_allows_nothing),
        cmocka_unit_test(ranges_hold_their_own_addresses),
        cmocka_unit_test(only_allowed_addresses_need_routes),
        cmocka_unit_test(a_name_does_not_lead_to_inner_addresses),
        cmocka_unit_test(an_inner_address_is_named_by_a_rule_or_a_pin),
        cmocka_unit_test(a_private_name_may_lead_inward_but_not_to_the_link),
        cmocka_unit_test(a_pin_allows_nothing_by_itself_and_yields_to_a_deny_rule),
        cmocka_unit_test(the_hosts_loopback_takes_a_host_port),
        cmocka_unit_test(malformed_values_are_explained),
        cmocka_unit_test(names_have_the_lengths_that_dns_allows),
        cmocka_unit_test(contradictions_and_excess_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
