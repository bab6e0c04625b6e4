/* The table of files that tools obey, and git-lfs's hooks. */
#include "base/scope.h"
#include "base/text.h"
#include "workspace/guard/table.h"
#include "workspace/guard/table_hooks.h"

#include <ctype.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static void make_example(const char *folder, const char *pattern, char out[PATH_MAX])
{
    assert_true(text_print(out, PATH_MAX, "%s%s%s", folder, pattern, text_ends_with(pattern, "/") ? "a/file" : ""));
    for (char *star; (star = strchr(out, '*'));)
        *star = 'x';
}

static void every_row_is_found_at_any_depth_and_in_any_case(void **unused)
{
    (void)unused;
    char path[PATH_MAX];
    for (const struct table_row *row = table_rows; row->pattern; row++) {
        make_example("", row->pattern, path);
        assert_ptr_equal(table_find(path, S_IFREG), row);
        make_example("a/.b/c/", row->pattern, path);
        for (char *at = path; *at; at++)
            *at = (char)toupper(*at);
        assert_ptr_equal(table_find(path, S_IFREG), row);
    }
}

/* The look-up goes by a name's first two letters. */
static void no_pattern_has_an_early_wildcard(void **unused)
{
    (void)unused;
    for (const struct table_row *row = table_rows; row->pattern; row++)
        assert_true(row->pattern[0] == '*' || strcspn(row->pattern + (row->pattern[0] == '.'), "*/") >= 2);
}

static void dependency_folders_are_exempt(void **unused)
{
    (void)unused;
    char path[PATH_MAX];
    for (const char *const *folder = table_dependency_folders; *folder; folder++) {
        text_print(path, sizeof(path), "app/%s/package/.vscode/tasks.json", *folder);
        assert_null(table_find(path, S_IFREG));
        assert_true(table_is_exempt(path));
    }
    assert_non_null(table_find("my_vendor/.mcp.json", S_IFREG));
    assert_non_null(table_find(".husky/node_modules/script", S_IFREG));
    assert_non_null(table_find(".opencode/node_modules/plugin/index.js", S_IFREG));
}

static void ordinary_files_are_not_listed(void **unused)
{
    (void)unused;
    static const char *const paths[] = { "",
                                         ".",
                                         "m",
                                         "package.json",
                                         "Makefile",
                                         "CLAUDE.md",
                                         "AGENTS.md",
                                         ".env",
                                         ".github/workflows/ci.yml",
                                         ".vscode",
                                         ".vscode/extensions.json",
                                         ".vscode/launch.json",
                                         "tasks.json",
                                         ".claude/worktrees/a/main.c",
                                         ".cursor/rules/a.mdc",
                                         "lefthook.go",
                                         "promise.toml",
                                         "a.mcp.json",
                                         ".config",
                                         "code-workspace",
                                         "caf\u00e9/menu" };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_null(table_find(paths[i], S_IFREG));
}

static void letters_that_a_file_system_folds_count(void **unused)
{
    (void)unused;
    assert_non_null(table_find(".v\u017fcode/tas\u212as.json", S_IFREG));
    assert_non_null(table_find(".pre-commit-con\ufb01g.yaml", S_IFREG));
}

static void links_and_moves_on_the_way_count(void **unused)
{
    (void)unused;
    assert_non_null(table_find("a/.vscode", S_IFLNK));
    assert_non_null(table_find(".github/copilot", S_IFLNK));
    assert_non_null(table_find(".husky", S_IFLNK));
    assert_null(table_find(".github/workflows", S_IFLNK));
    assert_non_null(table_find(".claude", S_IFLNK));
    assert_true(table_move_matters("staging", ".vscode"));
    assert_true(table_move_matters("staging", ".husky/_"));
    assert_true(table_move_matters("node_modules/package", "package"));
    assert_true(table_move_matters("node_modules", "modules"));
    assert_true(table_move_matters("go", "went")); /* go/pkg/mod was exempt */
    assert_false(table_move_matters("node_modules/.staging", "node_modules/package"));
    assert_false(table_move_matters("src/old", "src/new"));
}

static bool is_lfs_hook(const char *name, const char *complaint, const char *last_line)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_format(&text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s; exit 2; }\n%s\n", complaint,
                      last_line);
    return table_hooks_is_lfs(name, &text);
}

static void only_hooks_that_just_call_git_lfs_pass(void **unused)
{
    (void)unused;
    static const char call[] = "git lfs pre-push \"$@\"";
    assert_true(is_lfs_hook("pre-push", "echo >&2 \"\\nIt's missing (really).\\n\"", call));
    assert_true(is_lfs_hook("pre-push", "printf >&2 \"\\n%s\\n\\n\" \"It is missing.\"", call));
    assert_false(is_lfs_hook("post-merge", "echo >&2 \"a\"", call));
    assert_false(is_lfs_hook("pre-push", "echo >&2 \"$(touch marker)\"", call));
    assert_false(is_lfs_hook("pre-push", "echo >&2 \"`touch marker`\"", call));
    assert_false(is_lfs_hook("pre-push", "echo >&2 \"\"; touch marker; echo \"\"", call));
    assert_false(is_lfs_hook("pre-push", "echo >&2 \"\\\"", call));
    assert_false(is_lfs_hook("pre-push", "echo >&2 \"a\"", "git lfs pre-push \"$@\"\ntouch marker"));
    assert_false(table_hooks_is_lfs("pre-push", &(struct buffer){ 0 }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_found_at_any_depth_and_in_any_case),
        cmocka_unit_test(no_pattern_has_an_early_wildcard),
        cmocka_unit_test(dependency_folders_are_exempt),
        cmocka_unit_test(ordinary_files_are_not_listed),
        cmocka_unit_test(letters_that_a_file_system_folds_count),
        cmocka_unit_test(links_and_moves_on_the_way_count),
        cmocka_unit_test(only_hooks_that_just_call_git_lfs_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
