#include "plan/registries/xml.h"

#include "base/scope.h"
#include "base/text.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

#define BLANKS " \t\r\n"

struct builder {
    XML_Parser parser;
    struct xml *root, *open;
    size_t depth;
    bool failed;
};

static void give_up(struct builder *builder)
{
    builder->failed = true;
    XML_StopParser(builder->parser, XML_FALSE);
}

static void start_element(void *context, const char *name, const char **attributes)
{
    struct builder *builder = context;
    struct xml *parent = builder->open;
    struct xml *element = builder->failed || builder->depth == XML_MAX_DEPTH ? NULL : calloc(1, sizeof(*element));
    (void)attributes;
    if (!element || !(element->name = strdup(name))) {
        free(element);
        give_up(builder);
        return;
    }
    *(!parent ? &builder->root : parent->last ? &parent->last->next : &parent->first) = element;
    if (parent)
        parent->last = element;
    element->parent = parent;
    builder->open = element;
    builder->depth++;
}

static void end_element(void *context, const char *name)
{
    struct builder *builder = context;
    (void)name;
    if (builder->failed)
        return;
    struct buffer *text = &builder->open->text;
    if (text->failed)
        give_up(builder);
    if (text->size)
        buffer_drop_front(text, strspn(text->data, BLANKS));
    while (text->size && strchr(BLANKS, text->data[text->size - 1]))
        buffer_truncate(text, text->size - 1);
    builder->open = builder->open->parent;
    builder->depth--;
}

static void add_characters(void *context, const char *bytes, int size)
{
    struct builder *builder = context;
    if (!builder->failed && builder->open)
        buffer_add(&builder->open->text, bytes, (size_t)size);
}

/* Such as windows-1252, which agrees with Latin-1 in all that a URL or a name is likely to hold. */
static int read_as_latin1(void *context, const char *name, XML_Encoding *encoding)
{
    (void)context;
    (void)name;
    for (size_t i = 0; i < COUNT_OF(encoding->map); i++)
        encoding->map[i] = (int)i;
    return XML_STATUS_OK;
}

struct xml *xml_parse(const char *bytes, size_t size, size_t *line)
{
    struct builder builder = { .parser = size <= INT_MAX ? XML_ParserCreate(NULL) : NULL };
    *line = 1;
    if (!builder.parser)
        return NULL;
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, start_element, end_element);
    XML_SetCharacterDataHandler(builder.parser, add_characters);
    XML_SetUnknownEncodingHandler(builder.parser, read_as_latin1, NULL);
    if (XML_Parse(builder.parser, bytes, (int)size, XML_TRUE) != XML_STATUS_OK || builder.failed)
        xml_free(take_pointer(&builder.root));
    *line = XML_GetCurrentLineNumber(builder.parser);
    XML_ParserFree(builder.parser);
    return builder.root;
}

void xml_free(struct xml *element)
{
    while (element) {
        struct xml *next = element->next;
        xml_free(element->first);
        free(element->name);
        buffer_free(&element->text);
        free(element);
        element = next;
    }
}

const struct xml *xml_first(const struct xml *element)
{
    return element ? element->first : NULL;
}

const struct xml *xml_child(const struct xml *element, const char *name)
{
    for (const struct xml *child = xml_first(element); child; child = child->next)
        if (text_equal(child->name, name))
            return child;
    return NULL;
}

const struct xml *xml_items(const struct xml *element, const char *name)
{
    return xml_first(xml_child(element, name));
}

const char *xml_child_text(const struct xml *element, const char *name)
{
    const struct xml *child = xml_child(element, name);
    return child && child->text.size ? child->text.data : "";
}

void xml_add_text(struct buffer *out, const char *name, const char *text)
{
    buffer_add_format(out, "<%s>", name);
    for (; *text; text++)
        if (strchr("<>&\r", *text))
            buffer_add_format(out, "&#%d;", *text);
        else
            buffer_add(out, text, 1);
    buffer_add_format(out, "</%s>\n", name);
}

void xml_add(struct buffer *out, const struct xml *element)
{
    if (element && !element->first) {
        xml_add_text(out, element->name, element->text.size ? element->text.data : "");
    } else if (element) {
        buffer_add_format(out, "<%s>\n", element->name);
        for (const struct xml *child = xml_first(element); child; child = child->next)
            xml_add(out, child);
        buffer_add_format(out, "</%s>\n", element->name);
    }
}
