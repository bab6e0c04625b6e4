/* The first byte picks TOML or XML, and the rest is a settings file. What is written out again must read the same. */
#include "fuzz.h"

#include "base/text.h"
#include "plan/registries/toml.h"
#include "plan/registries/xml.h"

#include <string.h>

static void keep_value(void *context, const char *key, const char *value)
{
    REQUIRE(text_equal(key, "a"));
    buffer_add_format(context, "=%s", value);
}

static void check_value(void *context, const char *key, const char *value)
{
    AUTO(buffer_free) struct buffer line = { 0 };
    AUTO(buffer_free) struct buffer again = { 0 };
    (void)context;
    REQUIRE(strlen(key) <= TOML_MAX_KEY_BYTES);
    buffer_add_text(&line, "a = ");
    toml_add_string(&line, value, strlen(value));
    REQUIRE(toml_parse(line.data, line.size, keep_value, &again) == 0 && text_equal(again.data + 1, value));
}

static bool rewrite_xml(const void *bytes, size_t size, struct buffer *out)
{
    size_t line;
    struct xml *root = xml_parse(bytes, size, &line);
    xml_add(out, root);
    xml_free(root);
    return out->size > 0;
}

void fuzz_registries(struct cursor input)
{
    AUTO(buffer_free) struct buffer first = { 0 };
    AUTO(buffer_free) struct buffer second = { 0 };
    if (cursor_u8(&input) % 2 == 0) {
        AUTO_FREE char *text = fuzz_text(input);
        toml_parse(text, strlen(text), check_value, NULL);
    } else if (rewrite_xml(input.at, input.left, &first)) {
        REQUIRE(rewrite_xml(first.data, first.size, &second) && fuzz_same(&first, &second));
    }
}
