/* u8 size of each write | a command's output, on its way to a terminal. */
#include "fuzz.h"

#include "base/escape_filter.h"
#include "base/path_words.h"
#include "base/screen_state.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

static void filter_in_pieces(struct cursor input, size_t piece, struct buffer *shown)
{
    AUTO(escape_filter_free) struct escape_filter filter = { 0 };
    buffer_add(shown, "", 0);
    while (input.left) {
        size_t size = piece < input.left ? piece : input.left;
        const struct buffer *output = escape_filter_apply(&filter, cursor_bytes(&input, size), size);
        AUTO(escape_filter_free) struct escape_filter again = { 0 };
        escape_filter_apply(&again, output->data, output->size);
        REQUIRE(again.state == 0); /* no piece ends within a sequence */
        buffer_add(shown, output->data, output->size);
    }
}

/* Looks at the bytes alone, without the filter's parser. */
static void check_harmless(const struct buffer *shown)
{
    for (size_t i = 0, length; i < shown->size; i += length ? length : 1) {
        const char *at = shown->data + i;
        length = text_utf8_length(at, shown->size - i);
        const char *c1 = length == 0 ? at : at[0] == '\xc2' ? at + 1 : "";
        REQUIRE(!c1[0] || !strchr("\x90\x98\x9b\x9c\x9d\x9e\x9f", c1[0]));
        REQUIRE(at[0] != '\030');
        if (text_after(at, "\033]")) {
            long number = strtol(at + 2, NULL, 10);
            REQUIRE(number <= 19 ? number != 7 : number == 66 || (number >= 104 && number <= 133));
        }
        REQUIRE(!text_after(at, "\033\033") && !text_after(at, "\033Pt") && !text_after(at, "\033[21t"));
    }
}

static struct screen_state follow_in_pieces(struct cursor input, size_t piece)
{
    struct screen_state screen = { 0 };
    while (input.left) {
        size_t size = piece < input.left ? piece : input.left;
        screen_state_follow(&screen, cursor_bytes(&input, size), size);
    }
    return screen;
}

static void check_screen(struct cursor input, size_t piece)
{
    struct screen_state whole = follow_in_pieces(input, SIZE_MAX);
    struct screen_state pieces = follow_in_pieces(input, piece);
    REQUIRE(screen_state_is_at_rest(&whole) == screen_state_is_at_rest(&pieces) && whole.moved_up == pieces.moved_up);
}

static void check_path(void *owner, const char *path)
{
    (void)owner;
    REQUIRE(path[0] == '/' && strlen(path) < PATH_MAX && !strstr(path, "/../") && !strstr(path, "//"));
}

void fuzz_terminal(struct cursor input)
{
    AUTO(buffer_free) struct buffer whole = { 0 };
    AUTO(buffer_free) struct buffer pieces = { 0 };
    size_t piece = (size_t)cursor_u8(&input) + 1;
    filter_in_pieces(input, SIZE_MAX, &whole);
    filter_in_pieces(input, piece, &pieces);
    REQUIRE(fuzz_same(&whole, &pieces));
    check_harmless(&whole);
    check_screen(input, piece);
    if (input.left)
        path_words_find(&(struct path_words){ "/a/b", "/home", check_path, NULL, piece % 2 }, (const char *)input.at,
                        input.left);
}
