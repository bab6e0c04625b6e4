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

/* An audit's state, which outlives an upgrade, has these bytes with more after them. */
static void the_rules_keep_the_form_in_which_they_are_stored(void **state)
{
    (void)state;
    AUTO(guard_setup_free) struct guard_setup setup = { 0 };
    AUTO(buffer_free) struct buffer stored = { 0 };
    buffer_put_string(&stored, "/home/me");
    buffer_put_u8(&stored, false);
    buffer_put_u8(&stored, 0);
    buffer_put_u32(&stored, 0);
    buffer_put_u64(&stored, 7);
    struct cursor bytes = cursor_over(stored.data, stored.size);
    guard_setup_get(&bytes, &setup);
    assert_int_equal(cursor_u64(&bytes), 7);
    assert_false(bytes.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grant_lifts_only_what_lies_strictly_above_it),
        cmocka_unit_test(letter_case_counts_unless_the_file_system_ignores_it),
        cmocka_unit_test(the_rules_keep_the_form_in_which_they_are_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
