#include "providers/common/json_lookup.h"
#include "providers/kubernetes/manifest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static json_t *peer_pod(void)
{
    const struct cluster_settings stated = { .guest_image = "example.test/guest:1", .runtime_class = "walled" };
    const struct cluster_settings settings = cluster_settings_complete(&stated);
    json_t *pod = manifest_peer(&(struct pod_spec){ &settings, "cordon-test", 1000, 1000, 1000 });
    assert_non_null(pod);
    return pod;
}

static int check_with(const char *changes, cordon_error *error)
{
    AUTO_JSON json_t *sent = peer_pod();
    AUTO_JSON json_t *admitted = json_deep_copy(sent);
    assert_int_equal(json_object_update_new(json_at(admitted, "spec"), json_loads(changes, 0, NULL)), 0);
    return manifest_check_admitted(sent, admitted, error);
}

static void admission_may_fill_in_what_is_no_wall(void **state)
{
    (void)state;
    assert_int_equal(check_with("{\"dnsPolicy\": \"ClusterFirst\", \"tolerations\": [{}], \"hostPID\": false}", NULL),
                     0);
}

static void admission_may_not_add_to_a_pod_or_open_it(void **state)
{
    static const char *const changes[][2] = {
        { "{\"containers\": [{}, {}]}", "containers" },
        { "{\"initContainers\": [{}]}", "initContainers" },
        { "{\"volumes\": [{}]}", "volumes" },
        { "{\"automountServiceAccountToken\": true}", "automountServiceAccountToken" },
        { "{\"hostNetwork\": true}", "hostNetwork" },
        { "{\"shareProcessNamespace\": true}", "shareProcessNamespace" },
        { "{\"runtimeClassName\": \"plain\"}", "runtimeClassName" },
    };
    (void)state;
    for (size_t i = 0; i < sizeof(changes) / sizeof(changes[0]); i++) {
        cordon_error error;
        assert_int_equal(check_with(changes[i][0], &error), -CORDON_ERROR_REFUSED);
        assert_non_null(strstr(error.message, changes[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(admission_may_fill_in_what_is_no_wall),
        cmocka_unit_test(admission_may_not_add_to_a_pod_or_open_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
