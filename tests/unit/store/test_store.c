#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/places.h"
#include "store/database.h"
#include "store/store.h"

#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#undef fail
#include <cmocka.h>

#define DAY_MS INT64_C(86400000)

static char scratch[64];
static struct store *store;
static cordon_error error;

static int set_up(void **unused)
{
    (void)unused;
    strcpy(scratch, "/tmp/cordon-store-XXXXXX");
    if (!mkdtemp(scratch) || chmod(scratch, 0755) < 0 || setenv("CORDON_STATE_DIR", scratch, 1) < 0)
        return -1;
    store = store_open(&error);
    return store ? 0 : -1;
}

static int tear_down(void **unused)
{
    (void)unused;
    store_close(take_pointer(&store));
    return remove_tree(AT_FDCWD, scratch);
}

/* Returns the descriptor that stands for its keeper. */
static int add_live(struct record *record)
{
    int folder = sandbox_folder_claim(store_folder(store), record->id, &error);
    record->actor = "agt";
    assert_true(folder >= 0);
    assert_int_equal(store_add(store, record, &error), 0);
    return folder;
}

static void add_ended(const char *id, struct record record)
{
    text_print(record.id, sizeof(record.id), "%s", id);
    record.state = STATE_DESTROYED;
    record.actor = "adm";
    assert_int_equal(store_add(store, &record, &error), 0);
}

static int state_of(const char *id_or_name)
{
    AUTO(record_free) struct record record = { 0 };
    int status = store_find(store, id_or_name, &record, &error);
    return status < 0 ? status : (int)record.state;
}

/* Takes the array. */
static void assert_column(json_t *reports, const char *field, const char *expected)
{
    AUTO(buffer_free) struct buffer joined = { 0 };
    assert_non_null(reports);
    buffer_add_text(&joined, "");
    for (size_t i = 0; i < json_array_size(reports); i++)
        buffer_add_format(&joined, "%s%s", i ? " " : "", json_member_text(json_array_get(reports, i), field));
    json_decref(reports);
    assert_string_equal(joined.data, expected);
}

static void the_folder_is_closed_to_others(void **unused)
{
    struct stat status;
    (void)unused;
    assert_int_equal(stat(scratch, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(chmod(scratch, 01777), 0);
    assert_int_equal(state_folder_open(&error), -CORDON_ERROR_REFUSED);
}

static void states_only_advance_and_each_is_an_event(void **unused)
{
    struct record record = { 0 };
    int keeper = add_live(&record);
    (void)unused;
    assert_int_equal(store_advance(store, record.id, STATE_READY, NULL, NULL, &error), 0);
    assert_int_equal(store_advance(store, record.id, STATE_EXPIRED, "atm", "late", &error), 0);
    assert_int_equal(store_advance(store, record.id, STATE_ACTIVE, "adm", NULL, &error), 0);
    assert_int_equal(store_advance(store, record.id, STATE_DESTROYED, "adm", NULL, &error), 0);
    assert_column(store_events(store, &(struct event_filter){ .id = record.id }, &error), "actor", "agt agt atm adm");
    assert_column(store_events(store, &(struct event_filter){ .after = 1, .limit = 2 }, &error), "state",
                  "ready expired");
    assert_column(store_list(store, &(struct record_filter){ .all = true }, &error), "end_reason", "expired");
    close(keeper);
}

static void a_record_without_its_keeper_is_failed_and_frees_its_name(void **unused)
{
    struct record first = { .name = "web", .state = STATE_READY };
    struct record second = { .id = "000000000002", .name = "web", .actor = "adm" };
    int keeper = add_live(&first);
    (void)unused;
    assert_int_equal(state_of("web"), STATE_READY);
    assert_int_equal(store_add(store, &second, &error), -CORDON_ERROR_CONFLICT);
    close(keeper);
    keeper = add_live(&second);
    assert_int_equal(state_of(first.id), STATE_FAILED);
    assert_int_equal(state_of("web"), STATE_REQUESTED);
    close(keeper);
}

static void a_destroy_that_was_cut_short_is_finished(void **unused)
{
    struct record record = { .state = STATE_DESTROYING };
    (void)unused;
    close(add_live(&record));
    assert_int_equal(state_of(record.id), STATE_DESTROYED);
}

static void a_sweep_removes_only_abandoned_folders(void **unused)
{
    char kept[SANDBOX_ID_SIZE] = "";
    char lost[SANDBOX_ID_SIZE] = "";
    int keeper = sandbox_folder_claim(store_folder(store), kept, &error);
    (void)unused;
    close(sandbox_folder_claim(store_folder(store), lost, &error));
    store_sweep();
    AUTO_CLOSEDIR DIR *listing = listing_open(store_folder(store), "sandboxes");
    assert_string_equal(listing_next(listing)->d_name, kept);
    assert_null(listing_next(listing));
    close(keeper);
}

static void a_prefix_must_fit_one_id(void **unused)
{
    (void)unused;
    add_ended("abc000000001", (struct record){ 0 });
    add_ended("abd000000002", (struct record){ 0 });
    assert_int_equal(state_of("abc"), STATE_DESTROYED);
    assert_int_equal(state_of("ab"), -CORDON_ERROR_INVALID);
    assert_non_null(strstr(error.message, "ambiguous"));
    assert_int_equal(state_of("abe"), -CORDON_ERROR_NOT_FOUND);
    assert_int_equal(state_of(""), -CORDON_ERROR_NOT_FOUND);
    assert_int_equal(state_of("%"), -CORDON_ERROR_NOT_FOUND);
}

static void lists_are_filtered_and_paged(void **unused)
{
    (void)unused;
    add_ended("00000000000c", (struct record){ .name = "a", .owner = "x", .metadata = "{\"k\":\"1\",\"j\":2}" });
    add_ended("00000000000b", (struct record){ .name = "b", .owner = "y", .staged = true });
    add_ended("00000000000a", (struct record){ .name = "c", .owner = "x" });
    assert_column(store_list(store, &(struct record_filter){ 0 }, &error), "name", "b");
    assert_column(store_list(store, &(struct record_filter){ .all = true, .owner = "x" }, &error), "name", "a c");
    assert_column(store_list(store, &(struct record_filter){ .all = true, .metadata = "{\"k\":\"1\"}" }, &error),
                  "name", "a");
    assert_column(
        store_list(store, &(struct record_filter){ .all = true, .after = "00000000000c", .limit = 1 }, &error), "name",
        "b");
    assert_column(store_events(store, &(struct event_filter){ .owner = "y" }, &error), "name", "b");
}

static void end_one(void)
{
    struct record record = { 0 };
    int keeper = add_live(&record);
    assert_int_equal(store_advance(store, record.id, STATE_DESTROYED, NULL, NULL, &error), 0);
    close(keeper);
}

static void old_records_are_pruned_unless_staged(void **unused)
{
    int64_t old_ms = clock_wall_ms() - (STORE_KEEP_DAYS + 1) * DAY_MS;
    (void)unused;
    add_ended("000000000001", (struct record){ .name = "old", .ended_at_ms = old_ms });
    add_ended("000000000002", (struct record){ .name = "staged", .ended_at_ms = old_ms, .staged = true });
    add_ended("000000000003", (struct record){ .name = "recent", .ended_at_ms = old_ms + 2 * DAY_MS });
    end_one();
    assert_int_equal(state_of("old"), -CORDON_ERROR_NOT_FOUND);
    assert_int_equal(state_of("staged"), STATE_DESTROYED);
    assert_int_equal(state_of("recent"), STATE_DESTROYED);

    assert_int_equal(transaction_begin(store, &error), 0);
    for (int i = 1; i < STORE_KEEP_RECORDS - 1; i++) {
        char id[SANDBOX_ID_SIZE];
        text_print(id, sizeof(id), "f%011x", i);
        add_ended(id, (struct record){ 0 });
    }
    assert_int_equal(transaction_end(store, 0, &error), 0);
    end_one();
    assert_int_equal(state_of("recent"), -CORDON_ERROR_NOT_FOUND);
    assert_int_equal(state_of("f00000000001"), STATE_DESTROYED);
    assert_int_equal(state_of("staged"), STATE_DESTROYED);
}

static void a_newer_schema_is_refused(void **unused)
{
    (void)unused;
    assert_int_equal(sqlite3_exec(store->database, "PRAGMA user_version = 999", NULL, NULL, NULL), SQLITE_OK);
    assert_null(store_open(&error));
    assert_non_null(strstr(error.message, "schema version 999"));
}

static void a_watch_hears_of_commits_and_not_of_reads(void **unused)
{
    AUTO_CLOSE int watch = transaction_watch(store, &error);
    struct pollfd readable = { .fd = watch, .events = POLLIN };
    (void)unused;
    store_close(store_open(&error));
    assert_column(store_list(store, &(struct record_filter){ 0 }, &error), "id", "");
    assert_int_equal(poll(&readable, 1, 0), 0);
    add_ended("000000000001", (struct record){ 0 });
    assert_int_equal(poll(&readable, 1, 0), 1);
}

static void a_long_state_path_serves_records_and_sockets(void **unused)
{
    char path[PATH_MAX];
    struct record record = { .state = STATE_READY };
    (void)unused;
    text_print(path, sizeof(path), "%s/%0200d/%0200d/%0200d/%0200d", scratch, 1, 2, 3, 4);
    assert_int_equal(setenv("CORDON_STATE_DIR", path, 1), 0);
    store_close(store);
    store = store_open(&error);
    assert_non_null(store);
    AUTO_CLOSE int keeper = add_live(&record);
    assert_int_equal(state_of(record.id), STATE_READY);
    assert_int_equal(sandbox_folder_connect(path, record.id, &error), -CORDON_ERROR_GONE);
    AUTO_CLOSE int listener = sandbox_folder_listen(keeper, &error);
    AUTO_CLOSE int connection = sandbox_folder_connect(path, record.id, &error);
    assert_true(listener >= 0 && connection >= 0);
}

static void names_that_are_unsafe_as_paths_are_refused(void **unused)
{
    static const char *const bad[] = { "", ".", "..", "../x", "a/b", "-rf", "a b", "a:b", "a\n", "0123456789ab" };
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(sandbox_name_check(bad[i], &error), -CORDON_ERROR_INVALID);
    assert_int_equal(sandbox_name_check("Web_1.a-b", &error), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_folder_is_closed_to_others),
        TEST(states_only_advance_and_each_is_an_event),
        TEST(a_record_without_its_keeper_is_failed_and_frees_its_name),
        TEST(a_destroy_that_was_cut_short_is_finished),
        TEST(a_sweep_removes_only_abandoned_folders),
        TEST(a_prefix_must_fit_one_id),
        TEST(lists_are_filtered_and_paged),
        TEST(old_records_are_pruned_unless_staged),
        TEST(a_newer_schema_is_refused),
        TEST(a_watch_hears_of_commits_and_not_of_reads),
        TEST(a_long_state_path_serves_records_and_sockets),
        TEST(names_that_are_unsafe_as_paths_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
