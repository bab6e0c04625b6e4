#include "policy/option_value.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/units.h"
#include "base/words.h"
#include "os/places.h"
#include "policy/network_rules.h"
#include "policy/secret_rule.h"

#include <string.h>

enum { WORD_MAX_BYTES = 512, LABEL_MAX_BYTES = 256, FIRST_KEPT_FD = 3, LAST_KEPT_FD = 999 };

int option_value_expand_path(const char *path, bool from_cwd, struct buffer *out, cordon_error *error)
{
    char base[PATH_MAX] = "";
    char whole[PATH_MAX];
    if (!path[0])
        return fail(error, CORDON_ERROR_INVALID, "the path is empty");
    if (path[0] == '~') {
        if (path[1] && path[1] != '/')
            return fail(error, CORDON_ERROR_INVALID,
                        "in '%.200s' only '~/' can be expanded: write the whole path, or start it with './'", path);
        if (place_home(base, error) < 0)
            return -CORDON_ERROR_INVALID;
        path += 1 + strspn(path + 1, "/");
    } else if (path[0] != '/' && from_cwd && !getcwd(base, sizeof(base))) {
        return fail_errno(error, "find the current directory, where '%.200s' starts", path);
    }
    if (base[0] ? !path_join(whole, base, path) : !text_print(whole, sizeof(whole), "%s", path))
        return fail(error, CORDON_ERROR_INVALID, "the path '%.64s...' is longer than %d bytes", path, PATH_MAX - 1);
    buffer_add_text(out, whole);
    return out->failed ? fail_memory(error) : 0;
}

int option_value_path(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    return option_value_expand_path(value->text, value->from_cwd, stored, error);
}

int option_value_path_or_pattern(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    const char *text = value->text;
    if (!value->from_cwd || !pattern_has_wildcard(text) || strchr("/~", text[0]))
        return option_value_path(value, stored, error);
    AUTO_FREE char *marked = text_format("./%s", text);
    return marked ? option_value_expand_path(marked, true, stored, error) : fail_memory(error);
}

static int read_mount_target(const char *text, struct buffer *target, cordon_error *error)
{
    int status = option_value_expand_path(text, false, target, error);
    if (status < 0)
        return status;
    if (target->data[0] != '/' || strchr(target->data, ':'))
        return fail(error, CORDON_ERROR_INVALID, "the target '%.200s' must be an absolute path with no colon", text);
    path_clean(target->data);
    return target->data[1] ? 0 : fail(error, CORDON_ERROR_INVALID, "nothing can be mounted over '/'");
}

int option_value_mount(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    static const char *const rights[] = { "ro", "rw", NULL };
    AUTO(buffer_free) struct buffer target = { 0 };
    AUTO_FREE char *copy = strdup(value->text);
    if (!copy)
        return fail_memory(error);
    char *rest = copy;
    const char *source = strsep(&rest, ":");
    const char *inside = strsep(&rest, ":");
    if (!inside || !source[0] || !inside[0])
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is not SRC:DST, SRC:DST:ro or SRC:DST:rw", value->text);
    int right = rest ? parse_choice(rest, rights, error) : 0;
    int status = right < 0 ? right : read_mount_target(inside, &target, error);
    if (status == 0)
        status = option_value_expand_path(source, value->from_cwd, stored, error);
    if (status == 0)
        buffer_add_format(stored, ":%s:%s", target.data, rights[right]);
    return status;
}

static int store_as_given(const struct option_value *value, struct buffer *stored)
{
    buffer_add_text(stored, value->text);
    return 0;
}

/* A bare name is looked up along PATH when the plan is made. */
int option_value_program(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    return strchr(value->text, '/') ? option_value_path(value, stored, error) : store_as_given(value, stored);
}

int option_value_device(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    static const char *const classes[] = { "cpu", "gpu", "npu", "tpu", NULL };
    if (value->text[0] == '/')
        return option_value_path(value, stored, error);
    int index = parse_choice(value->text, classes, error);
    if (index < 0) {
        error_prefix(error, "expected the absolute path of a device node, or a class");
        return index;
    }
    buffer_add_text(stored, classes[index]);
    return 0;
}

/* Messages show the name alone, since the value may be a secret. */
int option_value_variable(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    size_t length = strcspn(value->text, "=");
    size_t clean = strcspn(value->text, "= \t\r\n");
    if (length == 0)
        return fail(error, CORDON_ERROR_INVALID, "a variable needs a name: write NAME or NAME=VALUE");
    if (clean < length)
        return fail(error, CORDON_ERROR_INVALID, "a space follows the name '%.*s': write NAME or NAME=VALUE",
                    clean > NAME_MAX_LENGTH ? NAME_MAX_LENGTH : (int)clean, value->text);
    int shown = length > NAME_MAX_LENGTH ? NAME_MAX_LENGTH : (int)length;
    if (strcspn(value->text, ",;$") < length)
        return fail(error, CORDON_ERROR_INVALID, "'%.*s' is not one name: give each as a value of its own, with no '$'",
                    shown, value->text);
    if (value->text[length] && strcspn(value->text, "*?") < length)
        return fail(error, CORDON_ERROR_INVALID, "the pattern '%.*s' passes the caller's values on, and takes none",
                    shown, value->text);
    return store_as_given(value, stored);
}

int option_value_descriptor(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    uint64_t number;
    if (parse_count(value->text, &number, NULL) < 0 || number < FIRST_KEPT_FD || number > LAST_KEPT_FD)
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not a whole number from %d to %d", value->text,
                    FIRST_KEPT_FD, LAST_KEPT_FD);
    buffer_add_format(stored, "%d", (int)number);
    return 0;
}

int option_value_input(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    size_t length = strcspn(value->text, "=");
    if (length == 0 || !value->text[length])
        return fail(error, CORDON_ERROR_INVALID, "write an input as NAME=VALUE");
    return store_as_given(value, stored);
}

int option_value_host_rule(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    int status = host_option_check(value->key, value->text, error);
    return status < 0 ? status : store_as_given(value, stored);
}

int option_value_secret(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    struct secret_rule rule;
    int status = secret_rule_parse(value->text, &rule, error);
    return status < 0 ? status : store_as_given(value, stored);
}

int option_value_choice(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    int index = parse_choice(value->text, value->choices, error);
    if (index < 0)
        return index;
    buffer_add_text(stored, value->choices[index]);
    return 0;
}

/* These are handed to other programs, which must not take one for a flag. */
int option_value_word(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    const unsigned char *text = (const unsigned char *)value->text;
    size_t length = 0;
    while (text[length] > ' ' && text[length] != 0x7f)
        length++;
    if (length == 0 || text[length] || length > WORD_MAX_BYTES || text[0] == '-')
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.80s' must be 1 to %d bytes, with no space or control character and no leading '-'", value->text,
                    WORD_MAX_BYTES);
    return store_as_given(value, stored);
}

int option_value_name(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    return check_name(value->text, error) < 0 ? -CORDON_ERROR_INVALID : store_as_given(value, stored);
}

int option_value_label(const struct option_value *value, struct buffer *stored, cordon_error *error)
{
    if (!value->text[0] || strlen(value->text) > LABEL_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "a label is 1 to %d bytes long", LABEL_MAX_BYTES);
    return store_as_given(value, stored);
}
