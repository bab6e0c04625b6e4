#include "providers/compose/file/compose_file.h"

#include "base/scope.h"
#include "base/words.h"
#include "providers/compose/file/keys.h"
#include "providers/compose/file/service.h"
#include "providers/compose/file/variables.h"

#include <string.h>

#define EXTERNAL "a stack shares nothing with the rest of the engine"
#define DRIVER_OPTIONS "a driver's options can name the host's files and interfaces"

// NOLINTNEXTLINE(misc-no-recursion): no tree is deeper than DOCUMENT_MAX_DEPTH
static int interpolate_tree(struct parser *parser, struct node *node)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = interpolate_tree(parser, &node->items[i]);
    if (!node->text || !strchr(node->text, '$'))
        return status;
    for (const char *at = node->text; (at = strchr(at, '$')); at++)
        if (++parser->dollar_signs > STACK_MAX_REFERENCES)
            return refuse(parser, node, "more than %d uses of variables", STACK_MAX_REFERENCES);
    AUTO(buffer_free) struct buffer text = { 0 };
    if ((status = variables_interpolate(node->text, parser->variables, NULL, &text, parser->error)) < 0)
        return document_blame(&parser->document, node, status, parser->error);
    if ((parser->expanded_bytes += text.size) > DOCUMENT_MAX_TEXT_BYTES)
        return refuse(parser, node, "the variables come to more than %d MiB", DOCUMENT_MAX_TEXT_BYTES >> 20);
    free(node->text);
    node->text = buffer_take(&text);
    return node->text ? 0 : fail_memory(parser->error);
}

static int read_driver(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    (void)into;
    if (node->text && strcasecmp(node->text, as) == 0)
        return 0;
    return refuse(parser, node, "refused, because only the driver '%s' stays within the stack", as);
}

static int read_declarations(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    static const struct key volume[] = {
        { "driver", read_driver, .as = "local" },
        { .name = "name" },
        { .name = "labels" },
        { "external", .refusal = EXTERNAL },
        { "driver_opts", .refusal = DRIVER_OPTIONS },
        { 0 },
    };
    static const struct key network[] = {
        { "driver", read_driver, .as = "bridge" },
        { .name = "name" },
        { .name = "labels" },
        { .name = "internal" },
        { .name = "attachable" },
        { .name = "enable_ipv6" },
        { "external", .refusal = EXTERNAL },
        { "driver_opts", .refusal = DRIVER_OPTIONS },
        { "ipam", .refusal = "the engine chooses a stack's addresses" },
        { 0 },
    };
    static const struct key file[] = {
        { .name = "file" },
        { .name = "name" },
        { "external", .refusal = EXTERNAL },
        { "environment", .refusal = "it would read the host's environment: use a file" },
        { 0 },
    };
    const struct key *keys = text_equal(as, "volumes") ? volume : text_equal(as, "networks") ? network : file;
    int status = document_mapping(&parser->document, node, NULL, parser->error);
    if (status == 0 && keys == network && node->count > STACK_MAX_NETWORKS)
        return refuse(parser, node, "a stack has at most %d networks", STACK_MAX_NETWORKS);
    for (size_t i = 0; status == 0 && i < node->count; i++)
        if ((status = keys_check_name(parser, &node->items[i], node->items[i].key)) == 0)
            status = keys_read(parser, &node->items[i], keys, into);
    return status;
}

static int read_services(struct parser *parser, const struct node *node, json_t *into, const char *as)
{
    int status = document_mapping(&parser->document, node, NULL, parser->error);
    if (status == 0 && node->count > STACK_MAX_SERVICES)
        return refuse(parser, node, "a stack has at most %d services", STACK_MAX_SERVICES);
    for (size_t i = 0; status == 0 && i < node->count; i++) {
        json_t *service = service_read(parser, &node->items[i]);
        status = service ? keys_put(parser, keys_member(into, as, json_object), node->items[i].key, service)
                         : -CORDON_ERROR_INVALID;
    }
    return status;
}

static const struct node *service_node(const struct parser *parser, const char *name)
{
    return node_member(node_member(&parser->document.root, "services"), name);
}

/* `wanted` has false for each service on the way here, and true for those that are done with. */
// NOLINTNEXTLINE(misc-no-recursion): each service is entered once
static int want(struct parser *parser, const json_t *services, const char *name, json_t *wanted)
{
    const char *other;
    json_t *condition;
    if (json_is_false(json_object_get(wanted, name)))
        return refuse(parser, service_node(parser, name), "the service depends on itself, through 'depends_on'");
    if (json_object_get(wanted, name))
        return 0;
    int status = keys_put(parser, wanted, name, json_false());
    json_object_foreach (json_object_get(json_object_get(services, name), "depends_on"), other, condition) {
        if (status == 0 && text_equal(json_string_value(condition), "service_completed_successfully"))
            status = keys_put(parser, json_object_get(services, other), "completes", json_true());
        if (status == 0)
            status = want(parser, services, other, wanted);
    }
    return status < 0 ? status : keys_put(parser, wanted, name, json_true());
}

/* A service with 'profiles' runs only if it is asked for, or another needs it. */
static int drop_unwanted(struct parser *parser, json_t *services, const char *main)
{
    AUTO_JSON json_t *wanted = json_object();
    const char *name;
    json_t *service;
    void *next;
    json_object_foreach (services, name, service) {
        bool starts = !json_array_size(json_object_get(service, "profiles")) || text_equal(name, main);
        int status = starts ? want(parser, services, name, wanted) : 0;
        if (status < 0)
            return status;
    }
    json_object_foreach_safe (services, next, name, service) {
        if (!json_object_get(wanted, name))
            json_object_del(services, name);
    }
    /* One that is alone has nobody to reach. */
    if (json_object_size(services) == 1)
        json_object_clear(json_object_get(json_object_iter_value(json_object_iter(services)), "networks"));
    return 0;
}

static bool is_depended_on(json_t *services, const char *name)
{
    const char *other;
    json_t *service;
    json_object_foreach (services, other, service)
        if (json_object_get(json_object_get(service, "depends_on"), name))
            return true;
    return false;
}

/* The project's own code is what gets built; failing that, it is what needs the rest. */
static const char *likeliest_main(json_t *services)
{
    const char *name;
    const char *first_leaf = NULL;
    json_t *service;
    json_object_foreach (services, name, service) {
        if (json_object_get(service, "build") && !json_object_get(service, "completes"))
            return name;
        if (!first_leaf && !is_depended_on(services, name))
            first_leaf = name;
    }
    return first_leaf;
}

static int choose_main(struct parser *parser, json_t *stack, const char *asked)
{
    json_t *services = json_object_get(stack, "services");
    const char *main = asked ? asked : likeliest_main(services);
    const json_t *chosen = main ? json_object_get(services, main) : NULL;
    if (chosen && json_object_get(chosen, "completes"))
        return refuse(parser, service_node(parser, main), "another service waits for its end, so it takes no commands");
    if (chosen)
        return keys_put(parser, stack, "main", json_string(main));
    if (!json_object_size(services))
        return refuse(parser, &(struct node){ 0 }, "there is no service to start: list them under 'services'");
    AUTO(buffer_free) struct buffer names = { 0 };
    for (void *at = json_object_iter(services); at; at = json_object_iter_next(services, at))
        buffer_add_format(&names, "%s%s", names.size ? ", " : "", json_object_iter_key(at));
    return refuse(parser, &(struct node){ 0 }, "there is no service '%.64s', only %s", main,
                  names.failed ? "others" : names.data);
}

static int read_stack(struct parser *parser, const struct source_file *source, json_t *stack)
{
    static const struct key keys[] = {
        { "services", .read = read_services },
        { "volumes", .read = read_declarations },
        { "networks", .read = read_declarations },
        { "secrets", .read = read_declarations },
        { "configs", .read = read_declarations },
        { .name = "version" },
        { .name = "name" },
        { "include", .refusal = "it would read another file" },
        { "models", .refusal = "it would run something outside the stack" },
        { 0 },
    };
    int status = document_parse(&parser->document, source->name, source->bytes, source->size, parser->error);
    if (status < 0 || (status = interpolate_tree(parser, &parser->document.root)) < 0 ||
        (status = keys_read(parser, &parser->document.root, keys, stack)) < 0 ||
        (status = drop_unwanted(parser, json_object_get(stack, "services"), source->main)) < 0)
        return status;
    return choose_main(parser, stack, source->main);
}

json_t *compose_file_parse(const struct source_file *source, cordon_error *error)
{
    AUTO_JSON json_t *stack = json_object();
    struct parser parser = { .variables = source->variables,
                             .notices = keys_member(stack, "notices", json_array),
                             .error = error };
    int status = read_stack(&parser, source, stack);
    document_free(&parser.document);
    return status < 0 ? NULL : take_pointer(&stack);
}
