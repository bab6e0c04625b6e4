#include "os/linux/proc.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

uint64_t proc_figure(const char *text, const char *name)
{
    const char *found = strstr(text, name);
    char *unit;
    uint64_t value = found ? strtoull(found + strlen(name), &unit, 10) : 0;
    return value && text_after(unit, " kB") ? value * 1024 : value;
}
