#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

enum { PATTERN_COUNT = 600, PATHS_FOR_EACH = 12, TEXT_BYTES = 128 };

static uint32_t seed = 17;

static uint32_t below(uint32_t limit)
{
    seed = seed * 1664525 + 1013904223;
    return (seed >> 16) % limit;
}

#define ONE_OF(...)                                                                                                    \
    ((const char *const[]){ __VA_ARGS__ })[below(sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *))]

/* Two stars within a name are left out: before version 2.52, git took them for "**" after a plain start. */
static void make_pattern(char out[TEXT_BYTES])
{
    char *end = stpcpy(out, ONE_OF("", "", "/"));
    for (uint32_t parts = 1 + below(3); parts > 0; parts--) {
        end = stpcpy(end, ONE_OF("a", "b", "ab", "*", "**", "**", "?", "a*", "*b", "*a*", "?b", "[ab]", "[!a]*", "[^b]",
                                 "[a-b]b", "[]a]", "[a-]", "[[:upper:]]", "\\a", "\\*", "[a", "A", ".*", "[b-a]"));
        end = stpcpy(end, parts > 1 || below(4) == 0 ? "/" : "");
    }
}

static void make_path(char out[TEXT_BYTES], uint32_t most_names)
{
    char *end = out;
    for (uint32_t names = 1 + below(most_names); names > 0; names--)
        end =
            stpcpy(stpcpy(end, ONE_OF("a", "a", "b", "b", "ab", "ba", "A", "*", "]", "-", ".a")), names > 1 ? "/" : "");
}

/* Makes a file or a folder there, unless something is in the way. Returns whether something is there. */
static bool make_entry(const char *path, bool *is_folder)
{
    char folder[PATH_MAX];
    struct stat status;
    text_print(folder, sizeof(folder), "%s", path);
    if (below(3) > 0)
        path_to_parent(folder);
    if (make_folders(folder, 0700) == 0)
        close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    *is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return access(path, F_OK) == 0;
}

static void make_case(const char *top, size_t number, struct buffer *asked, struct buffer *expected)
{
    char pattern[TEXT_BYTES];
    char path[PATH_MAX];
    make_pattern(pattern);
    text_print(path, sizeof(path), "%s/%zu", top, number);
    assert_int_equal(mkdir(path, 0700), 0);
    text_print(path, sizeof(path), "%s/%zu/.gitignore", top, number);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write_all(fd, pattern, strlen(pattern)), 0);
    for (size_t i = 0; i < PATHS_FOR_EACH; i++) {
        char name[TEXT_BYTES];
        bool is_folder;
        make_path(name, 4);
        text_print(path, sizeof(path), "%s/%zu/%s", top, number, name);
        if (!make_entry(path, &is_folder))
            continue;
        buffer_add_format(asked, "%zu/%s\n", number, name);
        if (pattern_covers(pattern, name, is_folder ? PATTERN_IS_FOLDER : 0))
            buffer_add_format(expected, "%zu/.gitignore:1:%s\t%zu/%s\n", number, pattern, number, name);
        else
            buffer_add_format(expected, "::\t%zu/%s\n", number, name);
    }
}

static void patterns_match_what_git_ignores(void **state)
{
    (void)state;
    char top[] = "/tmp/cordon-patterns-XXXXXX";
    AUTO(buffer_free) struct buffer asked = { 0 };
    AUTO(buffer_free) struct buffer expected = { 0 };
    AUTO(buffer_free) struct buffer answer = { 0 };
    AUTO_CLOSE int dir = open(mkdtemp(top), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        make_case(top, i, &asked, &expected);
    assert_int_equal(file_replace(dir, "asked", asked.data, asked.size, 0600), 0);
    AUTO_FREE char *command = text_format("cd %s && env -i PATH=\"$PATH\" GIT_CONFIG_NOSYSTEM=1 sh -c "
                                          "'git init -q && git check-ignore -vn --stdin' <asked",
                                          top);
    FILE *git = popen(command, "r"); /* NOLINT(cert-env33-c): the text is this test's own */
    int status = read_all(fileno(git), 1 << 24, &answer);
    status |= pclose(git);
    remove_tree(AT_FDCWD, top);
    assert_int_equal(status, 0);
    char *ours = expected.data;
    for (char *theirs = answer.data; ours;)
        assert_string_equal(strsep(&ours, "\n"), strsep(&theirs, "\n"));
}

static bool any_covers(const struct strings *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_covers(patterns->items[i], path, 0))
            return true;
    return false;
}

static void what_is_said_of_a_folder_holds_for_the_paths_in_it(void **state)
{
    (void)state;
    for (size_t i = 0; i < 50000; i++) {
        char pattern[TEXT_BYTES];
        char folder[TEXT_BYTES];
        char rest[TEXT_BYTES];
        char whole[2 * TEXT_BYTES];
        AUTO(strings_free) struct strings within = { 0 };
        make_pattern(pattern);
        make_path(folder, 2);
        make_path(rest, 3);
        text_print(whole, sizeof(whole), "%s/%s", folder, rest);
        pattern_descend(pattern, folder, &within);
        bool matches_beneath = pattern_match_length(pattern, whole, 0) > strlen(folder);
        assert_int_equal(any_covers(&within, rest), matches_beneath);
        assert_true(!matches_beneath || pattern_reaches_into(pattern, folder, 0));
        /* Then no other name of the folder's uncovers anything. */
        if (!pattern_depends_on(pattern, folder, 0) && pattern_covers(pattern, whole, 0)) {
            text_print(whole, sizeof(whole), "elsewhere/%s", rest);
            assert_true(pattern_covers(pattern, whole, 0));
        }
    }
}

/* Backtracking into each star would not finish. */
static void many_stars_take_no_time(void **state)
{
    (void)state;
    AUTO(buffer_free) struct buffer names = { 0 };
    AUTO(buffer_free) struct buffer folders = { 0 };
    AUTO(buffer_free) struct buffer name = { 0 };
    AUTO(buffer_free) struct buffer path = { 0 };
    for (size_t i = 0; i < 100; i++) {
        buffer_add_text(&names, i < 99 ? "*a" : "*b");
        buffer_add_text(&folders, i < 99 ? "**/a/" : "**/b");
        buffer_add_text(&name, "aa");
        buffer_add_text(&path, i < 99 ? "a/a/" : "a");
    }
    assert_false(pattern_covers(names.data, name.data, 0));
    assert_false(pattern_covers(folders.data, path.data, 0));
}

static void letter_case_counts_unless_told(void **state)
{
    (void)state;
    assert_false(pattern_covers("[a-c]x/.env", "BX/.ENV", 0));
    assert_true(pattern_covers("[a-c]x/.env", "BX/.ENV", PATTERN_ANY_CASE));
    assert_false(pattern_covers("[!a]", "A", PATTERN_ANY_CASE));
}

static void malformed_patterns_are_known(void **state)
{
    (void)state;
    assert_true(pattern_is_valid("[]][[:digit:]]\\[*"));
    assert_false(pattern_is_valid("a[b"));
    assert_false(pattern_is_valid("[a-"));
    assert_false(pattern_is_valid("[[:none:]]"));
    assert_false(pattern_is_valid("a\\"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_what_git_ignores),
        cmocka_unit_test(what_is_said_of_a_folder_holds_for_the_paths_in_it),
        cmocka_unit_test(many_stars_take_no_time),
        cmocka_unit_test(letter_case_counts_unless_told),
        cmocka_unit_test(malformed_patterns_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
