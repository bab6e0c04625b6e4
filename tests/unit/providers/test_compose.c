#include "base/scope.h"
#include "base/text.h"
#include "providers/compose/file/compose_file.h"
#include "providers/compose/file/dockerfile.h"
#include "providers/compose/file/variables.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static cordon_error error;

static json_t *parse(const char *text, const char *main)
{
    const struct strings variables = { .items = (char *[]){ "SET=yes", "EMPTY=", "ODD=a: [b", NULL }, .count = 3 };
    return compose_file_parse(&(struct source_file){ "f", text, strlen(text), &variables, main }, &error);
}

static json_t *parse_service(const char *keys)
{
    AUTO_FREE char *text = text_format("services: {a: {image: i, %s}, b: {image: i}}\nvolumes: {v: }", keys);
    return parse(text, NULL);
}

static void assert_says(const char *text)
{
    if (!strstr(error.message, text))
        fail_msg("expected '%s' in: %s", text, error.message);
}

static void assert_member(const char *keys, const char *name, const char *expected)
{
    AUTO_JSON json_t *stack = parse_service(keys);
    if (!stack)
        fail_msg("%s: %s", keys, error.message);
    const json_t *service = json_object_get(json_object_get(stack, "services"), "a");
    AUTO_FREE char *found = json_dumps(json_object_get(service, name), JSON_COMPACT | JSON_ENCODE_ANY);
    for (char *at = found; at && (at = strchr(at, '"'));)
        *at = '\'';
    assert_string_equal(found ? found : "absent", expected);
}

static void what_would_lift_a_wall_is_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        { "privileged: True", "f:1: privileged: refused" },
        { "privileged: $SET", "privileged: refused" },
        { "<<: {privileged: true}", "privileged: refused" },
        { "pid: host", "pid: refused" },
        { "ipc: host", "ipc: refused" },
        { "uts: host", "uts: refused" },
        { "userns_mode: host", "userns_mode: refused" },
        { "cgroup: host", "cgroup: refused" },
        { "network_mode: HOST", "network_mode: refused" },
        { "network_mode: 'container:x'", "network_mode: refused" },
        { "devices: [/dev/sda]", "devices: refused" },
        { "deploy: {resources: {reservations: {devices: [{count: 1}]}}}", "devices: refused" },
        { "cap_add: [cap_sys_admin]", "'sys_admin' is refused" },
        { "cap_add: [ALL]", "'ALL' is refused" },
        { "security_opt: ['seccomp:unconfined']", "'seccomp:unconfined' is refused" },
        { "sysctls: {a: b}", "sysctls: refused" },
        { "volumes_from: [b]", "volumes_from: refused" },
        { "extends: {file: x}", "extends: refused" },
        { "provider: {type: x}", "provider: refused" },
        { "post_start: [{command: x}]", "post_start: refused" },
        { "build: {ssh: [default]}", "ssh: refused" },
        { "build: 'https://example.test/a.git'", "must be a folder of the workspace" },
        { "volumes: ['.:/a:rshared']", "'rshared' is refused" },
        { "volumes: [{type: bind, source: ., target: /a, bind: {propagation: shared}}]", "propagation: refused" },
        { "volumes: [{type: image, source: a, target: /a}]", "must be bind, volume or tmpfs" },
        { "volumes: ['v:/a/../proc/x']", "nothing can be mounted at '/proc/x'" },
        { "tmpfs: '/a:dev'", "'dev' is refused" },
        { "scale: 9", "one copy" },
        { "blkio_config: {a: b}", "blkio_config: this key is unknown" },
        { "enviroment: {}", "did you mean 'environment'" },
        { "volumes: ['w:/a']", "'w' is not declared" },
        { "volumes: ['v:/a', 'v:/a/']", "target of two mounts" },
        { "networks: [n]", "'n' is not declared" },
        { "depends_on: [c]", "no service 'c'" },
        { "depends_on: [a]", "depends on itself" },
        { "command: 'echo \"a'", "quote is not closed" },
        { "healthcheck: {test: [true]}", "starts with CMD" },
        { "mem_limit: lots", "mem_limit:" },
        { "user: '${A'", "is not of the form" },
        { "user: '${A:-b'", "is not closed" },
        { "user: '${EMPTY:?why}'", "EMPTY is required" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_JSON json_t *stack = parse_service(cases[i][0]);
        if (stack)
            fail_msg("passed: %s", cases[i][0]);
        assert_int_equal(error.code, CORDON_ERROR_INVALID);
        assert_says(cases[i][1]);
    }
}

static void a_file_that_reaches_outside_or_has_no_service_is_refused(void **state)
{
    static const char *const cases[][2] = {
        { "include: [other.yaml]", "include: refused" },
        { "volumes: {v: {driver_opts: {device: /}}}", "driver_opts: refused" },
        { "volumes: {v: {external: true}}", "external: refused" },
        { "networks: {n: {external: {name: host}}}", "external: refused" },
        { "networks: {n: {driver: macvlan}}", "driver: refused" },
        { "secrets: {s: {environment: TOKEN}}", "environment: refused" },
        { "services: {'../a': {image: i}}", "is not a name" },
        { "services: {a: }", "needs an 'image' or a 'build'" },
        { "services: [a]", "services:" },
        { "services: {a: {image: i, profiles: [p]}}", "no service to start" },
        { "# nothing", "no service to start" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i][0], NULL));
        assert_says(cases[i][1]);
    }
}

static void values_mean_what_they_do_to_compose(void **state)
{
    (void)state;
    assert_member("command: 'a  \"b c\"\\ d '''' '", "command", "['a','b c d','']");
    assert_member("user: '$SET ${SET} $$SET ${NO-a} ${EMPTY-a}${EMPTY:-b} ${SET:+c}${NO:+d} ${NO:-${SET:-${NO?}}} 5$'",
                  "user", "'yes yes $SET a b c yes 5$'");
    assert_member("user: $ODD", "user", "'a: [b'");
    assert_member("environment: [SET, PATH, A=b=c]", "environment", "{'SET':'yes','A':'b=c'}");
    assert_member("environment: {SET: , A: 1.10, B: no}", "environment", "{'SET':'yes','A':'1.10','B':'no'}");
    assert_member("cap_drop: [all], cap_add: [CAP_CHOWN]", "capabilities", "['CHOWN']");
    assert_member("healthcheck: {test: x, interval: 1m30s}", "healthcheck",
                  "{'test':['CMD-SHELL','x'],'interval':90000}");
    assert_member("deploy: {resources: {limits: {cpus: '0.5'}}}", "milli_cpus", "500");
    assert_member("container_name: c", "networks", "{'default':['c']}");
    assert_member("network_mode: None", "networks", "{}");
    assert_member("privileged: false, devices: [], x-note: 1, labels: {cordon.stack: x}", "labels", "absent");
    assert_member("volumes: ['./a:/b/:RO,z']", "mounts",
                  "[{'kind':'bind','path':'./a','target':'/b','writable':false,'line':1}]");
}

static void assert_main(const char *text, const char *asked, const char *expected, size_t count)
{
    AUTO_JSON json_t *stack = parse(text, asked);
    assert_non_null(stack);
    assert_string_equal(json_member_text(stack, "main"), expected);
    assert_int_equal(json_object_size(json_object_get(stack, "services")), count);
}

static void the_main_service_is_the_one_named_or_built_or_that_needs_the_rest(void **state)
{
    static const char text[] =
        "services: {db: {image: i}, web: {image: i, depends_on: [db]}, t: {build: ., profiles: [p]}}";
    (void)state;
    assert_main(text, NULL, "web", 2);
    assert_main(text, "t", "t", 3);
    assert_main("\ufeffservices:\r\n  db: {image: i}\r\n  app: {build: .}\r\n", NULL, "app", 2);
}

static void variables_cannot_grow_or_nest_without_bound(void **state)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO(strings_free) struct strings assigned = { 0 };
    (void)state;
    buffer_add_text(&text, "x-a: ");
    for (int i = 0; i <= STACK_MAX_NESTING; i++)
        buffer_add_text(&text, "${A:-");
    assert_null(parse(text.data, NULL));
    assert_says("nest more than");
    buffer_free(&text);
    buffer_add_text(&text, "A=x\n");
    for (int i = 0; i < 64; i++)
        buffer_add_text(&text, "A=$A$A\n");
    assert_true(variables_parse_file(&(struct source_file){ "f", text.data, .size = text.size }, &assigned, &error) <
                0);
    assert_says("1 MiB");
}

static void an_env_file_is_read_as_people_write_it(void **state)
{
    static const char text[] =
        "\ufeff# note\r\nexport A = one # note\r\nB='$A #'\nC=\"$A\\n\\$\r\nD\" # note\nPATH\nE=a#b\nF=";
    static const char *const expected[] = { "A=one", "B=$A #", "C=one\n$\nD", "E=a#b", "F=" };
    AUTO(strings_free) struct strings assigned = { 0 };
    (void)state;
    assert_int_equal(variables_parse_file(&(struct source_file){ "f", text, .size = strlen(text) }, &assigned, &error),
                     0);
    assert_int_equal(assigned.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(assigned.items[i], expected[i]);
    assert_true(variables_parse_file(&(struct source_file){ "f", "A=1\nB='secret", .size = 13 }, &assigned, &error) <
                0);
    assert_string_equal(error.message, "f:2: a quote is not closed");
}

static bool passes_offline(const char *text)
{
    return dockerfile_check_offline(&(struct source_file){ "f", text, .size = strlen(text) }, &error) == 0;
}

static void an_offline_build_adds_only_plain_paths(void **state)
{
    static const char *const fetching[] = { "add http://a.test/b /",
                                            "ADD $URL /",
                                            "A\\\nDD x /",
                                            "\ufeffADD \\\n x /",
                                            "ONBUILD ADD a:b /",
                                            "ADD git@a.test:b /",
                                            "RUN a \\\\\nADD a://b /",
                                            "ADD [\"a\\u003a\", \"/\"]" };
    (void)state;
    assert_true(passes_offline("FROM a:1\r\nADD --chown=1:1 a.tar *.txt /b/\r\nRUN a \\\n adduser $U\n# ADD a://b\n"));
    for (size_t i = 0; i < COUNT_OF(fetching); i++)
        if (passes_offline(fetching[i]))
            fail_msg("passed: %s", fetching[i]);
}

static void each_stage_of_a_build_is_marked_and_nothing_else_changes(void **state)
{
    static const char text[] = "from a AS b\r\nRUN c \\\n# d\n from e\nFROM f";
    AUTO(buffer_free) struct buffer marked = { 0 };
    (void)state;
    dockerfile_mark_stages(&(struct source_file){ "f", text, .size = strlen(text) }, "MARK", &marked);
    assert_string_equal(marked.data, "from a AS b\r\nMARK\nRUN c \\\n# d\n from e\nFROM f\nMARK\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_would_lift_a_wall_is_refused_by_name),
        cmocka_unit_test(a_file_that_reaches_outside_or_has_no_service_is_refused),
        cmocka_unit_test(values_mean_what_they_do_to_compose),
        cmocka_unit_test(the_main_service_is_the_one_named_or_built_or_that_needs_the_rest),
        cmocka_unit_test(variables_cannot_grow_or_nest_without_bound),
        cmocka_unit_test(an_env_file_is_read_as_people_write_it),
        cmocka_unit_test(an_offline_build_adds_only_plain_paths),
        cmocka_unit_test(each_stage_of_a_build_is_marked_and_nothing_else_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
