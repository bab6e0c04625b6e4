#include "base/text.h"
#include "os/linux/cgroup/hierarchy.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

static void each_controller_is_found_by_its_whole_name(void **state)
{
    (void)state;
    const struct membership hybrid = { "5:cpuset:/set\n4:cpu,cpuacct:/a:b c\n3:name=systemd:/unit\n2:pids:/../out\n"
                                       "0::/user.slice" };
    char path[PATH_MAX];
    assert_int_equal(membership_find(&hybrid, "cpu", path), 4);
    assert_string_equal(path, "/a:b c");
    assert_int_equal(membership_find(&hybrid, "cpuacct", path), 4);
    assert_int_equal(membership_find(&hybrid, HIERARCHY_UNIFIED, path), 0);
    assert_string_equal(path, "/user.slice");
    assert_int_equal(membership_find(&hybrid, "memory", path), -1);
    assert_int_equal(membership_find(&hybrid, "pids", path), -1);
}

static void malformed_membership_finds_nothing(void **state)
{
    (void)state;
    static const char *const texts[] = { "", "\n\n", "0", "0:", "0::", "1:memory", "1:memory\n:/", "0::relative" };
    for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
        struct membership membership = { 0 };
        char path[PATH_MAX];
        assert_true(text_print(membership.text, sizeof(membership.text), "%s", texts[i]));
        assert_int_equal(membership_find(&membership, "memory", path), -1);
        assert_int_equal(membership_find(&membership, HIERARCHY_UNIFIED, path), -1);
    }
}

static const char mountinfo[] = "20 1 8:1 / / rw shared:1 - ext4 /dev/sda rw,memory\n"
                                "cut short\n"
                                "30 20 0:1 /box/7 /sys/fs/cgroup/memory ro master:2 - cgroup cgroup rw,memory\n"
                                "31 20 0:2 / /mnt/my\\040groups rw - cgroup none rw,cpu,cpuacct\n"
                                "32 20 0:3 /.. /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids\n"
                                "33 20 0:4 / /first rw - cgroup2 cgroup2 rw\n"
                                "34 20 0:4 / /second rw - cgroup2 cgroup2 rw,nsdelegate";

static void a_mount_of_part_of_a_hierarchy_shows_only_that_part(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_true(hierarchy_find_mount(mountinfo, "memory", "/box/7", path));
    assert_string_equal(path, "/sys/fs/cgroup/memory");
    assert_true(hierarchy_find_mount(mountinfo, "memory", "/box/7/job", path));
    assert_string_equal(path, "/sys/fs/cgroup/memory/job");
    assert_false(hierarchy_find_mount(mountinfo, "memory", "/box/77", path));
}

static void mounts_are_found_in_unusual_places(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_true(hierarchy_find_mount(mountinfo, "cpuacct", "/a", path));
    assert_string_equal(path, "/mnt/my groups/a");
    assert_true(hierarchy_find_mount(mountinfo, HIERARCHY_UNIFIED, "/", path));
    assert_string_equal(path, "/second");
}

static void a_mount_from_outside_the_cgroup_namespace_is_not_used(void **state)
{
    (void)state;
    char path[PATH_MAX];
    assert_false(hierarchy_find_mount(mountinfo, "pids", "/", path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_controller_is_found_by_its_whole_name),
        cmocka_unit_test(malformed_membership_finds_nothing),
        cmocka_unit_test(a_mount_of_part_of_a_hierarchy_shows_only_that_part),
        cmocka_unit_test(mounts_are_found_in_unusual_places),
        cmocka_unit_test(a_mount_from_outside_the_cgroup_namespace_is_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
