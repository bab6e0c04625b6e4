/* What a keeper does about owners and ACLs for a broker that it does not trust. */
#include "base/scope.h"
#include "os/acl.h"
#include "os/file.h"
#include "sandbox/guard/access.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

enum { STRANGER = 61001 };

static char top[] = "/tmp/cordon-access-XXXXXX";
static struct entry root_entry;
static struct guard_service service = { .roots = { &root_entry } };
static int top_fd, root_fd;

static int make_file(int dir, const char *name, mode_t mode)
{
    int fd = openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    assert_true(fd >= 0 && fchmod(fd, mode) == 0);
    return fd;
}

static int open_proven(const char *path, int proof, struct access_file *file)
{
    return guard_access_open(&service, &(struct root_file){ .root_fd = root_fd, .path = path }, proof, file);
}

static struct stat status_of(int fd)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    return status;
}

static void only_a_file_in_the_root_is_opened_and_only_with_its_descriptor(void **state)
{
    (void)state;
    AUTO_CLOSE int inside = make_file(root_fd, "inside", 0600);
    AUTO_CLOSE int outside = make_file(top_fd, "outside", 0600);
    char absolute[PATH_MAX];
    stpcpy(stpcpy(absolute, top), "/outside");
    assert_true(symlinkat("../outside", root_fd, "link") == 0 && symlinkat("..", root_fd, "up") == 0);
    const struct {
        const char *path;
        int proof, status;
    } cases[] = {
        { "inside", inside, 0 },       { "inside", outside, -1 },     { "inside", -1, -1 },
        { "../outside", outside, -1 }, { "up/outside", outside, -1 }, { "link", outside, -1 },
        { absolute, outside, -1 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ACCESS_FILE(file);
        assert_int_equal(open_proven(cases[i].path, cases[i].proof, &file), cases[i].status);
    }
}

static void root_gives_a_file_away_only_with_no_more_rights_than_the_old_one(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        mode_t mode;
        bool is_id_mapped;
        uid_t owner;
        mode_t result;
    } cases[] = {
        { "same", 0640, false, STRANGER, 0640 },
        { "setuid", 04640, false, STRANGER, 0640 },
        { "more", 0740, false, 0, 0740 },
        { "mapped", 0640, true, 0, 0600 },
    };
    AUTO_CLOSE int old_fd = make_file(root_fd, "old", 0640);
    if (fchown(old_fd, STRANGER, STRANGER) < 0)
        skip(); /* only root can */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ACCESS_FILE(old);
        AUTO_ACCESS_FILE(file);
        AUTO_CLOSE int fd = make_file(root_fd, cases[i].name, cases[i].mode);
        service.has_spare_id = cases[i].is_id_mapped;
        assert_true(open_proven("old", old_fd, &old) == 0 && open_proven(cases[i].name, fd, &file) == 0);
        assert_int_equal(guard_access_pass_on(&old, &file, cases[i].mode, false), 0);
        assert_int_equal(status_of(fd).st_uid, cases[i].owner);
        assert_int_equal(status_of(fd).st_mode & ALLPERMS, cases[i].result);
        /* Nor does it change what is not the sandbox's. */
        assert_int_equal(guard_access_pass_on(&file, &old, 0666, false), -1);
        assert_int_equal(guard_access_copy_group(&old, &fd, 1), -1);
        assert_int_equal(guard_access_write_acl(&old, ACL_OF_FILE, &(struct buffer){ 0 }), -1);
    }
}

static int make_root(void **state)
{
    (void)state;
    if (!mkdtemp(top) || (top_fd = open(top, O_RDONLY | O_CLOEXEC)) < 0 || mkdirat(top_fd, "root", 0700) < 0)
        return -1;
    return (root_fd = openat(top_fd, "root", O_RDONLY | O_CLOEXEC)) < 0 ? -1 : 0;
}

static int remove_root(void **state)
{
    (void)state;
    close(root_fd);
    close(top_fd);
    return remove_tree(AT_FDCWD, top);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_file_in_the_root_is_opened_and_only_with_its_descriptor),
        cmocka_unit_test(root_gives_a_file_away_only_with_no_more_rights_than_the_old_one),
    };
    return cmocka_run_group_tests(tests, make_root, remove_root);
}
