/* The parts of the look into git's history that a real git does not exercise. */
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "workspace/history/history_folder.h"
#include "workspace/history/ref_paths.h"
#include "workspace/history/reftable.h"
#include "workspace/history/sha1.h"
#include "workspace/history/tips.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#undef fail
#include <cmocka.h>

static void sha1_gives_the_standards_examples(void **unused)
{
    (void)unused;
    static const struct {
        const char *piece;
        size_t count;
        const char *digest;
    } examples[] = {
        { "", 1, "da39a3ee5e6b4b0d3255bfef95601890afd80709" },
        { "abc", 1, "a9993e364706816aba3e25717850c26c9cd0d89d" },
        { "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1, "84983e441c3bd26ebaae4aa1f95129e5e54670f1" },
        { "aaaaaaaaaa", 100000, "34aa973cd4c4daa4f61eeb2bdbad27316534016f" },
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct sha1 hash;
        uint8_t digest[SHA1_BYTES];
        char text[OBJECT_ID_TEXT_SIZE];
        sha1_begin(&hash);
        for (size_t n = 0; n < examples[i].count; n++)
            sha1_add(&hash, examples[i].piece, strlen(examples[i].piece));
        sha1_end(&hash, digest);
        text_hex(digest, sizeof(digest), text);
        assert_string_equal(text, examples[i].digest);
    }
}

static void a_path_names_every_folder_whose_refs_it_may_hold(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        { "/w/src/main.c", "" },
        { "/w/.git/index", "" },
        { "/w/.git/objects/ab/cd", "" },
        { "/w/.git/worktrees/a/index", "" },
        { "/w/logs/today", "" },
        { "/w/.git", "/w/.git " },
        { "/w/any/head", "/w/any " },
        { "/w/.git/packed-refs", "/w/.git " },
        { "/w/.git/worktrees/a", "/w/.git " },
        { "/w/.git/worktrees/a/HEAD", "/w/.git /w/.git/worktrees/a " },
        { "/w/.git/refs/heads/refs/a", "/w/.git /w/.git/refs/heads " },
        { "/w/.git/logs/refs/stash", "/w/.git /w/.git/logs " },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer_free) struct buffer folders = { 0 };
        for (size_t length = 0; (length = ref_paths_next_folder(cases[i][0], length + 1));)
            buffer_add_format(&folders, "%.*s ", (int)length, cases[i][0]);
        assert_string_equal(folders.size ? folders.data : "", cases[i][1]);
    }
}

static void count_id(void *context, const struct object_id *id)
{
    *(size_t *)context += id->size == OBJECT_ID_SHA1_BYTES;
}

static void ignore_target(void *context, struct cursor target)
{
    (void)context, (void)target;
}

static void a_table_of_refs_that_is_cut_short_is_malformed(void **unused)
{
    (void)unused;
    static const char table[] = "REFT\1\0\0\0"
                                "minimum.maximum."
                                "r\0\0\x39"
                                "\0\11a\0"
                                "twenty bytes of hash"
                                "\0\0\x1c\0\1"
                                "R";
    size_t count = 0;
    const struct reftable_visitor visitor = { count_id, ignore_target, &count };
    assert_true(reftable_parse(cursor_over(table, sizeof(table) - 1), &visitor));
    assert_int_equal(count, 1);
    for (size_t size = 0; size < sizeof(table) - 1; size++)
        assert_false(reftable_parse(cursor_over(table, size), &visitor));
}

static int make_repository(int dir, size_t number)
{
    char name[DECIMAL_SIZE];
    const char *digits = text_decimal(number, name);
    assert_int_equal(mkdirat(dir, digits, 0700), 0);
    int git_folder = open_folder(dir, digits);
    assert_int_equal(mkdirat(git_folder, "objects", 0700), 0);
    return git_folder;
}

static void set_head(int git_folder)
{
    static const char id[] = "0123456789012345678901234567890123456789\n";
    AUTO_CLOSE int head = openat(git_folder, "HEAD", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write_all(head, id, strlen(id)), 0);
}

static uint32_t owner_of_head(int folder, int git_folder)
{
    AUTO(id_set_free) struct id_set tips = { 0 };
    tips_update(folder, git_folder, &tips);
    assert_int_equal(tips.count, 1);
    return tips.entries[0].value;
}

static void many_repositories_of_a_sandbox_push_out_only_each_other(void **unused)
{
    (void)unused;
    enum { COUNT = 1100 };
    char scratch[] = "/tmp/cordon-history-XXXXXX";
    assert_non_null(mkdtemp(scratch));
    setenv("CORDON_STATE_DIR", scratch, 1);
    AUTO_CLOSE int dir = open_folder(AT_FDCWD, scratch);
    AUTO_CLOSE int folder = history_folder_open();
    AUTO_CLOSE int users = make_repository(dir, COUNT);
    set_head(users);
    assert_int_equal(owner_of_head(folder, users), TIP_OF_USER);
    for (size_t i = 0; i < COUNT; i++) {
        AUTO_CLOSE int made = make_repository(dir, i);
        int lock = tips_begin_changes(folder, made, false);
        set_head(made);
        tips_end_changes(folder, made, lock);
    }
    size_t forgotten = 0;
    for (size_t i = 0; i < COUNT; i += 10) {
        char name[DECIMAL_SIZE];
        struct object_id key;
        AUTO_CLOSE int made = open_folder(dir, text_decimal(i, name));
        forgotten += tips_key(made, &key) && history_folder_distrusts(folder, &key);
        assert_int_equal(owner_of_head(folder, made), TIP_OF_SANDBOX);
    }
    assert_true(forgotten > 0);
    assert_int_equal(owner_of_head(folder, users), TIP_OF_USER);
    assert_int_equal(remove_tree(AT_FDCWD, scratch), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha1_gives_the_standards_examples),
        cmocka_unit_test(a_path_names_every_folder_whose_refs_it_may_hold),
        cmocka_unit_test(a_table_of_refs_that_is_cut_short_is_malformed),
        cmocka_unit_test(many_repositories_of_a_sandbox_push_out_only_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
