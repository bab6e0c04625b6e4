#include "base/words.h"

#include "base/scope.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SPACES " \t\r\n"

static const char *const switch_words[] = { "false", "true", "no", "yes", "off", "on", "0", "1", NULL };

/* Not strcasecmp: in a Turkish locale "STRICT" is not "strict". */
static bool equals_ignoring_case(const char *text, const char *word)
{
    for (text += strspn(text, SPACES); *word; text++, word++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *word)
            return false;
    return text[strspn(text, SPACES)] == '\0';
}

static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (equals_ignoring_case(text, words[i]))
            return i;
    return -1;
}

int parse_choice(const char *text, const char *const *choices, cordon_error *error)
{
    int index = find_word(text, choices);
    if (index >= 0)
        return index;
    AUTO(buffer_free) struct buffer valid = { 0 };
    struct nearest nearest = { .typed = text };
    words_offer(choices, &nearest);
    words_join(choices, ", ", &valid);
    /* A "false" is no misspelling, and the choice that looks most like it may mean the opposite. */
    if (nearest.best && find_word(text, switch_words) < 0)
        buffer_add_format(&valid, "; did you mean '%s'?", nearest.best);
    if (valid.failed)
        return fail_memory(error);
    return fail(error, CORDON_ERROR_INVALID, "'%.64s' is not one of %s", text, valid.data);
}

int parse_switch(const char *text, bool *on, cordon_error *error)
{
    int index = find_word(text, switch_words);
    if (index < 0)
        return fail(error, CORDON_ERROR_INVALID, "'%.64s' is neither true nor false", text);
    *on = index % 2;
    return 0;
}

int check_name(const char *text, cordon_error *error)
{
    size_t length = strspn(text, LETTERS DIGITS "._-");
    if (text[length] || length > NAME_MAX_LENGTH || strspn(text, LETTERS DIGITS) == 0)
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.80s' is not a valid name: use up to %d letters, digits, '.', '_' and '-', starting with a "
                    "letter or digit",
                    text, NAME_MAX_LENGTH);
    return 0;
}

bool is_identifier(const char *text, size_t length)
{
    return length > 0 && strspn(text, LETTERS "_") > 0 && strspn(text, LETTERS DIGITS "_") >= length;
}

bool words_contain(const char *const *words, const char *text)
{
    while (*words && strcmp(*words, text) != 0)
        words++;
    return *words != NULL;
}

void words_join(const char *const *words, const char *separator, struct buffer *out)
{
    for (size_t i = 0; words[i]; i++)
        buffer_add_format(out, "%s%s", i ? separator : "", words[i]);
}

void words_quote(const char *text, struct buffer *out)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@%,";
    const char *quote = text[0] && !text[strspn(text, plain)] ? "" : "'";
    buffer_add_text(out, quote);
    for (; *text; text++)
        buffer_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_add_text(out, quote);
}

void words_offer(const char *const *words, struct nearest *nearest)
{
    for (; *words; words++)
        nearest_offer(nearest, *words);
}

int fail_unknown(cordon_error *error, const char *what, const struct nearest *nearest)
{
    if (!nearest->best)
        return fail(error, CORDON_ERROR_INVALID, "unknown %s '%.64s'", what, nearest->typed);
    return fail(error, CORDON_ERROR_INVALID, "unknown %s '%.64s'; did you mean '%s'?", what, nearest->typed,
                nearest->best);
}
