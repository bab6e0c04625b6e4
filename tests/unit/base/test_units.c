#include "base/scope.h"
#include "base/units.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

typedef int parser(const char *, uint64_t *, cordon_error *);

static void quantities_are_read_as_people_write_them(void **state)
{
    (void)state;
    static const struct {
        parser *parse;
        const char *text;
        uint64_t value;
    } cases[] = {
        { parse_size_bytes, "512M", 512 << 20 },
        { parse_size_bytes, "512MB", 512 << 20 },
        { parse_size_bytes, " 512 MiB\r", 512 << 20 },
        { parse_size_bytes, "512\u00a0mb", 512 << 20 },
        { parse_size_bytes, "1.5g", 3 << 29 },
        { parse_size_bytes, "1.1K", 1126 },
        { parse_size_bytes, "9223372036854775807", INT64_MAX },
        { parse_duration_ms, "30", 30000 },
        { parse_duration_ms, "1h30m", 5400000 },
        { parse_duration_ms, "1 hour 30 Minutes", 5400000 },
        { parse_duration_ms, ".25s", 250 },
        { parse_duration_ms, "250ms", 250 },
        { parse_energy_uj, "50J", 50000000 },
        { parse_energy_uj, "5mJ", 5000 },
        { parse_energy_uj, "0.5 Wh", 1800000000 },
        { parse_thousandths, "1.5", 1500 },
        { parse_count, "010", 10 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 0;
        assert_int_equal(cases[i].parse(cases[i].text, &value, NULL), 0);
        assert_int_equal(value, cases[i].value);
    }
}

static void what_is_unclear_or_out_of_range_is_refused(void **state)
{
    (void)state;
    static const struct {
        parser *parse;
        const char *text, *cause;
    } cases[] = {
        { parse_size_bytes, "", "not a size" },
        { parse_size_bytes, "-1", "not a size" },
        { parse_size_bytes, "1,5G", "not a size" },
        { parse_size_bytes, "1G512M", "not a size" },
        { parse_size_bytes, "1e9", "not a size" },
        { parse_size_bytes, "9223372036854775808", "too large" },
        { parse_size_bytes, "18446744073709551617", "too large" },
        { parse_size_bytes, "16777216T", "too large" },
        { parse_duration_ms, "1h30", "not a duration" },
        { parse_duration_ms, "30m1h", "not a duration" },
        { parse_duration_ms, "0.1ms", "too small" },
        { parse_energy_uj, "5MJ", "not an amount of energy" },
        { parse_count, "1.5", "not a whole number" },
        { parse_count, "1 000", "not a whole number" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 7;
        cordon_error error;
        assert_int_equal(cases[i].parse(cases[i].text, &value, &error), -CORDON_ERROR_INVALID);
        assert_non_null(strstr(error.message, cases[i].cause));
        assert_int_equal(value, 7);
    }
}

static void what_is_printed_reads_back_exactly(void **state)
{
    (void)state;
    static const struct {
        parser *parse;
        const char *(*format)(uint64_t, char[QUANTITY_TEXT_SIZE]);
    } pairs[] = {
        { parse_size_bytes, format_size },
        { parse_duration_ms, format_duration },
        { parse_energy_uj, format_energy },
        { parse_thousandths, format_thousandths },
    };
    static const uint64_t values[] = { 0, 1, 10, 999, 1000, 1024, 1500, 60000, 3600000000, 1ULL << 40, INT64_MAX };
    for (size_t i = 0; i < COUNT_OF(pairs) * COUNT_OF(values); i++) {
        char text[QUANTITY_TEXT_SIZE];
        uint64_t value = values[i / COUNT_OF(pairs)];
        uint64_t read = 7;
        assert_int_equal(pairs[i % COUNT_OF(pairs)].parse(pairs[i % COUNT_OF(pairs)].format(value, text), &read, NULL),
                         0);
        assert_int_equal(read, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_read_as_people_write_them),
        cmocka_unit_test(what_is_unclear_or_out_of_range_is_refused),
        cmocka_unit_test(what_is_printed_reads_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
