#include "policy/value.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/places.h"
#include "policy/network_rules.h"
#include "policy/words.h"

#include <string.h>

enum { WORD_MAX_BYTES = 512, LABEL_MAX_BYTES = 256, FIRST_KEPT_FD = 3, LAST_KEPT_FD = 999 };

int expand_path(const char *path, bool from_cwd, struct buffer *out, cordon_error *error)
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

int read_path(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    return expand_path(setting->value, setting->layer == LAYER_CALLER, stored, error);
}

static int read_mount_target(const char *text, struct buffer *target, cordon_error *error)
{
    int status = expand_path(text, false, target, error);
    if (status < 0)
        return status;
    if (target->data[0] != '/' || strchr(target->data, ':'))
        return fail(error, CORDON_ERROR_INVALID, "the target '%.200s' must be an absolute path with no colon", text);
    path_clean(target->data);
    return target->data[1] ? 0 : fail(error, CORDON_ERROR_INVALID, "nothing can be mounted over '/'");
}

int read_mount(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    static const char *const rights[] = { "ro", "rw", NULL };
    AUTO(buffer_free) struct buffer target = { 0 };
    AUTO_FREE char *copy = strdup(setting->value);
    if (!copy)
        return fail_memory(error);
    char *rest = copy;
    const char *source = strsep(&rest, ":");
    const char *inside = strsep(&rest, ":");
    if (!inside || !source[0] || !inside[0])
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is not SRC:DST, SRC:DST:ro or SRC:DST:rw", setting->value);
    int right = rest ? parse_choice(rest, rights, error) : 0;
    int status = right < 0 ? right : read_mount_target(inside, &target, error);
    if (status == 0)
        status = expand_path(source, setting->layer == LAYER_CALLER, stored, error);
    if (status == 0)
        buffer_add_format(stored, ":%s:%s", target.data, rights[right]);
    return status;
}

static int keep(const struct setting *setting, struct buffer *stored)
{
    buffer_add_text(stored, setting->value);
    return 0;
}

/* A bare name is looked up along PATH when the plan is made. */
int read_program(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    return strchr(setting->value, '/') ? read_path(setting, stored, error) : keep(setting, stored);
}

int read_device(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    static const char *const classes[] = { "cpu", "gpu", "npu", "tpu", NULL };
    if (setting->value[0] == '/')
        return read_path(setting, stored, error);
    int index = parse_choice(setting->value, classes, error);
    if (index < 0) {
        error_prefix(error, "expected the absolute path of a device node, or a class");
        return index;
    }
    buffer_add_text(stored, classes[index]);
    return 0;
}

/* Messages show the name alone, since the value may be a secret. */
int read_variable(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    size_t length = strcspn(setting->value, "=");
    size_t clean = strcspn(setting->value, "= \t\r\n");
    if (length == 0)
        return fail(error, CORDON_ERROR_INVALID, "a variable needs a name: write NAME or NAME=VALUE");
    if (clean < length)
        return fail(error, CORDON_ERROR_INVALID, "a space follows the name '%.*s': write NAME or NAME=VALUE",
                    clean > NAME_MAX_LENGTH ? NAME_MAX_LENGTH : (int)clean, setting->value);
    int shown = length > NAME_MAX_LENGTH ? NAME_MAX_LENGTH : (int)length;
    if (strcspn(setting->value, ",;$") < length)
        return fail(error, CORDON_ERROR_INVALID, "'%.*s' is not one name: give each as a value of its own, with no '$'",
                    shown, setting->value);
    if (setting->value[length] && strcspn(setting->value, "*?") < length)
        return fail(error, CORDON_ERROR_INVALID, "the pattern '%.*s' passes the caller's values on, and takes none",
                    shown, setting->value);
    return keep(setting, stored);
}

int read_descriptor(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    uint64_t number;
    if (parse_count(setting->value, &number, NULL) < 0 || number < FIRST_KEPT_FD || number > LAST_KEPT_FD)
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not a whole number from %d to %d", setting->value,
                    FIRST_KEPT_FD, LAST_KEPT_FD);
    buffer_add_format(stored, "%d", (int)number);
    return 0;
}

int read_input(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    size_t length = strcspn(setting->value, "=");
    if (length == 0 || !setting->value[length])
        return fail(error, CORDON_ERROR_INVALID, "write an input as NAME=VALUE");
    return keep(setting, stored);
}

int read_host_rule(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    int status = host_option_check(setting->option->key, setting->value, error);
    return status < 0 ? status : keep(setting, stored);
}

int read_provider(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    int index = parse_choice(setting->value, provider_names, error);
    if (index < 0)
        return index;
    buffer_add_text(stored, provider_names[index]);
    return 0;
}

/* These are handed to other programs, which must not take one for a flag. */
int read_word(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    const unsigned char *text = (const unsigned char *)setting->value;
    size_t length = 0;
    while (text[length] > ' ' && text[length] != 0x7f)
        length++;
    if (length == 0 || text[length] || length > WORD_MAX_BYTES || text[0] == '-')
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.80s' must be 1 to %d bytes, with no space or control character and no leading '-'",
                    setting->value, WORD_MAX_BYTES);
    return keep(setting, stored);
}

int read_name(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    return check_name(setting->value, error) < 0 ? -CORDON_ERROR_INVALID : keep(setting, stored);
}

int read_label(const struct setting *setting, struct buffer *stored, cordon_error *error)
{
    if (!setting->value[0] || strlen(setting->value) > LABEL_MAX_BYTES)
        return fail(error, CORDON_ERROR_INVALID, "a label is 1 to %d bytes long", LABEL_MAX_BYTES);
    return keep(setting, stored);
}
