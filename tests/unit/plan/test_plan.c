#include "base/path.h"
#include "base/scope.h"
#include "plan/git/config_file.h"
#include "plan/view.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void collect(void *out, const char *key, const char *value)
{
    buffer_add_format(out, "%s=%s|", key, value);
}

static void assert_parses(const char *text, const char *expected)
{
    AUTO(buffer_free) struct buffer seen = { 0 };
    gitconfig_parse(cursor_over(text, strlen(text)), collect, &seen);
    assert_string_equal(seen.size ? seen.data : "", expected);
}

static void git_config_is_read_as_git_reads_it(void **state)
{
    (void)state;
    assert_parses("[User]\n\tName = A  B  # note\n", "user.name=A  B|");
    assert_parses("\xef\xbb\xbf[user]\r\n name = \"a \\\"b\\\" ; c \"\r\n", "user.name=a \"b\" ; c |");
    assert_parses("[core] bare\n; x\n[includeIf \"gitdir:~/W/\"]\npath=a\\\nb",
                  "core.bare=true|includeif.gitdir:~/W/.path=ab|");
    assert_parses("[user\nname=x", "");
    assert_parses("[a \"b", "");
    assert_parses("[a]\nb=c\\", "a.b=c|");
    assert_parses("[a]\n=c\nd=e", "");
}

static void paths_are_cleaned_and_compared_by_whole_names(void **state)
{
    char path[] = "//a/./b/../../../c//d/";
    (void)state;
    path_clean(path);
    assert_string_equal(path, "/c/d");
    assert_true(path_within("/c/d", "/c") && path_within("/c", "/c") && path_within("/c", "/"));
    assert_false(path_within("/cd", "/c") || path_within("/", "/c"));
}

static const struct entry rules[] = {
    { ENTRY_BIND, ORIGIN_WORKSPACE, "/w", "/w", true, .as_caller = true },
    { ENTRY_BIND, ORIGIN_WRITE, "/w/both", "/w/both", true, .as_caller = true },
    { ENTRY_BIND, ORIGIN_READ, "/w/both", "/w/both", false, .as_caller = true },
    { ENTRY_HIDDEN, ORIGIN_DENY, "/w/secret", .mode = S_IFDIR },
    { ENTRY_BIND, ORIGIN_WRITE, "/w/secret", "/w/secret", true, .as_caller = true },
    { ENTRY_BIND, ORIGIN_READ, "/w/secret/open", "/w/secret/open", false, .as_caller = true },
    { ENTRY_BIND, ORIGIN_TOOLCHAIN, "/w/secret/bin", "/w/secret/bin", .as_caller = false },
    { ENTRY_BIND, ORIGIN_TOOLCHAIN, "/w/venv", "/w/venv", .as_caller = false },
};

static void the_most_specific_rule_wins_and_deny_wins_a_tie_in_any_order(void **state)
{
    (void)state;
    for (size_t order = 0; order < 4 * COUNT_OF(rules); order++) {
        AUTO(view_free) struct view view = { 0 };
        size_t stride = 2 * (order / COUNT_OF(rules)) + 1;
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            view_add(&view, rules[(order + i * stride) % COUNT_OF(rules)], NULL);
        view_normalize(&view);
        assert_int_equal(view.count, 4);
        assert_false(view_find(&view, "/w/both/x")->writable);
        assert_int_equal(view_find(&view, "/w/secret/bin/x")->kind, ENTRY_HIDDEN);
        assert_int_equal(view_find(&view, "/w/secret/open/x")->origin, ORIGIN_READ);
        assert_true(view_find(&view, "/w/venv/x")->writable);
        assert_null(view_find(&view, "/work"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(git_config_is_read_as_git_reads_it),
        cmocka_unit_test(paths_are_cleaned_and_compared_by_whole_names),
        cmocka_unit_test(the_most_specific_rule_wins_and_deny_wins_a_tie_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
