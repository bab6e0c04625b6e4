#include "os/signal_name.h"

#include "base/units.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

int signal_name_parse(const char *text)
{
    uint64_t number;
    if (parse_count(text, &number, NULL) == 0 && number > 0 && number < NSIG)
        return (int)number;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int known = 1; known < NSIG; known++)
        if (sigabbrev_np(known) && strcasecmp(name, sigabbrev_np(known)) == 0)
            return known;
    return 0;
}
