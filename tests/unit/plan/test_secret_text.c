#include "base/scope.h"
#include "plan/secret_text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void secrets_are_told_by_their_place_or_their_look(void **state)
{
    static const char *const texts[] = {
        "https://dummy@example.com/",
        "ssh://me:dummy@example.com",
        "https://example.com/?access_token=dummy",
        "-DAPI_KEY=\\\"dummy\\\"",
        "tool --password dummy",
        "curl -H 'Authorization: dummy'",
        "curl -u me:dummy https://example.com",
        "tool dummy0dummy1dummy2dummy3",
        "https://example.com/hooks/dummy0dummy1dummy2dummy3",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!secret_text_is_suspect(texts[i]))
            fail_msg("%s", texts[i]);
}

static void everyday_settings_are_no_secrets(void **state)
{
    static const char *const texts[] = {
        "",
        "ssh://git@example.com/a@b",
        "git@example.com:a/b",
        "log --author=me -S password --format='%h %an'",
        "!GH_TOKEN=\"$(pass show gh)\" gh pr list",
        "-I/nix/store/0dummy1dummy2dummy3dummy4dummy56-zlib/include",
        "-march=x86-64-v3 -Wl,-z,relro -D_FORTIFY_SOURCE=2",
        "diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (secret_text_is_suspect(texts[i]))
            fail_msg("%s", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_told_by_their_place_or_their_look),
        cmocka_unit_test(everyday_settings_are_no_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
