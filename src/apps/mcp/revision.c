#include "apps/mcp/revision.h"

#include "base/scope.h"
#include "base/text.h"

static const struct revision revisions[] = {
    { "2026-07-28", .has_annotations = true, .has_progress_message = true, .has_titles = true, .omits_unknown_id = true,
      .is_stateless = true },
    { "2025-11-25", .has_annotations = true, .has_progress_message = true, .has_titles = true,
      .omits_unknown_id = true },
    { "2025-06-18", .has_annotations = true, .has_progress_message = true, .has_titles = true },
    { "2025-03-26", .has_batches = true, .has_annotations = true, .has_progress_message = true },
    { .name = "2024-11-05" },
};

const struct revision *revision_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        if (text_equal(revisions[i].name, name))
            return &revisions[i];
    return NULL;
}

const struct revision *revision_negotiate(const char *name)
{
    const struct revision *revision = revision_find(name);
    if (!revision)
        revision = revisions;
    while (revision->is_stateless)
        revision++;
    return revision;
}

json_t *revision_names(void)
{
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        json_array_append_new(names, json_string(revisions[i].name));
    return names;
}
