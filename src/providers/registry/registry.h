/* Every provider of this build. */
#pragma once

#include "providers/provider.h"

enum { MAX_PROVIDERS = 16 };

/* Made from the list in providers/meson.build. Cheapest first within a tier, and NULL after the last. */
extern const struct provider *const providers[];
