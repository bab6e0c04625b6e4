#include "policy/provider_list.h"

#include "base/scope.h"
#include "base/text.h"
#include "build_lists.h"

#define NAME_OF(symbol, name, tier) name,
#define TIER_OF(symbol, name, tier) tier,

const char *const provider_list_names[] = { PROVIDERS(NAME_OF) NULL };
static const enum tier tiers[] = { PROVIDERS(TIER_OF) };

enum tier provider_list_tier(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        if (text_equal(provider_list_names[i], name))
            return tiers[i];
    return TIER_CONTAINER;
}
