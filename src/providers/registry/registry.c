#include "providers/registry/registry.h"

#include "build_lists.h"

#define DECLARE(symbol, name, tier) extern const struct provider provider_##symbol;
#define LIST(symbol, name, tier) &provider_##symbol,

PROVIDERS(DECLARE)

const struct provider *const providers[] = { PROVIDERS(LIST) NULL };
