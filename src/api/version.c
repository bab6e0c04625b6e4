/* The library's version. */
#include "build_config.h"

#include <cordon.h>

const char *cordon_version(void)
{
    return CORDON_VERSION;
}
