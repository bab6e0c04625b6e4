/* The codes for causes of failure, which a guest or keeper of release 0.1.0 must read as they were meant. */
#include "protocol/error_code.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void every_code_is_the_number_that_linux_has(void **unused)
{
    (void)unused;
    for (int cause = 0; cause <= UINT16_MAX; cause++) {
        assert_int_equal(error_code_from_errno(cause), cause);
        assert_int_equal(error_code_to_errno((uint32_t)cause), cause);
    }
}

static void a_number_out_of_range_is_still_a_failure(void **unused)
{
    (void)unused;
    assert_int_equal(error_code_to_errno(error_code_from_errno(-1)), EIO);
    assert_int_equal(error_code_to_errno(error_code_from_errno(UINT16_MAX + 1)), EIO);
    assert_int_equal(error_code_to_errno(UINT32_MAX), EIO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_is_the_number_that_linux_has),
        cmocka_unit_test(a_number_out_of_range_is_still_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
