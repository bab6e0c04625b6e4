#include "protocol/learn.h"

#include <stdlib.h>
#include <string.h>

void learn_entry_put(struct buffer *body, const struct learn_entry *entry)
{
    buffer_put_string(body, entry->name);
    buffer_put_string(body, entry->link_text);
    buffer_put_u32(body, entry->mode);
    buffer_put_u64(body, entry->size_bytes);
    buffer_put_u64(body, (uint64_t)entry->modified.tv_sec);
    buffer_put_u32(body, (uint32_t)entry->modified.tv_nsec);
}

bool learn_entry_get(struct cursor *body, struct learn_entry *entry)
{
    entry->name = cursor_string(body);
    entry->link_text = cursor_string(body);
    entry->mode = cursor_u32(body);
    entry->size_bytes = cursor_u64(body);
    entry->modified.tv_sec = (time_t)cursor_u64(body);
    entry->modified.tv_nsec = cursor_u32(body);
    return !body->failed && entry->name[0] && !strchr(entry->name, '/');
}

static bool is_in_word(uint8_t byte)
{
    return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static int compare_word(const void *key, const void *item)
{
    const struct cursor *word = key;
    const char *name = *(char *const *)item;
    int order = strncmp((const char *)word->at, name, word->left);
    return order ? order : -(name[word->left] != '\0');
}

void learn_find_names(const struct strings *names, struct cursor text, void (*found)(void *owner, size_t index),
                      void *owner)
{
    while (names->count && text.left) {
        size_t length = 0;
        while (length < text.left && is_in_word(text.at[length]))
            length++;
        struct cursor word = cursor_slice(&text, length ? length : 1);
        char **match = length ? bsearch(&word, names->items, names->count, sizeof(char *), compare_word) : NULL;
        if (match)
            found(owner, (size_t)(match - names->items));
    }
}
