#include "plan/guard_rules.h"

void guard_rules_take_over(struct plan *plan, struct guard_setup *setup)
{
    for (struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->origin == ORIGIN_PIN || entry->origin == ORIGIN_PROTECT)
            entry->idle |= guard_area_is_root(guard_setup_find_area(setup, entry->path));
    plan->guarded_count = 0;
}

bool guard_rules_need_broker(const struct plan *plan)
{
    (void)plan;
    return false;
}
