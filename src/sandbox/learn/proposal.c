#include "sandbox/learn/proposal.h"

#include "base/text.h"
#include "sandbox/learn/yaml_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 1024 };

void proposal_note(struct proposal *proposal, const char *format, ...)
{
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (proposal->notes.count < PROPOSAL_MAX_NOTES)
        strings_add(&proposal->notes, text);
    else
        proposal->dropped_notes++;
    proposal->failed |= proposal->notes.failed;
}

void proposal_add(struct proposal *proposal, const char *key, const char *value, const char *reason_format, ...)
{
    char reason[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, reason_format);
    (void)vsnprintf(reason, sizeof(reason), reason_format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < proposal->count; i++)
        if (text_equal(proposal->items[i].key, key) && text_equal(proposal->items[i].value, value))
            return;
    if (!yaml_text_can_hold(value)) {
        proposal_note(proposal, "%s is not UTF-8, which a policy file cannot hold: pass it to --%s", value, key);
    } else if (proposal->count == PROPOSAL_MAX_ENTRIES) {
        proposal->dropped_entries++;
    } else {
        struct proposed *item = array_append(&proposal->items, &proposal->count, sizeof(*item));
        if (item)
            *item = (struct proposed){ key, strdup(value), strdup(reason) };
        proposal->failed |= !item || !item->value || !item->reason;
    }
}

void proposal_free(struct proposal *proposal)
{
    for (size_t i = 0; i < proposal->count; i++) {
        free(proposal->items[i].value);
        free(proposal->items[i].reason);
    }
    free(proposal->items);
    strings_free(&proposal->notes);
}
