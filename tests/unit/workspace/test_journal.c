/* The journal by itself, on plain folders and with no stage, store or plan. */
#include "base/scope.h"
#include "os/file.h"
#include "workspace/journal/journal.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static char scratch[64];
static struct change_root root;
static struct journal journal;
static struct changes steps;
static struct journal_outcome outcome;
static int settled_status;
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

static size_t count_entries(const char *path)
{
    size_t count = 0;
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
    while (listing_next(listing))
        count++;
    return count;
}

static int fail_to_store(cordon_error *cause, const char *action)
{
    return fail_errno(cause, "%s", action);
}

static int on_settled(void *owner, const struct journal_outcome *reported, cordon_error *cause)
{
    (void)owner;
    outcome = *reported;
    error_set(cause, CORDON_ERROR_SYSTEM, "not recorded");
    return settled_status;
}

static void add_step(const char *name)
{
    AUTO_CLOSE int staged = open_folder(AT_FDCWD, "staged");
    struct change change = { .path = (char *)name, .swap_order = SWAP_FILES };
    assert_int_equal(file_state_at(root.host, name, &change.base), 0);
    assert_int_equal(file_state_at(staged, name, &change.staged), 0);
    assert_int_equal(changes_add(&steps, &change, &error), 0);
}

static int set_up(void **unused)
{
    (void)unused;
    strcpy(scratch, "/tmp/cordon-journal-XXXXXX");
    if (!mkdtemp(scratch) || chdir(scratch) < 0 || mkdir("host", 0700) < 0 || mkdir("staged", 0700) < 0 ||
        mkdir("journals", 0700) < 0)
        return -1;
    root = (struct change_root){ "host", open_folder(AT_FDCWD, "host"), AT_FDCWD, "staged" };
    int dir = open_folder(AT_FDCWD, "journals");
    journal = (struct journal){ .roots = &root,
                                .root_count = 1,
                                .dir = dir,
                                .name = "test",
                                .draft_dir = dir,
                                .flush_first = -1,
                                .fail_to_store = fail_to_store,
                                .settled = on_settled };
    settled_status = 0;
    write_text("staged/added", "new");
    write_text("host/deleted", "old");
    write_text("host/edited", "old");
    write_text("staged/edited", "new");
    add_step("added");
    add_step("deleted");
    add_step("edited");
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    changes_free(&steps);
    close_fd(&root.host);
    close_fd(&journal.dir);
    return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, scratch);
}

static void assert_all_applied(void)
{
    assert_true(outcome.applied);
    assert_text("host/added", "new");
    assert_text("host/edited", "new");
    assert_int_equal(count_entries("host"), 2);
    assert_int_equal(count_entries("journals"), 0);
}

static void all_changes_arrive_and_nothing_is_left(void **unused)
{
    (void)unused;
    assert_int_equal(journal_apply(&journal, &steps, false, &error), 0);
    assert_all_applied();
}

static void a_change_on_the_host_meanwhile_stops_them_all(void **unused)
{
    (void)unused;
    write_text("host/edited", "the host's");
    assert_int_equal(journal_apply(&journal, &steps, false, &error), -CORDON_ERROR_CONFLICT);
    assert_false(outcome.applied);
    assert_text("host/deleted", "old");
    assert_text("host/edited", "the host's");
    assert_int_equal(count_entries("host"), 2);
    assert_int_equal(count_entries("journals"), 0);
}

static void the_journal_stays_until_its_owner_has_recorded_the_outcome(void **unused)
{
    AUTO(journal_contents_free) struct journal_contents contents = { 0 };
    (void)unused;
    settled_status = -CORDON_ERROR_SYSTEM;
    assert_int_equal(journal_apply(&journal, &steps, true, &error), -CORDON_ERROR_SYSTEM);
    assert_string_equal(error.message, "all was committed, but: not recorded");
    settled_status = 0;
    outcome = (struct journal_outcome){ 0 };
    assert_int_equal(journal_load(&journal, &contents, &error), 1);
    assert_int_equal(journal_resume(&journal, &contents, &error), 0);
    assert_true(outcome.last);
    assert_all_applied();
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(all_changes_arrive_and_nothing_is_left),
        TEST(a_change_on_the_host_meanwhile_stops_them_all),
        TEST(the_journal_stays_until_its_owner_has_recorded_the_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
