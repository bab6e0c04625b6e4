#include "apps/server/sandboxes/envd_metadata.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define HEADER_PREFIX "X-Metadata-"
#define ATTRIBUTE_PREFIX "user.e2b."

enum { NAME_SIZE = 255 + 1, KEY_MAX_BYTES = NAME_SIZE - sizeof(ATTRIBUTE_PREFIX), TOTAL_MAX_BYTES = 4096 };

struct reading {
    struct strings *attributes;
    size_t total_bytes;
    cordon_error *error;
    int status;
};

static bool is_printable(const char *text, size_t size)
{
    while (size && text[size - 1] >= ' ' && text[size - 1] <= '~')
        size--;
    return size == 0;
}

static int add(struct reading *reading, const char *key, const char *value, size_t value_size)
{
    char name[NAME_SIZE];
    if (!key[0] || strchr(key, '=') || !is_printable(key, strlen(key)) ||
        !text_print(name, sizeof(name), ATTRIBUTE_PREFIX "%s", key))
        return fail(reading->error, CORDON_ERROR_INVALID,
                    "a metadata key must be 1 to %d printable ASCII characters, with no '='", KEY_MAX_BYTES);
    if (!is_printable(value, value_size))
        return fail(reading->error, CORDON_ERROR_INVALID, "the metadata '%s' must be printable ASCII", key);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower(*letter);
    if (strings_value(reading->attributes, name))
        return 0;
    if ((reading->total_bytes += strlen(name) + value_size) > TOTAL_MAX_BYTES)
        return fail(reading->error, CORDON_ERROR_INVALID, "a file's metadata is over the limit of %d bytes",
                    TOTAL_MAX_BYTES);
    strings_add_format(reading->attributes, "%s=%s", name, value);
    return reading->attributes->failed ? fail_memory(reading->error) : 0;
}

static enum MHD_Result on_header(void *owner, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                 const char *value, size_t value_size)
{
    struct reading *reading = owner;
    (void)kind, (void)name_size;
    if (strncasecmp(name, HEADER_PREFIX, strlen(HEADER_PREFIX)) == 0)
        reading->status = add(reading, name + strlen(HEADER_PREFIX), value ? value : "", value_size);
    return reading->status < 0 ? MHD_NO : MHD_YES;
}

int envd_metadata_read(struct request *request, struct strings *attributes)
{
    struct reading reading = { .attributes = attributes, .error = &request->error };
    mhd.get_connection_values_n(request->connection, MHD_HEADER_KIND, on_header, &reading);
    return reading.status;
}

int envd_metadata_apply(cordon_file *file, const struct strings *attributes, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < attributes->count; i++) {
        char name[NAME_SIZE];
        size_t length = strcspn(attributes->items[i], "=");
        text_print(name, sizeof(name), "%.*s", (int)length, attributes->items[i]);
        status = cordon_file_set_attribute(file, name, attributes->items[i] + length + 1, error);
    }
    return status;
}

json_t *envd_metadata_json(const json_t *info)
{
    json_t *attributes = json_object_get(info, "attributes");
    AUTO_JSON json_t *metadata = attributes ? json_object() : NULL;
    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value)
        if (text_after(name, ATTRIBUTE_PREFIX))
            json_object_set(metadata, text_after(name, ATTRIBUTE_PREFIX), value);
    return json_object_size(metadata) ? take_pointer(&metadata) : NULL;
}
