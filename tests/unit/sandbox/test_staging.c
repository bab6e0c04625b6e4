/* A stage whose workspace is copied to the sandbox and back, as for a VM. A plain folder stands for the far side. */
#include "base/scope.h"
#include "os/file.h"
#include "protocol/tree.h"
#include "sandbox/core/staging.h"
#include "workspace/stage/review.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#undef fail
#include <cmocka.h>

static const struct provider copying_provider = { .name = "copying",
                                                  .tier = TIER_VM,
                                                  .transfer = &(const struct transfer_ops){ 0 } };
static char scratch[64];
static struct keeper keeper;
static cordon_error error;

static void write_text(const char *path, const char *text)
{
    assert_int_equal(file_replace(AT_FDCWD, path, text, strlen(text), 0644), 0);
}

static void assert_text(const char *path, const char *expected)
{
    char text[64] = "(none)";
    file_read_line(AT_FDCWD, path, text, sizeof(text));
    assert_string_equal(text, expected);
}

static bool is_included(void *stage, const char *path)
{
    return stage_includes(stage, 0, path);
}

/* The trees are small enough to fit in the socket. */
static struct files_link sent(int dir, const char *name, const struct tree_options *options)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AUTO_FILES_LINK near = { .socket = ends[0] };
    assert_int_equal(tree_send(&near, dir, name, name, options, &error), 0);
    return (struct files_link){ .socket = ends[1] };
}

static int set_up(void **unused)
{
    (void)unused;
    strcpy(scratch, "/tmp/cordon-carried-XXXXXX");
    if (!mkdtemp(scratch) || chdir(scratch) < 0 || setenv("HOME", scratch, 1) < 0 || unsetenv("XDG_CONFIG_HOME") < 0 ||
        setenv("CORDON_STATE_DIR", "state", 1) < 0 || make_folders("work/.git/hooks", 0755) < 0)
        return -1;
    write_text("work/edited", "old");
    write_text("work/deleted", "old");
    write_text("work/left", "old");
    write_text("work/secret", "dummy");
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(NULL);
    assert_int_equal(cordon_policy_set(policy, "workspace", "work", &error), 0);
    assert_int_equal(cordon_policy_set(policy, "deny", "work/secret", &error), 0);
    keeper = (struct keeper){ .plan = plan_make(policy, true, &error), .provider = &copying_provider };
    keeper.instance.offer.capabilities = CAN(STAGED_WORKSPACE);
    if (!keeper.plan || staging_prepare(&keeper, &copying_provider, &error) < 0 ||
        staging_establish(&keeper, &error) < 0)
        return -1;
    AUTO_FILES_LINK link =
        sent(keeper.stage->roots[0].host, ".", &(struct tree_options){ .wanted = is_included, .owner = keeper.stage });
    return tree_receive(&link, AT_FDCWD, "far", "far", NULL, &error);
}

static int tear_down(void **unused)
{
    (void)unused;
    plan_free(keeper.plan);
    return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, scratch);
}

static void receive_changes(void)
{
    AUTO_FILES_LINK link = sent(AT_FDCWD, "far", NULL);
    assert_int_equal(stage_receive(keeper.stage, 0, &link, &error), 0);
    staging_finish(&keeper);
}

static const char *last_notice(void)
{
    const struct strings *notices = &keeper.plan->notices;
    return notices->count ? notices->items[notices->count - 1] : "";
}

static void changes_come_back_without_what_is_protected(void **unused)
{
    (void)unused;
    assert_text("far/secret", "(none)");
    write_text("far/edited", "new");
    write_text("far/.git/hooks/pre-commit", "planted");
    write_text("work/left", "the host's");
    assert_int_equal(unlink("far/deleted"), 0);
    receive_changes();
    assert_text("work/edited", "new");
    assert_text("work/deleted", "(none)");
    assert_text("work/left", "the host's");
    assert_text("work/secret", "dummy");
    assert_text("work/.git/hooks/pre-commit", "(none)");
    assert_string_equal(last_notice(), "held back: .git/hooks/pre-commit");
}

static void a_conflict_keeps_the_changes_as_a_stage(void **unused)
{
    (void)unused;
    char id[SANDBOX_ID_SIZE];
    memcpy(id, keeper.stage->id, sizeof(id));
    write_text("far/edited", "the sandbox's");
    write_text("work/edited", "the host's");
    receive_changes();
    assert_text("work/edited", "the host's");
    assert_non_null(strstr(last_notice(), id));
    AUTO_FREE char *report = cordon_stage_commit(id, NULL, CORDON_COMMIT_FORCE, &error);
    assert_non_null(report);
    assert_text("work/edited", "the sandbox's");
}

static void a_tree_that_never_came_back_deletes_nothing(void **unused)
{
    (void)unused;
    AUTO_FILES_LINK link = NO_FILES_LINK;
    assert_true(stage_receive(keeper.stage, 0, &link, &error) < 0);
    staging_finish(&keeper);
    assert_text("work/deleted", "old");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(changes_come_back_without_what_is_protected),
        TEST(a_conflict_keeps_the_changes_as_a_stage),
        TEST(a_tree_that_never_came_back_deletes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
