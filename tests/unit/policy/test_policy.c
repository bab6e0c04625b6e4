#include "base/scope.h"
#include "policy/policy_document.h"
#include "policy/profile_use.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static cordon_error error;

static void set(cordon_policy *policy, const char *key, const char *value)
{
    assert_int_equal(cordon_policy_set(policy, key, value, &error), 0);
}

static void apply_text(cordon_policy *policy, enum layer layer, const char *text)
{
    AUTO(document_free) struct document document = { 0 };
    assert_int_equal(document_parse(&document, "test", text, strlen(text), &error), 0);
    int status = layer == LAYER_FILE
                     ? policy_apply_file(policy, &document, &error)
                     : policy_document_apply(policy, &document, layer, (const char *[]){ NULL }, &error);
    assert_int_equal(status, 0);
}

static void assert_list(const struct strings *list, const char *expected)
{
    AUTO(buffer_free) struct buffer joined = { 0 };
    for (size_t i = 0; i < list->count; i++)
        buffer_add_format(&joined, "%s%s", i ? " " : "", list->items[i]);
    assert_string_equal(joined.data ? joined.data : "", expected);
}

static void layers_win_in_their_order_whichever_comes_first(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "{memory: 1M, pids: 1, cpus: 1, read: /p, env: {A: p, B: p, C: p}}",
        "{memory: 2M, pids: 2, read: /f, env: {A: f, B: f}}",
        "{memory: 3M, read: /c, env: A}",
    };
    static const char *const orders[] = { "012", "021", "102", "120", "201", "210" };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
        for (const char *at = orders[i]; *at; at++)
            apply_text(policy, (enum layer)(*at - '0'), texts[*at - '0']);
        assert_int_equal(policy->limits.memory_bytes, 3 << 20);
        assert_int_equal(policy->limits.pids, 2);
        assert_int_equal(policy->limits.milli_cpus, 1000);
        assert_list(&policy->read, "/p /f /c");
        assert_list(&policy->env, "C=p B=f A");
    }
}

static void a_second_profile_leaves_nothing_of_the_first(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
    apply_text(policy, LAYER_FILE, "{profile: agent-dev, env: X=1}");
    set(policy, "profile", "untrusted");
    assert_list(&policy->env, "X=1");
    assert_true(policy->empty_workspace);
    set(policy, "profile", "build");
    apply_text(policy, LAYER_FILE, "profile: agent-dev");
    assert_string_equal(policy->profile_name, "build@1");
    assert_false(policy->empty_workspace || policy_states(policy, "cpus") || policy->limits.milli_cpus);
}

static void a_named_workspace_replaces_a_profiles_empty_one(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
    set(policy, "workspace", "/work");
    set(policy, "profile", "untrusted");
    assert_false(policy->empty_workspace);
    assert_string_equal(policy->workspace, "/work");
}

static void a_stage_method_implies_staging(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
    set(policy, "stage_method", "Copy");
    assert_true(policy->stage);
    set(policy, "stage", "false");
    assert_false(policy->stage);
}

static void an_empty_allow_list_is_stated_and_closed(void **state)
{
    (void)state;
    static const char *const texts[] = { "allow_command: []", "allow_command:", "allow_command: ''" };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
        apply_text(policy, LAYER_FILE, texts[i]);
        assert_true(policy_states(policy, "allow_command"));
        assert_int_equal(policy->allow_command.count, 0);
    }
}

static void the_wire_carries_everything_and_refuses_what_is_cut_short(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
    AUTO(buffer_free) struct buffer bytes = { 0 };
    apply_text(policy, LAYER_FILE,
               "{profile: untrusted, mode: strict, cpus: 1.5, mount: 'a:/b/', env: KEY=secret, device: []}");
    policy_put(&bytes, policy);
    for (size_t size = 0; size < bytes.size; size++) {
        struct cursor part = cursor_over(bytes.data, size);
        assert_null(policy_get(&part, &error));
    }
    struct cursor whole = cursor_over(bytes.data, bytes.size);
    AUTO_POLICY cordon_policy *copy = policy_get(&whole, &error);
    AUTO_FREE char *before = cordon_policy_json(policy, &error);
    AUTO_FREE char *after = cordon_policy_json(copy, &error);
    assert_string_equal(before, after);
    assert_null(strstr(after, "secret"));
    assert_list(&copy->env, "KEY=secret");
    assert_list(&copy->mount, "a:/b:ro");
    assert_int_equal(copy->profile->ttl.max_ms, 3600000);
}

static void aliases_and_merge_keys_are_expanded(void **state)
{
    (void)state;
    static const char text[] = "base: &base {a: 1, b: 2}\nderived:\n  <<: *base\n  b: 3\n";
    AUTO(document_free) struct document document = { 0 };
    assert_int_equal(document_parse(&document, "test", text, strlen(text), &error), 0);
    const struct node *derived = node_member(&document.root, "derived");
    assert_int_equal(derived->count, 2);
    assert_string_equal(node_member(derived, "a")->text, "1");
    assert_string_equal(node_member(derived, "b")->text, "3");
    assert_int_equal(node_member(derived, "b")->line, 4);
}

static cordon_policy *offered_policy(void)
{
    cordon_policy *policy = cordon_policy_new(&error);
    apply_text(policy, LAYER_PROFILE, "{memory: 1G, stage: true, allow_host: [a.test, b.test]}");
    return policy;
}

static void a_remote_caller_cannot_loosen_or_name_the_hosts_things(void **state)
{
    (void)state;
    static const char *const attempts[][2] = {
        { "memory", "2G" },         { "pids", "100000" },
        { "tier", "basic" },        { "mode", "permissive" },
        { "net", "full" },          { "stage", "false" },
        { "allow_host", "c.test" }, { "host_port", "22" },
        { "publish", "80" },        { "device", "gpu" },
        { "env", "HOME" },          { "read", "/srv" },
        { "write", "a" },           { "mount", "/a:/b" },
        { "workspace", "/srv" },    { "cwd", "/srv" },
        { "deny", "/srv" },         { "protect", "a/../.." },
        { "unprotect", ".git" },    { "provider", "host" },
        { "image", "other" },       { "policy", "/a.yaml" },
        { "profile", "build" },     { "result", "/a" },
        { "receipt", "/a" },        { "actor", "adm" },
        { "on", "other" },          { "resolve", "a.test=10.0.0.1" },
        { "allow_command", "/a" },
    };
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        AUTO_POLICY cordon_policy *policy = offered_policy();
        assert_int_equal(policy_tighten(policy, attempts[i][0], attempts[i][1], &error), -CORDON_ERROR_REFUSED);
    }
}

static void a_remote_caller_can_tighten(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = offered_policy();
    AUTO_JSON json_t *options = json_pack("{ss sf ss s[s] ss s{si}}", "memory", "512M", "cpus", 0.5, "mode", "strict",
                                          "allow_host", "b.test", "deny", "keys", "env", "N", 1);
    assert_int_equal(policy_tighten_json(policy, options, &error), 0);
    assert_int_equal(policy->limits.memory_bytes, 512 << 20);
    assert_int_equal(policy->limits.milli_cpus, 500);
    assert_int_equal(policy->mode, MODE_STRICT);
    assert_list(&policy->allow_host, "b.test");
    assert_list(&policy->deny, "keys");
    assert_list(&policy->env, "N=1");
    assert_int_equal(policy_tighten(policy, "allow_host", "", &error), 0);
    assert_list(&policy->allow_host, "");
}

static void a_remote_caller_cannot_uncover_a_secret(void **state)
{
    (void)state;
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(&error);
    apply_text(policy, LAYER_PROFILE, "{secret: [APP_KEY@a.test, APP_KEY@b.test, OTHER@a.test], env: ['APP_*']}");
    assert_int_equal(policy_tighten(policy, "secret", "OTHER@a.test", &error), -CORDON_ERROR_REFUSED);
    assert_int_equal(policy_tighten(policy, "secret", "", &error), -CORDON_ERROR_REFUSED);
    assert_int_equal(policy_tighten(policy, "secret", "APP_KEY@b.test", &error), 0);
}

static struct profile *example_profile(void)
{
    static const char text[] =
        "id: example\nversion: 1.10\nttl: {max: 30m}\n"
        "inputs: {git-ref: string, jobs: {type: integer, default: 2}, fast: {type: boolean, default: Yes}}\n"
        "setup: [[git, switch, $CORDON_INPUT_GIT_REF], $CORDON_INPUT_GIT_REF]\n";
    struct profile *profile = NULL;
    assert_int_equal(profile_parse("/example.yaml", text, strlen(text), &profile, &error), 0);
    return profile;
}

static void inputs_become_variables_and_whole_arguments_but_never_shell_text(void **state)
{
    (void)state;
    AUTO_PROFILE struct profile *profile = example_profile();
    AUTO(strings_free) struct strings given = { 0 };
    AUTO(strings_free) struct strings variables = { 0 };
    AUTO(strings_free) struct strings direct = { 0 };
    AUTO(strings_free) struct strings shell = { 0 };
    strings_add(&given, "git-ref=a;$(b)");
    assert_int_equal(profile_inputs(profile, &given, &variables, &error), 0);
    assert_list(&variables, "CORDON_INPUT_GIT_REF=a;$(b) CORDON_INPUT_JOBS=2 CORDON_INPUT_FAST=true");
    assert_int_equal(profile_arguments(&profile->setup.items[0], &variables, &direct, &error), 0);
    assert_list(&direct, "git switch a;$(b)");
    assert_int_equal(profile_arguments(&profile->setup.items[1], &variables, &shell, &error), 0);
    assert_list(&shell, "/bin/sh -ec $CORDON_INPUT_GIT_REF");
}

static void a_bad_input_is_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        { "jobs=1", "fast=no", "needs the input 'git-ref'" },
        { "git-ref=a", "jobs=many", "not an integer" },
        { "git-ref=a", "job=1", "did you mean 'jobs'" },
    };
    AUTO_PROFILE struct profile *profile = example_profile();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(strings_free) struct strings given = { 0 };
        AUTO(strings_free) struct strings variables = { 0 };
        strings_add(&given, cases[i][0]);
        strings_add(&given, cases[i][1]);
        assert_int_equal(profile_inputs(profile, &given, &variables, &error), -CORDON_ERROR_INVALID);
        assert_non_null(strstr(error.message, cases[i][2]));
    }
}

static void a_ttl_is_held_to_the_profiles_maximum(void **state)
{
    (void)state;
    AUTO_PROFILE struct profile *profile = example_profile();
    uint64_t ttl_ms = 0;
    assert_int_equal(profile_choose_ttl(NULL, 0, &ttl_ms, &error), 0);
    assert_int_equal(ttl_ms, 3600000);
    assert_int_equal(profile_choose_ttl(profile, 0, &ttl_ms, &error), 0);
    assert_int_equal(ttl_ms, 1800000);
    assert_int_equal(profile_choose_ttl(profile, 1800000, &ttl_ms, &error), 0);
    assert_int_equal(profile_choose_ttl(profile, 1800001, &ttl_ms, &error), -CORDON_ERROR_INVALID);
}

int main(void)
{
    /* No profile of the developer's own may stand in for a built-in one. */
    setenv("XDG_CONFIG_HOME", "/dev/null", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_win_in_their_order_whichever_comes_first),
        cmocka_unit_test(a_second_profile_leaves_nothing_of_the_first),
        cmocka_unit_test(a_named_workspace_replaces_a_profiles_empty_one),
        cmocka_unit_test(a_stage_method_implies_staging),
        cmocka_unit_test(an_empty_allow_list_is_stated_and_closed),
        cmocka_unit_test(the_wire_carries_everything_and_refuses_what_is_cut_short),
        cmocka_unit_test(aliases_and_merge_keys_are_expanded),
        cmocka_unit_test(a_remote_caller_cannot_loosen_or_name_the_hosts_things),
        cmocka_unit_test(a_remote_caller_can_tighten),
        cmocka_unit_test(a_remote_caller_cannot_uncover_a_secret),
        cmocka_unit_test(inputs_become_variables_and_whole_arguments_but_never_shell_text),
        cmocka_unit_test(a_bad_input_is_named),
        cmocka_unit_test(a_ttl_is_held_to_the_profiles_maximum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
