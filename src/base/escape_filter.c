/* Bytes are first joined into characters, because 0x9d is both the C1 control that starts an OSC and a part of many
 * characters in UTF-8. The characters then go through a reduced form of the parser that terminals have (ECMA-48). */
#include "base/escape_filter.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

enum state { TEXT, ESCAPE, CONTROL_SEQUENCE, OSC_START, STRING, STRING_ESCAPE };
enum { ENQ = 0x05, BEL = 0x07, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f, C1_OFFSET = 0x40 };
enum { NUMBER_MAX_DIGITS = 6 };

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
/* What follows ESC to start a DCS, SOS, OSC, PM or APC, or the title of a window in screen. */
#define STRING_STARTS "PX]^_k"

static bool is_among(int byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool consists_of(const char *text, const char *set)
{
    return !text[strspn(text, set)];
}

/* Reads past a number. Returns -1 for one so long that terminals might disagree on it, and 0 for none. */
static long take_number(const char **text)
{
    size_t length = strspn(*text, DIGITS);
    long number = length > NUMBER_MAX_DIGITS ? -1 : length ? strtol(*text, NULL, 10) : 0;
    *text += length;
    return number;
}

/* Those that are left out choose an encoding in which other bytes are controls, or print, or open files. */
static bool allows_escape(const char *body)
{
    if (!body[1])
        return is_among(body[0], "6789=>DEHMNOZcgno|~");
    return is_among(body[0], " #()*+-./") || text_equal(body, "%G");
}

/* The VT52 and Tektronix modes read other sequences than these. */
static bool changes_emulation(const char *modes)
{
    for (; *modes; modes += *modes != '\0') {
        long mode = take_number(&modes);
        if (mode < 0 || mode == 2 || mode == 38)
            return true;
    }
    return false;
}

static bool allows_control_sequence(const char *body)
{
    const char *function = body + strspn(body, DIGITS ":;<=>?");
    char final = body[strlen(body) - 1];
    if (final == 't') {
        /* Sizes may be asked for, and titles saved and restored. The rest move the window or type its title. */
        long operation = take_number(&body);
        return (operation >= 14 && operation <= 19) || operation == 22 || operation == 23;
    }
    if (body[0] == '?' && is_among(final, "hl"))
        return !changes_emulation(body + 1);
    /* The printer, the Linux console's settings, and a checksum by which the screen can be read. */
    return !is_among(final, "i]") && !text_equal(function, "*y") && strlen(function) <= 2;
}

static bool allows_osc(const char *body)
{
    static const char colour[] = DIGITS LETTERS " #./:;?";
    static const struct {
        long first, last;
        const char *start, *characters; /* of what follows the number; NULL for any text */
    } allowed[] = {
        { 0, 2, ";", NULL },               /* the title */
        { 4, 5, ";", colour },             /* the palette */
        { 8, 8, ";", NULL },               /* a link */
        { 9, 9, ";4;", DIGITS ";" },       /* a progress bar */
        { 10, 19, ";", colour },           /* the colours of text, background and cursor */
        { 66, 66, ";", NULL },             /* text of another size */
        { 104, 105, "", DIGITS ";" },      /* the palette's reset */
        { 110, 119, "", ";" },             /* the colours' reset */
        { 133, 133, ";", DIGITS "ABCD;" }, /* where a prompt is */
    };
    long number = take_number(&body);
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (number >= allowed[i].first && number <= allowed[i].last && text_after(body, allowed[i].start))
            return !allowed[i].characters || consists_of(body, allowed[i].characters);
    return false;
}

static bool is_sixel_image(const char *body)
{
    return body[strspn(body, DIGITS ";")] == 'q';
}

/* Terminals have answered a request for a setting that they do not know with the request's own text. */
static bool allows_dcs(const char *body)
{
    static const char *const requests[] = { "$qm", "$qr", "$qs", "$q q", "$q\"p", "$q\"q" };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (text_equal(body, requests[i]))
            return true;
    return is_sixel_image(body);
}

/* An image in kitty's protocol, unless the terminal is to fetch it from a file or from shared memory. */
static bool allows_apc(const char *body)
{
    size_t keys_length = strcspn(body, ";");
    for (size_t i = 1; i < keys_length; i++)
        if (text_after(body + i, "t=") && body[i + 2] != 'd')
            return false;
    return body[0] == 'G' && consists_of(body, DIGITS LETTERS "+,-/;=");
}

static bool allows_string(const char *sequence)
{
    switch (sequence[1]) {
    case ']':
        return allows_osc(sequence + 2);
    case 'P':
        return allows_dcs(sequence + 2);
    case '_':
        return allows_apc(sequence + 2);
    default:
        return sequence[1] == 'k';
    }
}

static void keep_pending(struct escape_filter *filter, const char *bytes, size_t size)
{
    struct buffer *sequence = &filter->sequence;
    size_t total = sequence->size + size;
    if (!filter->rejected && sequence->size <= ESCAPE_MAX_BYTES && total > ESCAPE_MAX_BYTES)
        filter->rejected = sequence->data[1] != 'P' || !is_sixel_image(sequence->data + 2);
    filter->rejected |= total > ESCAPE_IMAGE_MAX_BYTES;
    if (!filter->rejected)
        buffer_add(sequence, bytes, size);
    filter->rejected |= sequence->failed;
}

static void end_sequence(struct escape_filter *filter)
{
    struct buffer *sequence = &filter->sequence;
    if (sequence->failed || sequence->size > ESCAPE_MAX_BYTES)
        buffer_free(sequence);
    buffer_truncate(sequence, 0);
    filter->rejected = false;
    filter->state = TEXT;
}

/* `allows` gets the sequence from `offset` on. */
static void judge(struct escape_filter *filter, bool (*allows)(const char *), size_t offset, const char *terminator)
{
    if (!filter->rejected && allows(filter->sequence.data + offset)) {
        buffer_add(&filter->output, filter->sequence.data, filter->sequence.size);
        buffer_add_text(&filter->output, terminator);
    }
    end_sequence(filter);
}

static void begin_sequence(struct escape_filter *filter)
{
    end_sequence(filter);
    keep_pending(filter, "\033", 1);
    filter->state = ESCAPE;
}

static void take_in_sequence(struct escape_filter *filter, char byte)
{
    bool first = filter->state == ESCAPE && filter->sequence.size == 1;
    keep_pending(filter, &byte, 1);
    if (first && byte == '[')
        filter->state = CONTROL_SEQUENCE;
    else if (first && is_among(byte, STRING_STARTS))
        filter->state = byte == ']' ? OSC_START : STRING;
    else if (filter->state == ESCAPE && byte >= '0')
        judge(filter, allows_escape, 1, "");
    else if (byte >= '@')
        judge(filter, allows_control_sequence, 2, "");
}

static bool is_osc(const struct escape_filter *filter)
{
    return filter->sequence.size >= 2 && filter->sequence.data[1] == ']';
}

static void take_in_string(struct escape_filter *filter, const char *character, size_t size)
{
    uint8_t byte = (uint8_t)character[0];
    if (byte == BEL && is_osc(filter)) {
        judge(filter, allows_string, 0, "\a");
    } else if (byte != '\r' && byte != '\n') { /* with which images are wrapped */
        filter->rejected |= byte < ' ' || (byte >= DEL && size == 1);
        keep_pending(filter, character, size);
    }
}

/* A character other than a C1 control, or a byte that is no part of one. */
static void take_character(struct escape_filter *filter, const char *character, size_t size)
{
    uint8_t byte = (uint8_t)character[0];
    if (filter->state == STRING_ESCAPE && byte == '\\') {
        judge(filter, allows_string, 0, "\033\\");
        return;
    }
    /* This is also how what is wrapped for tmux or screen loses its wrapping, and is judged by itself. */
    if (filter->state == STRING_ESCAPE)
        begin_sequence(filter);
    /* An OSC without a number may have no terminator either, and would swallow the text after it. */
    if (filter->state == OSC_START && is_among(byte, DIGITS))
        filter->state = STRING;
    if (filter->state == OSC_START || byte == CAN || byte == SUB || (byte > DEL && filter->state != STRING))
        end_sequence(filter);

    if (byte == ESC && filter->state == STRING)
        filter->state = STRING_ESCAPE;
    else if (byte == ESC)
        begin_sequence(filter);
    else if (filter->state == STRING)
        take_in_string(filter, character, size);
    else if (filter->state != TEXT && byte >= ' ' && byte < DEL)
        take_in_sequence(filter, (char)byte);
    else if (byte != CAN && byte != ENQ) /* the one starts a ZMODEM transfer, and the other types the answerback */
        buffer_add(&filter->output, character, size);
}

/* No C1 control that starts a sequence is passed on, in UTF-8 or as a single byte. A stray one is more common than a
 * meant one, so only what follows a CSI or an OSC is dropped with it: a string of any other kind is left as text. */
static void take_unit(struct escape_filter *filter, const char *unit, size_t size)
{
    uint8_t last = (uint8_t)unit[size - 1];
    bool is_c1 = (size == 1 || (uint8_t)unit[0] == 0xc2) && last >= 0x80 && last < 0xa0;
    char after_escape = (char)(last - C1_OFFSET);
    if (is_c1 && is_among(after_escape, "[]\\")) {
        take_character(filter, "\033", 1);
        take_character(filter, &after_escape, 1);
        filter->rejected = filter->state != TEXT;
        return;
    }
    if (is_c1)
        end_sequence(filter);
    if (!is_c1 || !is_among(after_escape, STRING_STARTS))
        take_character(filter, unit, size);
}

static void release_character(struct escape_filter *filter)
{
    size_t size = filter->character_size;
    size_t step = text_utf8_length(filter->character, size) ? size : 1;
    filter->character_size = 0;
    for (size_t i = 0; i < size; i += step)
        take_unit(filter, filter->character + i, step);
}

static void take_byte(struct escape_filter *filter, char byte)
{
    if (((uint8_t)byte & 0xc0) != 0x80)
        release_character(filter);
    filter->character[filter->character_size++] = byte;
    uint8_t lead = (uint8_t)filter->character[0];
    if (filter->character_size == (lead < 0xc2 || lead > 0xf4 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4))
        release_character(filter);
}

static size_t count_plain(const char *bytes, size_t size)
{
    size_t count = 0;
    while (count < size && ((bytes[count] >= ' ' && bytes[count] < DEL) || bytes[count] == '\n'))
        count++;
    return count;
}

const struct buffer *escape_filter_apply(struct escape_filter *filter, const char *bytes, size_t size)
{
    buffer_free(&filter->output);
    for (size_t at = 0; at < size;) {
        size_t plain = filter->state == TEXT && !filter->character_size ? count_plain(bytes + at, size - at) : 0;
        if (plain)
            buffer_add(&filter->output, bytes + at, plain);
        else
            take_byte(filter, bytes[at]);
        at += plain ? plain : 1;
    }
    return &filter->output;
}

void escape_filter_free(struct escape_filter *filter)
{
    buffer_free(&filter->sequence);
    buffer_free(&filter->output);
    *filter = (struct escape_filter){ 0 };
}
