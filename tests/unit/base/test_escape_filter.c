#include "base/escape_filter.h"
#include "base/scope.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define ST "\033\\"

/* In pieces of every size. */
static void expect_shown(const char *written, const char *expected)
{
    size_t size = strlen(written);
    for (size_t piece = 1; piece <= size; piece++) {
        AUTO(escape_filter_free) struct escape_filter filter = { 0 };
        AUTO(buffer_free) struct buffer shown = { 0 };
        for (size_t at = 0; at < size; at += piece) {
            const struct buffer *out =
                escape_filter_apply(&filter, written + at, piece < size - at ? piece : size - at);
            buffer_add(&shown, out->data, out->size);
        }
        assert_string_equal(shown.data, expected);
    }
}

static void what_stays_within_the_window_is_unchanged(void **state)
{
    static const char *const cases[] = {
        "plain\ttext\r\n\a\b\016\017",
        "é ” Ý ✳ 🙂", /* with the bytes of OSC, ST and APC within them */
        "caf\xe9 in Latin-1",
        "\033[0m\033[1;31m\033[38;2;1;2;3m\033[4:3m\033[m",
        "\033[?1049h\033[22;0;0t\033[?25l\033[2J\033[H\033[1;24r\033[2 q\033[?1006;1000h\033[>4;2m\033[?2026$p",
        "\033(0lqk\033(B\0337\0338\033M\033=\033>\033c\033#8\033%G\033[!p",
        "\033[c\033[>c\033[6n\033[18t\033[14t\033[?u",
        "\033]8;;https://example.com/a?b=c" ST "link\033]8;;" ST,
        "\033]0;✳ title\a\033kwindow" ST,
        "\033]11;?\a\033]4;1;rgb:ff/00/00" ST "\033]104\a\033]112\a\033]9;4;1;50\a\033]133;D;0\a",
        "\033P$qm" ST "\033P0;1q\"1;1;2;2#0;2;0;0;0#0~~$-" ST "\033_Ga=T,t=d,f=24,s=1,v=1;AAAA" ST,
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_shown(cases[i], cases[i]);
}

static void what_reaches_beyond_the_window_is_dropped(void **state)
{
    static const char *const cases[] = {
        /* The clipboard, in each spelling. */
        "\033]52;c;ZHVtbXk=\a",
        "\033]52;c;?" ST,
        "\033]0052;c;ZHVt\nbXk=\a",
        "\033]4294967348;c;ZHVtbXk=\a",
        "\x9d"
        "52;c;ZHVtbXk=\x9c",
        "\xc2\x9d"
        "52;c;ZHVtbXk=\xc2\x9c",
        "\033\033]52;c;ZHVtbXk=\a",
        "\033[1\033]52;c;ZHVtbXk=\a",
        "\033]0;title\033]52;c;ZHVtbXk=\a",
        "\033Ptmux;\033\033]52;c;ZHVtbXk=\a" ST,
        "\033P\033]52;c;ZHVtbXk=\a" ST,
        "\033]5522;type=read;" ST,
        "\033]1337;Copy=:ZHVtbXk=\a",
        /* Files and printers. */
        "\033]1337;File=name=YQ==:ZHVtbXk=\a",
        "\033]5113;ac=send;id=1" ST,
        "\033_Ga=T,t=t;L3RtcC9h" ST,
        "\033[5i",
        "\030",
        /* Reports that echo. */
        "\033[21t",
        "\033[021;0t",
        "\033[21 t",
        "\x9b"
        "21t",
        "\033P$qdummy" ST,
        "\033P+q64756d6d79" ST,
        "\033]50;?\a",
        "\033[1;1;1;1;1;1*y",
        "\005",
        /* The desktop, and the terminal's own settings. */
        "\033]7;file:///tmp\a",
        "\033]9;notification\a",
        "\033]633;E;dummy\a",
        "\033]133;C;cmdline=dummy\a",
        "\033[3;0;0t",
        "\033[12;2]",
        "\033P1000p" ST,
        "\033P@kitty-cmd{}" ST,
        "\033%@",
        "\033[?25;2l",
        "\033]0;a\tb\a",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer_free) struct buffer written = { 0 };
        buffer_add_format(&written, "<%s>", cases[i]);
        expect_shown(written.data, "<>");
    }
}

static void a_broken_sequence_costs_little_of_the_text_around_it(void **state)
{
    (void)state;
    expect_shown("a\x90text\xc2\x9fmore", "atextmore");
    expect_shown("â€\xc2\x9d and on", "â€ and on");
    expect_shown("\033[1\n;31mred", "\n\033[1;31mred");
    expect_shown("\033[1é", "é");
    expect_shown("\033]52;c\030text", "text");
    expect_shown("\033]0;a\xc2\x90"
                 "b\a",
                 "b\a");
    expect_shown("text\033]8;;never ended", "text");
}

static size_t shown_of_long_string(const char *start, size_t size)
{
    AUTO(escape_filter_free) struct escape_filter filter = { 0 };
    char piece[1024];
    memset(piece, '~', sizeof(piece));
    size_t shown = escape_filter_apply(&filter, start, strlen(start))->size;
    for (size_t at = 0; at < size; at += sizeof(piece)) {
        shown += escape_filter_apply(&filter, piece, sizeof(piece))->size;
        assert_true(filter.sequence.size <= (start[1] == 'P' ? ESCAPE_IMAGE_MAX_BYTES : ESCAPE_MAX_BYTES));
    }
    return shown + escape_filter_apply(&filter, ST "x", 3)->size;
}

static void only_so_much_is_held(void **state)
{
    (void)state;
    assert_int_equal(shown_of_long_string("\033]8;;", 4096), 5 + 4096 + 3);
    assert_int_equal(shown_of_long_string("\033]8;;", ESCAPE_MAX_BYTES), 1);
    assert_int_equal(shown_of_long_string("\033Pq", 1 << 20), 3 + (1 << 20) + 3);
    assert_int_equal(shown_of_long_string("\033Pq", 2 * (size_t)ESCAPE_IMAGE_MAX_BYTES), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_stays_within_the_window_is_unchanged),
        cmocka_unit_test(what_reaches_beyond_the_window_is_dropped),
        cmocka_unit_test(a_broken_sequence_costs_little_of_the_text_around_it),
        cmocka_unit_test(only_so_much_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
