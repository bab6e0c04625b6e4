/* Follows a program's output far enough to tell whether a line of someone else's could be put in without harm. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed is a screen on which nothing has been written. */
struct screen_state {
    bool moved_up; /* the cursor has gone back to an earlier line, as for a repaint. Its owner may clear this. */
    /* The rest is screen_state.c's. */
    bool line_has_text, cursor_has_moved; /* from the line's start */
    bool alternate_screen, cursor_hidden;
    uint8_t parser;
    uint8_t parameter_size;
    char parameters[32];
};

void screen_state_follow(struct screen_state *screen, const char *bytes, size_t size);
/* Between escape sequences, on the ordinary screen, and with the cursor shown. */
bool screen_state_is_plain(const struct screen_state *screen);
/* That, and at the start of an empty line. */
bool screen_state_is_at_rest(const struct screen_state *screen);
