#include "apps/common/say.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void say(const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    /* In one write, so that the command's own output cannot split the line. */
    AUTO_FREE char *line = printable ? text_format("cordon: %s\n", printable) : NULL;
    const char *shown = line ? line : "cordon: out of memory\n";
    (void)write_all(STDERR_FILENO, shown, strlen(shown));
}

void say_line(const char *line)
{
    say("%s", line);
}

void say_all(const struct strings *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        say_line(lines->items[i]);
}
