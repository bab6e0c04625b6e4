#include "base/scope.h"
#include "protocol/path_rules.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { OPEN = -1 };

static int kind_at(const struct guard_setup *setup, const char *path)
{
    const struct guard_rule *rule = path_rules_find(setup, path, 0);
    return rule ? rule->kind : OPEN;
}

static void a_grant_lifts_only_what_lies_strictly_above_it(void **state)
{
    (void)state;
    AUTO(guard_setup_free) struct guard_setup setup = { 0 };
    guard_setup_add_rule(&setup, RULE_DENY, "/w", ".env*");
    guard_setup_add_rule(&setup, RULE_PROTECT, "/w/src", "");
    guard_setup_add_rule(&setup, RULE_GRANT, "/w/src/made", "");
    guard_setup_add_rule(&setup, RULE_GRANT, "/w/.env", "");
    guard_setup_add_rule(&setup, RULE_UNPROTECT, "/w/src/other", "");
    assert_int_equal(kind_at(&setup, "/w/src/other"), RULE_PROTECT);
    assert_int_equal(kind_at(&setup, "/w/src/made/a"), OPEN);
    assert_int_equal(kind_at(&setup, "/w/src/made/.env"), RULE_DENY);
    assert_int_equal(kind_at(&setup, "/w/src/.env"), RULE_DENY);
    assert_int_equal(kind_at(&setup, "/w/.env"), RULE_DENY);
    assert_int_equal(kind_at(&setup, "/w/srcs"), OPEN);
    assert_int_equal(kind_at(&setup, "/other/.env"), OPEN);
}

static void letter_case_counts_unless_the_file_system_ignores_it(void **state)
{
    (void)state;
    AUTO(guard_setup_free) struct guard_setup setup = { 0 };
    guard_setup_add_rule(&setup, RULE_DENY, "/w/keys", "*.pem");
    assert_int_equal(kind_at(&setup, "/w/KEYS/a.Pem"), OPEN);
    setup.any_case = true;
    assert_int_equal(kind_at(&setup, "/w/KEYS/a.Pem"), RULE_DENY);
    assert_int_equal(kind_at(&setup, "/w/KEYSa.pem"), OPEN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grant_lifts_only_what_lies_strictly_above_it),
        cmocka_unit_test(letter_case_counts_unless_the_file_system_ignores_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
