/* Device classes and energy meters, on a made-up /dev, /sys and /proc. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "sandbox/metering/energy.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#undef fail
#include <cmocka.h>

#define RANGE_UJ 262143328850ULL

static char root[PATH_MAX];
static struct devices devices;
static struct energy *energy;
static cordon_error error;

static int make_root(void **state)
{
    char name[] = "/tmp/cordon-energy-XXXXXX";
    (void)state;
    return mkdtemp(name) && realpath(name, root) ? 0 : -1;
}

static int remove_root(void **state)
{
    (void)state;
    energy_close(take_pointer(&energy));
    devices_free(&devices);
    return remove_tree(AT_FDCWD, root);
}

/* In place, since the meter keeps its files open. */
static PRINTF_LIKE(3, 4) void put(const char *folder, const char *name, const char *format, ...)
{
    AUTO_FREE char *parent = text_format("%s%s", root, folder);
    AUTO_FREE char *path = text_format("%s/%s", parent, name);
    assert_int_equal(make_folders(parent, 0755), 0);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    va_list arguments;
    va_start(arguments, format);
    int written = vdprintf(fd, format, arguments);
    va_end(arguments);
    assert_true(written >= 0);
}

static void set_zone(const char *zone, const char *name, unsigned long long energy_uj)
{
    AUTO_FREE char *folder = text_format("/sys/class/powercap/%s", zone);
    put(folder, "name", "%s\n", name);
    put(folder, "max_energy_range_uj", "%llu\n", RANGE_UJ);
    put(folder, "energy_uj", "%llu\n", energy_uj);
}

static void set_host(unsigned long long energy_uj, long busy_seconds)
{
    long ticks = busy_seconds * sysconf(_SC_CLK_TCK);
    set_zone("intel-rapl:0", "package-0", energy_uj);
    put("/proc", "stat", "cpu  %ld 0 %ld %ld 77 0 0 0 0 0\n", ticks / 2, ticks - ticks / 2, 9 * ticks);
}

static void open_meter(uint64_t budget_uj)
{
    energy = energy_open(&(struct energy_request){ root, &devices, 8000, budget_uj }, &error);
}

static void expect_cpu(json_int_t microjoules, const char *provenance)
{
    AUTO_JSON json_t *report = energy_json(energy);
    const json_t *cpu = json_object_get(report, "cpu");
    assert_string_equal(json_member_text(cpu, "provenance"), provenance);
    assert_int_equal(json_integer_value(json_object_get(cpu, "microjoules")), microjoules);
}

static void without_counters_it_is_an_estimate(void **state)
{
    (void)state;
    open_meter(0);
    energy_sample(energy, 1500001, NULL);
    expect_cpu(12000008, "estimated");
    assert_int_equal(energy_interval_ms(energy), 0);
}

static void there_is_no_figure_until_cpu_time_is_known(void **state)
{
    (void)state;
    set_host(0, 0);
    open_meter(0);
    set_host(5000000, 1);
    energy_sample(energy, -1, NULL);
    expect_cpu(0, "unmetered");
    set_host(8000000, 4);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(2000000, "measured_share");
}

static void a_budget_ends_with_its_meter(void **state)
{
    (void)state;
    open_meter(1000000);
    energy_sample(energy, 10, NULL);
    assert_false(energy_spent(energy));
    energy_sample(energy, -1, NULL);
    assert_true(energy_spent(energy));
}

static void the_counters_are_shared_out_by_cpu_time(void **state)
{
    (void)state;
    set_host(1000000, 100);
    open_meter(0);
    set_host(41000000, 104);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(10000000, "measured_share");
    set_host(51000000, 105);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(10000000, "measured_share");
    set_host(52000000, 105); /* the host's ticks lag behind */
    energy_sample(energy, 1005000, NULL);
    expect_cpu(11000000, "measured_share");
}

static void a_counter_may_wrap_around(void **state)
{
    (void)state;
    set_host(RANGE_UJ - 300, 0);
    open_meter(0);
    set_host(700, 1);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(1000, "measured_share");
}

static void set_all_zones(unsigned long long energy_uj, long busy_seconds)
{
    set_host(energy_uj, busy_seconds);
    set_zone("intel-rapl:0:0", "core", energy_uj);
    set_zone("intel-rapl:1", "package-1", energy_uj);
    set_zone("intel-rapl:2", "psys", energy_uj);
    set_zone("intel-rapl-mmio:0", "package-0", energy_uj);
}

static void each_package_counts_once(void **state)
{
    (void)state;
    set_all_zones(0, 0);
    open_meter(0);
    set_all_zones(500, 1);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(1000, "measured_share");
}

static void a_counter_that_never_moves_is_no_measurement(void **state)
{
    (void)state;
    set_host(42, 0);
    open_meter(8000000);
    set_host(42, 1);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(8000000, "estimated");
    assert_true(energy_spent(energy));
}

static void a_counter_that_fails_makes_the_whole_run_an_estimate(void **state)
{
    (void)state;
    set_host(0, 0);
    open_meter(0);
    set_host(100, 1);
    energy_sample(energy, 1000000, NULL);
    put("/sys/class/powercap/intel-rapl:0", "energy_uj", "%s", "");
    energy_sample(energy, 2000000, NULL);
    expect_cpu(16000000, "estimated");
}

static void a_counter_that_may_have_wrapped_twice_is_not_believed(void **state)
{
    (void)state;
    set_host(0, 0);
    put("/sys/class/powercap/intel-rapl:0", "max_energy_range_uj", "1000\n");
    open_meter(0);
    usleep(100);
    set_host(100, 1);
    energy_sample(energy, 1000000, NULL);
    expect_cpu(8000000, "estimated");
}

static void sampling_quickens_as_the_budget_runs_out(void **state)
{
    (void)state;
    open_meter(80000000000);
    assert_int_equal(energy_interval_ms(energy), ENERGY_MAX_INTERVAL_MS);
    energy_sample(energy, 9999999999, NULL);
    assert_int_equal(energy_interval_ms(energy), ENERGY_MIN_INTERVAL_MS);
    assert_false(energy_spent(energy));
    energy_sample(energy, 10000000000, NULL);
    assert_true(energy_spent(energy));
}

static int resolve_one(const char *within, const char *name)
{
    AUTO(strings_free) struct strings asked = { 0 };
    strings_add(&asked, name);
    return devices_resolve(within, &asked, &devices, &error);
}

static void a_class_that_the_host_lacks_is_refused(void **state)
{
    (void)state;
    put("/dev", "nvidia0", "a file is no device");
    assert_int_equal(resolve_one(root, "cpu"), 0);
    assert_int_equal(resolve_one(root, "GPU"), -CORDON_ERROR_REFUSED);
    assert_non_null(strstr(error.message, "this host has no gpu"));
    assert_int_equal(resolve_one(root, "npu"), -CORDON_ERROR_REFUSED);
    assert_int_equal(resolve_one(root, "tpu"), -CORDON_ERROR_REFUSED);
    assert_int_equal(resolve_one(root, "/dev/nvidia0"), -CORDON_ERROR_REFUSED);
    assert_int_equal(resolve_one(root, "other"), -CORDON_ERROR_INVALID);
    assert_int_equal(devices.count, 0);
}

static void a_device_without_a_meter_has_no_figure_and_allows_no_budget(void **state)
{
    (void)state;
    assert_int_equal(resolve_one("", "/dev/zero"), 0);
    assert_int_equal(resolve_one("", "/dev//zero"), 0);
    assert_int_equal(devices.count, 1);
    open_meter(1);
    assert_null(energy);
    assert_int_equal(error.code, CORDON_ERROR_REFUSED);
    open_meter(0);
    AUTO_JSON json_t *report = energy_json(energy);
    assert_true(json_is_null(json_object_get(json_object_get(report, "other"), "microjoules")));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(without_counters_it_is_an_estimate),
        TEST(there_is_no_figure_until_cpu_time_is_known),
        TEST(the_counters_are_shared_out_by_cpu_time),
        TEST(a_budget_ends_with_its_meter),
        TEST(a_counter_may_wrap_around),
        TEST(each_package_counts_once),
        TEST(a_counter_that_never_moves_is_no_measurement),
        TEST(a_counter_that_fails_makes_the_whole_run_an_estimate),
        TEST(a_counter_that_may_have_wrapped_twice_is_not_believed),
        TEST(sampling_quickens_as_the_budget_runs_out),
        TEST(a_class_that_the_host_lacks_is_refused),
        TEST(a_device_without_a_meter_has_no_figure_and_allows_no_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
