/* Which changes to git's config are harmless, and that it is read as git reads it. */
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "plan/git/config_file.h"
#include "workspace/guard/git_keys.h"

#include <fcntl.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#undef fail
#include <cmocka.h>

#define TEXT(text) (&(struct buffer){ .data = (char *)(text), .size = strlen(text) })

static bool is_inside(void *unused, const char *value)
{
    (void)unused;
    return text_equal(value, "../inside");
}

static bool is_harmless(const char *old, const char *new)
{
    return git_keys_change_is_harmless(TEXT(old), TEXT(new), is_inside, NULL);
}

static void expect_settings(const char *const (*settings)[2], size_t count, bool harmless)
{
    for (size_t i = 0; i < count; i++) {
        AUTO(buffer_free) struct buffer text = { 0 };
        gitconfig_add(&text, settings[i][0], settings[i][1]);
        if (is_harmless("", text.data) != harmless)
            fail_msg("%s = %s", settings[i][0], settings[i][1]);
    }
}

static void settings_that_name_no_program_pass(void **unused)
{
    (void)unused;
    static const char *const settings[][2] = {
        { "remote.origin.url", "https://user@example.com:8443/a%20b.git" },
        { "remote.origin.url", "git@example.com:a/b.git" },
        { "remote.origin.url", "ssh://git@[::1]:22/a" },
        { "remote.origin.url", "../a b/c:d" },
        { "remote.origin.url", "file:///srv/a" },
        { "remote.origin.gh-resolved", "base" },
        { "remotes.all", "origin  mirror" },
        { "pull.twohead", "ort" },
        { "branch.a.b/c.remote", "." },
        { "submodule.a.update", "rebase" },
        { "Pull.Rebase", "true" },
        { "url.git@example.com:.insteadOf", "https://example.com/" },
        { "url.https://example.com/.insteadOf", "ex:" },
        { "alias.lg", "log --oneline --graph" },
        { "color.diff.meta", "blue" },
        { "core.fsmonitor", "false" },
        { "core.worktree", "../inside" },
        { "filter.lfs.process", "git-lfs filter-process" },
        { "lfs.https://example.com/a.git/info/lfs.access", "basic" },
        { "extensions.refStorage", "reftable" },
    };
    expect_settings(settings, COUNT_OF(settings), true);
}

static void settings_that_may_run_something_do_not(void **unused)
{
    (void)unused;
    static const char *const settings[][2] = {
        { "core.fsmonitor", "./a" },
        { "core.fsmonitor", "yes" },
        { "core.hooksPath", "a" },
        { "core.pager", "a" },
        { "core.sshCommand", "a" },
        { "core.worktree", "/" },
        { "core.a.bare", "true" },
        { "core.protectNTFS", "false" },
        { "include.path", "a" },
        { "includeIf.onbranch:a.path", "a" },
        { "hook.a.command", "a" },
        { "pager.log", "a" },
        { "alias.a", "!a" },
        { "alias.a", "rebase -x a" },
        { "alias.a", "-c core.pager=a log" },
        { "alias.a", "" },
        { "credential.helper", "a" },
        { "gpg.ssh.program", "a" },
        { "gc.recentObjectsHook", "a" },
        { "pull.twohead", "a" },
        { "branch.a.mergeOptions", "-s a" },
        { "protocol.ext.allow", "always" },
        { "remote.a.uploadpack", "a" },
        { "remote.a.vcs", "a" },
        { "remotes.all", "origin ext::a" },
        { "rebase.instructionformat", "%s%nexec a" },
        { "remote.a.url", "ext::a" },
        { "remote.a.url", "::a" },
        { "remote.a.url", "a://example.com" },
        { "remote.a.url", "HTTPS://example.com" },
        { "remote.a.url", "-a" },
        { "remote.a.url", "ssh://-oProxyCommand=a/b" },
        { "remote.a.url", "ssh://`a`.example.com/b" },
        { "remote.a.url", "ssh://%60a%60/b" },
        { "remote.a.url", "a@-b:c" },
        { "remote.a.url", "a:b@[$(c)]:d" },
        { "remote.a.url", "https://example.com/%0ahost=a" },
        { "remote.ext::a.promisor", "true" },
        { "branch.a.remote", "ext::a" },
        { "extensions.partialClone", "ext::a" },
        { "url.ext:.insteadOf", "a" },
        { "url.ex.insteadOf", "a" },
        { "url.ssh://a.insteadOf", "a" },
        { "submodule.a.update", "!a" },
        { "filter.lfs.clean", "git-lfs clean -- %f; a" },
        { "filter.a.clean", "git-lfs clean -- %f" },
        { "lfs.customtransfer.a.path", "a" },
        { "lfs.extension.a.clean", "a" },
        { "extensions.refStorage", "files:///a" },
        { "unknown.key", "a" },
    };
    expect_settings(settings, COUNT_OF(settings), false);
}

static void the_users_own_settings_must_stay_as_they_are(void **unused)
{
    (void)unused;
    static const char old[] = "[core]\npager = a\n[include]\npath = b\n";
    assert_true(is_harmless(old, "# new\n[user]\nname = a\n[CORE] Pager=\"a\"\r\n[include]\npath = b"));
    assert_false(is_harmless(old, "[include]\npath = b\n[core]\npager = a\n"));
    assert_false(is_harmless(old, "[core]\npager = a\n[include]\npath = b\n[core]\npager = a\n"));
    assert_false(is_harmless(old, "[core]\npager = a\n"));
    assert_false(is_harmless(old, "[core]\npager = a\nbare = true\n[include]\npath = b\n"));
    assert_false(is_harmless("[core]\nfsmonitor = a\nfsmonitor = false\n", "[core]\nfsmonitor = a\n"));
    assert_false(is_harmless("[core]\nhooksPath = a\n", "[core]\nhooksPath = a\nworktree = ../inside\n"));
}

static void a_remote_can_be_renamed_and_removed_with_all_that_it_has(void **unused)
{
    (void)unused;
    static const char old[] = "[remote \"a\"]\nurl = helper::a\nuploadpack = b\n";
    assert_true(is_harmless(old, "[remote \"b\"]\nurl = helper::a\nuploadpack = b\n"));
    assert_true(is_harmless(old, ""));
    assert_false(is_harmless(old, "[remote \"b\"]\nurl = helper::b\nuploadpack = b\n"));
    assert_false(is_harmless("[remote \"a\"]\nvcs = ext\nurl = a\n", "[remote \"a\"]\nvcs = ext\nurl = b\n"));
}

static void text_that_hides_a_setting_is_refused(void **unused)
{
    (void)unused;
    static char cut_key[] = "[color \"a\0\"]\nb = c\n";
    assert_false(git_keys_change_is_harmless(TEXT(""), &(struct buffer){ .data = cut_key, .size = sizeof(cut_key) - 1 },
                                             NULL, NULL));
    assert_false(is_harmless("", "[user]\nname = \"a\n[core]\npager = a\n"));
    assert_false(is_harmless("", "[user]\nname = a # \\\n[core] pager = a\n"));
    assert_false(is_harmless("", "[user][core]pager = a"));
    assert_true(is_harmless("", "\xef\xbb\xbf[user]\nname = a\\\r\n[core] pager = a\n"));
}

static void the_harmless_part_leaves_out_the_rest(void **unused)
{
    (void)unused;
    AUTO(buffer_free) struct buffer part = { 0 };
    git_keys_harmless_part(TEXT("[core]\nbare = false\npager = a\nworktree = b\n[user]\nname = c\n"), &part);
    assert_string_equal(part.data, "[core]\n\tbare = \"false\"\n[user]\n\tname = \"c\"\n");
}

static void a_held_change_is_merged_with_what_the_user_did_since(void **unused)
{
    (void)unused;
    AUTO(buffer_free) struct buffer merged = { 0 };
    assert_true(git_keys_merge(TEXT("[core]\n\tpager = a\n\teditor = b\n"), TEXT("[core]\n\tpager = c\n"),
                               TEXT("# mine\n[core] pager = a\n\teditor = b\n[user]\n\tname = d\\"), &merged));
    assert_string_equal(merged.data, "# mine\n[core]\n[user]\n\tname = d\\\n\n[core]\n\tpager = \"c\"\n");
    assert_false(git_keys_merge(TEXT(""), TEXT("[a"), TEXT("#"), &merged));
}

static bool list_by_git(const struct buffer *text, struct buffer *list)
{
    char *arguments[] = { "git", "config", "--file", "-", "--list", "-z", NULL };
    char *environment[] = { "GIT_DIR=/nonexistent", "GIT_CONFIG_NOSYSTEM=1", NULL };
    AUTO_CLOSE int input = filesystem_open_memory("config", text->data, text->size);
    AUTO_CLOSE int output = filesystem_open_memory("list", "", 0);
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    assert_int_equal(posix_spawnp(&child, "git", &actions, NULL, arguments, environment), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(lseek(output, 0, SEEK_SET), 0);
    assert_int_equal(read_all(output, GITCONFIG_MAX_BYTES, list), 0);
    return status == 0;
}

static bool list_by_cordon(const struct buffer *text, struct buffer *list)
{
    AUTO(gitconfig_reader_free) struct gitconfig_reader reader = gitconfig_reader(cursor_over(text->data, text->size));
    while (gitconfig_next(&reader)) {
        buffer_add_text(list, reader.key);
        if (reader.value != gitconfig_no_value)
            buffer_add_format(list, "\n%s", reader.value);
        buffer_put_u8(list, 0);
    }
    return !reader.failed;
}

/* Gits differ in whether they keep these within a value. */
static void blanks_to_spaces(struct buffer *list)
{
    buffer_put_u8(list, 0);
    for (size_t i = 0; i < list->size; i++)
        if (list->data[i] == '\t' || list->data[i] == '\r')
            list->data[i] = ' ';
}

static void make_text(unsigned short seed[3], struct buffer *text)
{
    static const char *const usual[] = {
        "[core]", "[A.b]", "[a \"B.c\"]", "[a\t\"\\\"\\x\"]", "\n",   "\r\n", "\nKey = ", "\nk-2=v", "\nflag\n",
        " ",      "\\\n",  "\\\r\n",      "\" q;# \"",        "\"\"", "word", "\\n",      "\\\\",    " # c\\",
        ";"
    };
    static const char odd[] = "[]\"\\=.-_1 \t\r\v\f\xef";
    buffer_add_text(text, nrand48(seed) % 8 ? "" : "\xef\xbb\xbf");
    buffer_add_text(text, nrand48(seed) % 8 ? "[s]\nk = " : "");
    for (long count = 1 + nrand48(seed) % 10; count > 0; count--) {
        if (nrand48(seed) % 7)
            buffer_add_text(text, usual[nrand48(seed) % COUNT_OF(usual)]);
        else
            buffer_put_u8(text, (uint8_t)odd[nrand48(seed) % sizeof(odd)]); /* its NUL too */
    }
}

static void random_texts_are_read_as_git_reads_them(void **unused)
{
    (void)unused;
    enum { ROUNDS = 600 };
    unsigned short seed[3] = { 1, 2, 3 };
    unsigned accepted = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        AUTO(buffer_free) struct buffer text = { 0 };
        AUTO(buffer_free) struct buffer ours = { 0 };
        AUTO(buffer_free) struct buffer theirs = { 0 };
        make_text(seed, &text);
        bool is_sound = list_by_git(&text, &theirs);
        bool agree = list_by_cordon(&text, &ours) == is_sound;
        blanks_to_spaces(&ours);
        blanks_to_spaces(&theirs);
        if (!agree || (is_sound && (ours.size != theirs.size || memcmp(ours.data, theirs.data, ours.size) != 0)))
            fail_msg("round %u: %s", round, text_printable(text.data));
        accepted += is_sound;
    }
    assert_in_range(accepted, ROUNDS / 4, ROUNDS - ROUNDS / 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_that_name_no_program_pass),
        cmocka_unit_test(settings_that_may_run_something_do_not),
        cmocka_unit_test(the_users_own_settings_must_stay_as_they_are),
        cmocka_unit_test(a_remote_can_be_renamed_and_removed_with_all_that_it_has),
        cmocka_unit_test(text_that_hides_a_setting_is_refused),
        cmocka_unit_test(the_harmless_part_leaves_out_the_rest),
        cmocka_unit_test(a_held_change_is_merged_with_what_the_user_did_since),
        cmocka_unit_test(random_texts_are_read_as_git_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
