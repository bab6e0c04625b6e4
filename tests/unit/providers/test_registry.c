/* The policy learns each provider's name and tier from the build's list, since it lies below the providers. */
#include "build_lists.h"
#include "providers/registry/registry.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void each_provider_is_what_the_list_says(void **state)
{
    size_t index = 0;
    (void)state;
#define CHECK(symbol, listed_name, listed_tier)                                                                        \
    assert_string_equal(providers[index]->name, listed_name);                                                          \
    assert_int_equal(providers[index++]->tier, listed_tier);
    PROVIDERS(CHECK)
    assert_null(providers[index]);
    assert_true(index <= MAX_PROVIDERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(each_provider_is_what_the_list_says) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
