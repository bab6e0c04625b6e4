/* u8 which reader | a Compose file, a .env file or a Dockerfile. Whatever stack is accepted has only the members that
 * compose_file.h lists, and none of the powers that would lead out of a container. */
#include "fuzz.h"

#include "base/text.h"
#include "base/words.h"
#include "providers/compose/file/compose_file.h"
#include "providers/compose/file/dockerfile.h"
#include "providers/compose/file/variables.h"

#include <string.h>

static void check_service(const json_t *services, json_t *service)
{
    static const char *const forbidden_keys[] = {
        "privileged", "pid", "ipc", "network_mode", "devices", "security_opt", "volumes_from", "extends", "ports", NULL,
    };
    static const char *const forbidden_capabilities[] = {
        "ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_PTRACE", "NET_ADMIN", "NET_RAW", "MKNOD", "DAC_READ_SEARCH", NULL,
    };
    const char *name;
    json_t *value;
    size_t index;
    json_object_foreach (service, name, value)
        REQUIRE(!words_contain(forbidden_keys, name));
    json_array_foreach (json_object_get(service, "capabilities"), index, value)
        REQUIRE(json_is_string(value) && !words_contain(forbidden_capabilities, json_string_value(value)));
    json_object_foreach (json_object_get(service, "depends_on"), name, value)
        REQUIRE(json_object_get(services, name));
    REQUIRE(json_array_size(json_object_get(service, "mounts")) <= STACK_MAX_MOUNTS);
    json_array_foreach (json_object_get(service, "mounts"), index, value) {
        const char *kind = json_member_text(value, "kind");
        REQUIRE(json_member_text(value, "target") && json_member_text(value, "target")[0] == '/');
        REQUIRE(!text_equal(kind, "bind") || json_member_text(value, "path"));
        REQUIRE(!text_equal(kind, "volume") || !json_member_text(value, "name") ||
                !strchr(json_member_text(value, "name"), '/'));
    }
}

static void read_stack(const struct source_file *source)
{
    cordon_error error;
    AUTO_JSON json_t *stack = compose_file_parse(source, &error);
    if (!stack) {
        fuzz_check_error(&error);
        return;
    }
    json_t *services = json_object_get(stack, "services");
    const char *name;
    json_t *service;
    REQUIRE(json_object_size(services) <= STACK_MAX_SERVICES);
    REQUIRE(json_object_get(services, json_member_text(stack, "main")));
    json_object_foreach (services, name, service)
        check_service(services, service);
}

static void read_variables(const struct source_file *source)
{
    AUTO(strings_free) struct strings assigned = { 0 };
    if (variables_parse_file(source, &assigned, NULL) < 0)
        return;
    for (size_t i = 0; i < assigned.count; i++)
        REQUIRE(strchr(assigned.items[i], '=') && assigned.items[i][0] != '=');
}

static void read_dockerfile(const struct source_file *source)
{
    cordon_error error;
    if (dockerfile_check_offline(source, &error) < 0)
        fuzz_check_error(&error);
}

void fuzz_compose(struct cursor input)
{
    static void (*const readers[])(const struct source_file *) = { read_stack, read_variables, read_dockerfile };
    const struct strings variables = { .items = (char *[]){ "A=b", "EMPTY=", NULL }, .count = 2 };
    size_t index = cursor_u8(&input) % COUNT_OF(readers);
    readers[index](&(struct source_file){ "compose.yaml", input.at, input.left, &variables, "app" });
}
