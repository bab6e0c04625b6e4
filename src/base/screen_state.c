#include "base/screen_state.h"

#include <stdlib.h>
#include <string.h>

enum parser { TEXT, ESCAPE, CONTROL_SEQUENCE, STRING };
enum { BEL = 0x07, ESC = 0x1b };
enum { MODE_CURSOR = 25, MODE_OLD_SCREEN = 47, MODE_SCREEN = 1047, MODE_SCREEN_AND_CURSOR = 1049 };

static void set_private_modes(struct screen_state *screen, bool on)
{
    for (char *at = screen->parameters; *at;) {
        long mode = strtol(at + 1, &at, 10);
        if (mode == MODE_CURSOR)
            screen->cursor_hidden = !on;
        if (mode == MODE_OLD_SCREEN || mode == MODE_SCREEN || mode == MODE_SCREEN_AND_CURSOR)
            screen->alternate_screen = on;
    }
}

static void end_control_sequence(struct screen_state *screen, char final)
{
    screen->parameters[screen->parameter_size] = '\0';
    if (screen->parameters[0] == '?' && (final == 'h' || final == 'l'))
        set_private_modes(screen, final == 'h');
    else if (final == 'K' && !screen->cursor_has_moved) /* as a progress bar is wiped */
        screen->line_has_text = false;
    else if (strchr("ABCDEFGHdf`", final))
        screen->cursor_has_moved = screen->line_has_text = true;
    screen->moved_up |= strchr("AFHdf", final) != NULL;
    screen->parser = TEXT;
}

static void take_text(struct screen_state *screen, char byte)
{
    if (byte == '\n')
        screen->cursor_has_moved = screen->line_has_text = false;
    else if (byte == '\r')
        screen->cursor_has_moved = false;
    else if (byte != BEL)
        screen->cursor_has_moved = screen->line_has_text = true;
}

static void take_after_escape(struct screen_state *screen, char byte)
{
    if (byte == 'c')
        *screen = (struct screen_state){ 0 };
    screen->moved_up |= byte == 'M' || byte == '8';
    screen->parameter_size = 0;
    screen->parser = byte == '[' ? CONTROL_SEQUENCE : strchr("PX]^_k", byte) ? STRING : byte < '0' ? ESCAPE : TEXT;
}

static void take_byte(struct screen_state *screen, char byte)
{
    bool is_printable = byte >= ' ' && byte <= '~';
    if (byte == ESC) {
        screen->parser = ESCAPE;
    } else if (screen->parser == STRING) {
        screen->parser = byte == BEL ? TEXT : STRING;
    } else if (screen->parser == TEXT || !is_printable) {
        screen->parser = TEXT;
        take_text(screen, byte);
    } else if (screen->parser == ESCAPE) {
        take_after_escape(screen, byte);
    } else if (byte >= '@') {
        end_control_sequence(screen, byte);
    } else if (screen->parameter_size < sizeof(screen->parameters) - 1) {
        screen->parameters[screen->parameter_size++] = byte;
    }
}

/* Only the last character that shows counts, so bulk output need not be read byte by byte. Returns the text's length.
 */
static size_t take_plain(struct screen_state *screen, const char *bytes, size_t size)
{
    const char *escape = memchr(bytes, ESC, size);
    size_t length = escape ? (size_t)(escape - bytes) : size;
    size_t shown = length;
    while (shown > 0 && (bytes[shown - 1] == '\r' || bytes[shown - 1] == BEL))
        shown--;
    for (size_t i = shown ? shown - 1 : 0; i < length; i++)
        take_text(screen, bytes[i]);
    return length;
}

void screen_state_follow(struct screen_state *screen, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        if (screen->parser == TEXT)
            at += take_plain(screen, bytes + at, size - at);
        if (at < size)
            take_byte(screen, bytes[at++]);
    }
}

bool screen_state_is_plain(const struct screen_state *screen)
{
    return screen->parser == TEXT && !screen->alternate_screen && !screen->cursor_hidden;
}

bool screen_state_is_at_rest(const struct screen_state *screen)
{
    return screen_state_is_plain(screen) && !screen->line_has_text && !screen->cursor_has_moved;
}
