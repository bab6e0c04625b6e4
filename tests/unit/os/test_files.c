/* Finding paths, reading a child's output, and removing what a killed process left. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/cleaner_process.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/sweep.h"
#include "os/wait.h"
#include "os/wakeup.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#undef fail
#include <cmocka.h>

enum { LONG_MS = 30 * 1000, SHORT_MS = 200 };

static char scratch[64];
static int top;

static int set_up(void **unused)
{
    (void)unused;
    strcpy(scratch, "/tmp/cordon-files-XXXXXX");
    top = mkdtemp(scratch) ? open_folder(AT_FDCWD, scratch) : -1;
    return top < 0 ? -1 : mkdirat(top, "outside", 0700);
}

static int tear_down(void **unused)
{
    (void)unused;
    close_fd(&top);
    return remove_tree(AT_FDCWD, scratch);
}

static int locate_errno(const char *path, unsigned flags, const char *name)
{
    AUTO_LOCATION at = NO_LOCATION;
    if (locate(top, path, flags, &at) < 0)
        return errno;
    assert_string_equal(at.name, name);
    return 0;
}

static void paths_are_found_as_the_kernel_would_or_strictly_beneath(void **unused)
{
    (void)unused;
    assert_int_equal(symlinkat("outside", top, "link") | symlinkat("loop", top, "loop"), 0);
    assert_int_equal(file_replace(top, "file", "", 0, 0600), 0);
    assert_int_equal(locate_errno("link", 0, "link"), 0);
    assert_int_equal(locate_errno("link", LOCATE_FOLLOW_LAST, "outside"), 0);
    assert_int_equal(locate_errno("link//", 0, "outside"), 0);
    assert_int_equal(locate_errno("link/../link/new", 0, "new"), 0);
    assert_int_equal(locate_errno("link/..", 0, "."), 0);
    assert_int_equal(locate_errno("/", 0, "."), 0);
    assert_int_equal(locate_errno("loop/x", 0, ""), ELOOP);
    assert_int_equal(locate_errno("file/", 0, ""), ENOTDIR);
    assert_int_equal(locate_errno("a/b", 0, ""), ENOENT);
    assert_int_equal(locate_errno("a/b", LOCATE_MAKE_PARENTS, "b"), 0);
    assert_int_equal(locate_errno("link/x", LOCATE_BENEATH, ""), ENOTDIR);
    assert_int_equal(locate_errno("a/..", LOCATE_BENEATH, ""), EXDEV);
    assert_int_equal(locate_errno("/tmp", LOCATE_BENEATH, ""), EXDEV);
}

/* Reads "0123456789" from a pipe, and returns 0 or the errno. */
static int read_digits(struct read_bounds bounds, bool writer_ends, const char *expected)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    assert_int_equal(write_all(writer, "0123456789", 10), 0);
    if (writer_ends)
        close_fd(&writer);
    int cause = read_until_end(reader, &bounds, &text) < 0 ? errno : 0;
    if (expected)
        assert_string_equal(text.data, expected);
    return cause;
}

static void output_is_refused_or_cut_to_its_tail_beyond_the_cap(void **unused)
{
    (void)unused;
    assert_int_equal(read_digits((struct read_bounds){ LONG_MS, .max_bytes = 10 }, true, "0123456789"), 0);
    assert_int_equal(read_digits((struct read_bounds){ LONG_MS, .max_bytes = 9 }, true, NULL), EFBIG);
    assert_int_equal(read_digits((struct read_bounds){ LONG_MS, .max_bytes = 3, .keeps_tail = true }, true, "789"), 0);
}

static void output_that_does_not_end_times_out_or_is_cancelled(void **unused)
{
    (void)unused;
    AUTO_CLOSE int cancel = wakeup_open();
    uint64_t start_ms = clock_now_ms();
    assert_int_equal(read_digits((struct read_bounds){ SHORT_MS, 10, .cancel = cancel }, false, "0123456789"),
                     ETIMEDOUT);
    assert_true(clock_now_ms() - start_ms >= SHORT_MS);
    wakeup_send(cancel);
    assert_int_equal(read_digits((struct read_bounds){ LONG_MS, 10, .cancel = cancel }, false, NULL), ECANCELED);
}

static bool exists(const char *path)
{
    return faccessat(top, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void make(const char *name)
{
    char path[PATH_MAX];
    assert_true(path_join(path, scratch, name));
    assert_int_equal(make_folders(path, 0700), 0);
}

static int make_locked(const char *name)
{
    make(name);
    int folder = open_folder(top, name);
    assert_int_equal(flock(folder, LOCK_EX | LOCK_NB), 0);
    return folder;
}

static bool starts_with_x(void *context, const char *name)
{
    (void)context;
    return name[0] == 'x';
}

static void a_sweep_removes_only_matching_folders_that_nobody_holds(void **unused)
{
    (void)unused;
    AUTO_CLOSE int held = make_locked("x-held");
    make("x-free/inner");
    make("outside/inner");
    assert_int_equal(symlinkat("outside", top, "x-link"), 0);
    sweep_folders(top, ".", &(struct sweep){ .matches = starts_with_x, .own_only = true });
    assert_false(exists("x-free"));
    assert_true(exists("x-held") && exists("x-link") && exists("outside/inner"));
}

static void a_sweep_spares_a_folder_that_may_be_new(void **unused)
{
    (void)unused;
    make("x-empty");
    make("x-marked/mark");
    make("x-unmarked/other");
    sweep_folders(top, ".", &(struct sweep){ .matches = starts_with_x, .marker = "mark" });
    assert_false(exists("x-marked"));
    assert_true(exists("x-unmarked"));
    sweep_folders(top, ".", &(struct sweep){ .matches = starts_with_x, .spares_empty = true });
    assert_false(exists("x-unmarked"));
    assert_true(exists("x-empty"));
}

static bool has_kept_mark(int folder)
{
    return faccessat(folder, "kept", F_OK, 0) == 0;
}

/* Makes "tree" in a process that forks a cleaner for it and ends. Returns the tree's folder, unlocked. */
static int make_tree_and_end(void)
{
    char path[PATH_MAX];
    char lock[PATH_MAX];
    int status = -1;
    assert_true(path_join(path, scratch, "tree") && path_join(lock, scratch, "user"));
    pid_t maker = fork();
    if (maker == 0)
        _exit(cleaner_process_fork(&(struct shared_tree){ path, make_locked("tree"), lock, has_kept_mark }, NULL) < 0);
    assert_int_equal(waitpid(maker, &status, 0), maker);
    assert_int_equal(status, 0);
    return open_folder(top, "tree");
}

/* The cleaner holds the tree's lock until it ends. */
static void await_cleaner(int tree)
{
    for (uint64_t deadline_ms = clock_now_ms() + LONG_MS; tree >= 0 && flock(tree, LOCK_SH | LOCK_NB) < 0;
         wait_us(1000))
        assert_true(clock_now_ms() < deadline_ms);
}

static void a_shared_tree_outlives_its_maker_until_its_user_ends(void **unused)
{
    (void)unused;
    AUTO_CLOSE int user = make_locked("user");
    AUTO_CLOSE int tree = make_tree_and_end();
    wait_us((uint64_t)SHORT_MS * 1000);
    assert_true(exists("tree"));
    close_fd(&user);
    await_cleaner(tree);
    assert_false(exists("tree"));
}

static void a_shared_tree_without_a_user_goes_unless_it_is_kept(void **unused)
{
    (void)unused;
    AUTO_CLOSE int first = make_tree_and_end();
    await_cleaner(first);
    assert_false(exists("tree"));
    make("tree/kept");
    AUTO_CLOSE int second = make_tree_and_end();
    await_cleaner(second);
    assert_true(exists("tree"));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(paths_are_found_as_the_kernel_would_or_strictly_beneath),
        TEST(output_is_refused_or_cut_to_its_tail_beyond_the_cap),
        TEST(output_that_does_not_end_times_out_or_is_cancelled),
        TEST(a_sweep_removes_only_matching_folders_that_nobody_holds),
        TEST(a_sweep_spares_a_folder_that_may_be_new),
        TEST(a_shared_tree_outlives_its_maker_until_its_user_ends),
        TEST(a_shared_tree_without_a_user_goes_unless_it_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
