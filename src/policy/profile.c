#include "policy/profile.h"

#include "base/scope.h"
#include "base/words.h"
#include "policy/policy_document.h"

#include <string.h>

enum {
    VERSION_MAX_PARTS = 4,
    VERSION_MAX_DIGITS = 9,
    DEFAULT_COMMAND_TIMEOUT_MS = 600000,
    DEFAULT_TEARDOWN_TIMEOUT_MS = 60000,
    DEFAULT_READINESS_TIMEOUT_MS = 60000,
    DEFAULT_READINESS_INTERVAL_MS = 250,
};

const char *const input_type_names[] = { "string", "integer", "boolean", "choice", "path", NULL };

static const char *const profile_keys[] = {
    "schema_version", "id",  "version",   "description", "inputs",  "outputs",   "setup", "teardown",
    "readiness",      "ttl", "placement", "register",    "program", "arguments", NULL,
};

bool path_stays_inside(const char *path)
{
    bool climbs =
        text_equal(path, "..") || text_after(path, "../") || text_ends_with(path, "/..") || strstr(path, "/../");
    return path[0] && path[0] != '/' && path[0] != '~' && !climbs;
}

static int check_choice(const struct profile_input *input, const char *text, cordon_error *error)
{
    if (strings_contain(&input->choices, text))
        return 0;
    AUTO(buffer_free) struct buffer valid = { 0 };
    words_join((const char *const *)input->choices.items, ", ", &valid);
    return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not one of %s", text, valid.failed ? "" : valid.data);
}

int input_check(const struct profile_input *input, const char *text, const char **value, cordon_error *error)
{
    const char *digits = text + (text[0] == '-');
    size_t digit_count = strspn(digits, "0123456789");
    bool on = false;
    *value = text;
    if (input->type == INPUT_INTEGER && (digit_count == 0 || digit_count > 18 || digits[digit_count]))
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not an integer of up to 18 digits", text);
    if (input->type == INPUT_PATH && (!path_stays_inside(text) || text[0] == '-'))
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is not a relative path within the workspace", text);
    if (input->type == INPUT_BOOLEAN && parse_switch(text, &on, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (input->type == INPUT_BOOLEAN)
        *value = on ? "true" : "false";
    return input->type == INPUT_CHOICE ? check_choice(input, text, error) : 0;
}

/* Each of these three leaves its result alone if `map` has no such key. */
static int optional_text(const struct document *document, const struct node *map, const char *key, const char **text,
                         cordon_error *error)
{
    const struct node *node = node_member(map, key);
    return node ? document_text(document, node, text, error) : 0;
}

static int optional_texts(const struct document *document, const struct node *map, const char *key,
                          struct strings *texts, cordon_error *error)
{
    const struct node *node = node_member(map, key);
    return node ? document_texts(document, node, texts, error) : 0;
}

static int optional_duration(const struct document *document, const struct node *map, const char *key, uint64_t *ms,
                             cordon_error *error)
{
    const struct node *node = node_member(map, key);
    const char *text;
    if (!node || document_text(document, node, &text, error) < 0)
        return node ? -CORDON_ERROR_INVALID : 0;
    int status = option_parse_number(option_find("ttl", NULL), text, ms, error);
    return status < 0 ? document_blame(document, node, status, error) : 0;
}

static bool is_version(const char *text)
{
    for (int part = 0; part < VERSION_MAX_PARTS; part++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > VERSION_MAX_DIGITS || text[digits] != '.')
            return digits > 0 && digits <= VERSION_MAX_DIGITS && !text[digits];
        text += digits + 1;
    }
    return false;
}

static int read_identity(struct profile *profile, cordon_error *error)
{
    const struct document *document = &profile->document;
    const struct node *root = &document->root;
    if (optional_text(document, root, "id", &profile->id, error) < 0 ||
        optional_text(document, root, "version", &profile->version, error) < 0 ||
        optional_text(document, root, "description", &profile->description, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (!profile->id || !profile->version)
        return document_fail(document, root, error, "a profile needs the key '%s'", profile->id ? "version" : "id");
    if (check_name(profile->id, error) < 0)
        return document_blame(document, node_member(root, "id"), -CORDON_ERROR_INVALID, error);
    if (!is_version(profile->version))
        return document_fail(document, node_member(root, "version"), error,
                             "'%.64s' is not a version: write it like 1 or 1.2.0", profile->version);
    return 0;
}

static int read_input_type(const struct document *document, const struct node *node, struct profile_input *input,
                           cordon_error *error)
{
    const struct node *choices = node_member(node, "choices");
    const char *name = choices ? "choice" : "string";
    if (node->kind == NODE_TEXT)
        name = node->text;
    if (optional_text(document, node, "type", &name, error) < 0 ||
        optional_texts(document, node, "choices", &input->choices, error) < 0)
        return -CORDON_ERROR_INVALID;
    int type = parse_choice(name, input_type_names, error);
    if (type < 0)
        return document_blame(document, node, type, error);
    input->type = (enum input_type)type;
    if (type == INPUT_CHOICE ? input->choices.count == 0 : choices != NULL)
        return document_fail(document, node, error, "the type choice and a list of 'choices' go together");
    return 0;
}

/* Written as `NAME: TYPE`, or as a mapping. With no default it is required, unless it says otherwise. */
static int read_input(const struct document *document, const struct node *node, struct profile_input *input,
                      cordon_error *error)
{
    static const char *const keys[] = { "type", "description", "required", "default", "choices", NULL };
    const struct node *required = node_member(node, "required");
    if ((node->kind != NODE_TEXT && document_mapping(document, node, keys, error) < 0) ||
        read_input_type(document, node, input, error) < 0 ||
        optional_text(document, node, "description", &input->description, error) < 0 ||
        optional_text(document, node, "default", &input->default_value, error) < 0)
        return -CORDON_ERROR_INVALID;
    input->required = !input->default_value;
    if (required && document_switch(document, required, &input->required, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (input->required && input->default_value)
        return document_fail(document, node, error, "a required input has no default");
    if (input->default_value && input_check(input, input->default_value, &input->default_value, error) < 0)
        return document_blame(document, node_member(node, "default"), -CORDON_ERROR_INVALID, error);
    return 0;
}

static const struct profile_input *input_of_variable(const struct profile *profile, const char *variable)
{
    for (size_t i = 0; i < profile->input_count; i++)
        if (text_equal(profile->inputs[i].variable, variable))
            return &profile->inputs[i];
    return NULL;
}

static int add_input(struct profile *profile, const struct node *node, cordon_error *error)
{
    AUTO_FREE char *variable = text_format(INPUT_VARIABLE_PREFIX "%s", node->key);
    if (!variable)
        return fail_memory(error);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    if (check_name(node->key, NULL) < 0 || !is_identifier(variable, strlen(variable)))
        return document_fail(&profile->document, node, error, "an input's name is letters, digits, '_' and '-'");
    if (input_of_variable(profile, variable))
        return document_fail(&profile->document, node, error, "another input is also given as %s", variable);
    struct profile_input *input = array_append(&profile->inputs, &profile->input_count, sizeof(*input));
    if (!input)
        return fail_memory(error);
    input->name = node->key;
    input->variable = take_pointer(&variable);
    return read_input(&profile->document, node, input, error);
}

static int read_inputs(struct profile *profile, cordon_error *error)
{
    const struct node *node = node_member(&profile->document.root, "inputs");
    if (!node)
        return 0;
    if (node->count > PROFILE_MAX_INPUTS)
        return document_fail(&profile->document, node, error, "more than %d inputs", PROFILE_MAX_INPUTS);
    int status = document_mapping(&profile->document, node, NULL, error);
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = add_input(profile, &node->items[i], error);
    return status;
}

static int read_command(struct profile *profile, const struct node *node, struct profile_commands *commands,
                        cordon_error *error)
{
    const struct document *document = &profile->document;
    if (node->kind == NODE_MAP)
        return document_fail(document, node, error, "expected a command; put shell text that holds ': ' in quotes");
    if (node->kind == NODE_TEXT ? !node->text[0] : node->count == 0)
        return document_fail(document, node, error, "the command is empty");
    struct strings *argv = array_append(&commands->items, &commands->count, sizeof(*argv));
    if (!argv)
        return fail_memory(error);
    if (node->kind == NODE_TEXT) {
        strings_add(argv, "/bin/sh");
        strings_add(argv, "-ec");
    }
    for (size_t i = 0; i < node->count; i++) {
        const char *word = node->items[i].text;
        if (word && text_after(word, "$" INPUT_VARIABLE_PREFIX) && is_identifier(word + 1, strlen(word + 1)) &&
            !input_of_variable(profile, word + 1))
            return document_fail(document, node, error, "%.100s names none of the profile's inputs", word);
    }
    return document_texts(document, node, argv, error);
}

/* One piece of shell text, a list of commands, or a mapping with `commands` and `timeout`. */
static int read_commands(struct profile *profile, const char *key, struct profile_commands *commands,
                         cordon_error *error)
{
    static const char *const keys[] = { "commands", "timeout", NULL };
    const struct document *document = &profile->document;
    const struct node *node = node_member(&document->root, key);
    if (node && node->kind == NODE_MAP) {
        if (document_mapping(document, node, keys, error) < 0 ||
            optional_duration(document, node, "timeout", &commands->timeout_ms, error) < 0)
            return -CORDON_ERROR_INVALID;
        node = node_member(node, "commands");
    }
    if (!node || node->kind != NODE_LIST)
        return node ? read_command(profile, node, commands, error) : 0;
    if (node->count > PROFILE_MAX_COMMANDS)
        return document_fail(document, node, error, "more than %d commands", PROFILE_MAX_COMMANDS);
    int status = 0;
    for (size_t i = 0; status == 0 && i < node->count; i++)
        status = read_command(profile, &node->items[i], commands, error);
    return status;
}

static int read_readiness(struct profile *profile, cordon_error *error)
{
    static const char *const keys[] = { "command", "timeout", "interval", NULL };
    const struct document *document = &profile->document;
    const struct node *node = node_member(&document->root, "readiness");
    if (!node || node->kind != NODE_MAP)
        return node ? read_command(profile, node, &profile->readiness, error) : 0;
    if (document_mapping(document, node, keys, error) < 0 ||
        optional_duration(document, node, "timeout", &profile->readiness.timeout_ms, error) < 0 ||
        optional_duration(document, node, "interval", &profile->readiness_interval_ms, error) < 0)
        return -CORDON_ERROR_INVALID;
    const struct node *command = node_member(node, "command");
    if (!command)
        return document_fail(document, node, error, "needs the key 'command'");
    return read_command(profile, command, &profile->readiness, error);
}

static int read_steps(struct profile *profile, cordon_error *error)
{
    profile->setup.timeout_ms = DEFAULT_COMMAND_TIMEOUT_MS;
    profile->teardown.timeout_ms = DEFAULT_TEARDOWN_TIMEOUT_MS;
    profile->readiness.timeout_ms = DEFAULT_READINESS_TIMEOUT_MS;
    profile->readiness_interval_ms = DEFAULT_READINESS_INTERVAL_MS;
    int status = read_commands(profile, "setup", &profile->setup, error);
    if (status == 0)
        status = read_commands(profile, "teardown", &profile->teardown, error);
    return status < 0 ? status : read_readiness(profile, error);
}

static int read_outputs(struct profile *profile, cordon_error *error)
{
    const struct document *document = &profile->document;
    const struct node *node = node_member(&document->root, "outputs");
    if (node && node->count > PROFILE_MAX_OUTPUTS)
        return document_fail(document, node, error, "more than %d outputs", PROFILE_MAX_OUTPUTS);
    int status = optional_texts(document, &document->root, "outputs", &profile->outputs, error);
    for (size_t i = 0; status == 0 && i < profile->outputs.count; i++)
        if (!path_stays_inside(profile->outputs.items[i]))
            status = document_fail(document, node, error, "'%.200s' is not a relative path within the workspace",
                                   profile->outputs.items[i]);
    return status;
}

static int read_ttl(struct profile *profile, cordon_error *error)
{
    static const char *const keys[] = { "default", "max", "idle", NULL };
    const struct document *document = &profile->document;
    const struct node *node = node_member(&document->root, "ttl");
    struct profile_ttl *ttl = &profile->ttl;
    if (!node || node->kind != NODE_MAP)
        return optional_duration(document, &document->root, "ttl", &ttl->default_ms, error);
    if (document_mapping(document, node, keys, error) < 0 ||
        optional_duration(document, node, "default", &ttl->default_ms, error) < 0 ||
        optional_duration(document, node, "max", &ttl->max_ms, error) < 0 ||
        optional_duration(document, node, "idle", &ttl->idle_ms, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (ttl->max_ms && ttl->default_ms > ttl->max_ms)
        return document_fail(document, node, error, "the default is above the maximum");
    return 0;
}

static int read_placement(struct profile *profile, cordon_error *error)
{
    static const char *const keys[] = { "prefer", "fallback", NULL };
    const struct document *document = &profile->document;
    const struct node *node = node_member(&document->root, "placement");
    if (node && (document_mapping(document, node, keys, error) < 0 ||
                 optional_texts(document, node, "prefer", &profile->prefer, error) < 0 ||
                 optional_texts(document, node, "fallback", &profile->fallback, error) < 0))
        return -CORDON_ERROR_INVALID;
    return 0;
}

static int read_register(struct profile *profile, cordon_error *error)
{
    const struct node *node = node_member(&profile->document.root, "register");
    return node ? document_switch(&profile->document, node, &profile->registers, error) : 0;
}

static int read_program(struct profile *profile, cordon_error *error)
{
    const struct document *document = &profile->document;
    const struct node *root = &document->root;
    if (optional_text(document, root, "program", &profile->program, error) < 0 ||
        optional_texts(document, root, "arguments", &profile->arguments, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (profile->program ? !profile->program[0] || strchr(profile->program, '/') : profile->arguments.count)
        return document_fail(document, node_member(root, profile->program ? "program" : "arguments"), error,
                             "'arguments' are for a 'program', which is a name with no folder");
    return 0;
}

int profile_apply(const struct profile *profile, cordon_policy *policy, cordon_error *error)
{
    return policy_document_apply(policy, &profile->document, LAYER_PROFILE, profile_keys, error);
}

static int check_policy_keys(struct profile *profile, cordon_error *error)
{
    AUTO(settings_reset) cordon_policy trial = { 0 };
    settings_reset(&trial);
    return profile_apply(profile, &trial, error);
}

int profile_parse(const char *path, const void *bytes, size_t size, struct profile **profile, cordon_error *error)
{
    /* The inputs come before the steps, which name them. */
    static int (*const parts[])(struct profile *, cordon_error *) = {
        check_policy_keys, read_identity,  read_inputs,   read_steps,   read_outputs,
        read_ttl,          read_placement, read_register, read_program,
    };
    AUTO_PROFILE struct profile *parsed = calloc(1, sizeof(*parsed));
    if (!parsed)
        return fail_memory(error);
    int status = document_parse(&parsed->document, path ? path : "built-in profile", bytes, size, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(parts); i++)
        status = parts[i](parsed, error);
    if (status < 0)
        return status;
    buffer_add(&parsed->source, bytes, size);
    parsed->path = path ? strdup(path) : NULL;
    if (parsed->source.failed || (path && !parsed->path))
        return fail_memory(error);
    *profile = take_pointer(&parsed);
    return 0;
}

int profile_load(const char *path, struct profile **profile, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    int status = document_read("profile", path, &bytes, error);
    return status < 0 ? status : profile_parse(path, bytes.data, bytes.size, profile, error);
}

static void commands_free(struct profile_commands *commands)
{
    for (size_t i = 0; i < commands->count; i++)
        strings_free(&commands->items[i]);
    free(commands->items);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < profile->input_count; i++) {
        free(profile->inputs[i].variable);
        strings_free(&profile->inputs[i].choices);
    }
    free(profile->inputs);
    commands_free(&profile->setup);
    commands_free(&profile->teardown);
    commands_free(&profile->readiness);
    strings_free(&profile->arguments);
    strings_free(&profile->outputs);
    strings_free(&profile->prefer);
    strings_free(&profile->fallback);
    buffer_free(&profile->source);
    document_free(&profile->document);
    free(profile->path);
    free(profile);
}
