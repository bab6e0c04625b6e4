#include "plan/git/config_reader.h"

#include "base/scope.h"
#include "base/text.h"
#include "plan/host_lookup.h"

#include <string.h>

void gitconfig_read_file(const char *path, gitconfig_visitor *visit, void *context)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (host_lookup_text(path, GITCONFIG_MAX_BYTES, &text) == 0)
        gitconfig_parse(cursor_over(text.data, text.size), visit, context);
}

struct reading {
    const char *home;
    gitconfig_visitor *visit;
    void *context;
    const char *path;
    unsigned depth, files;
};

static void visit_or_include(void *context, const char *key, const char *value)
{
    struct reading *reading = context;
    const char *outer = reading->path;
    char path[PATH_MAX];
    if (strcmp(key, "include.path") != 0 && !(text_after(key, "includeif.") && text_ends_with(key, ".path"))) {
        reading->visit(reading->context, key, value);
        return;
    }
    if (!gitconfig_locate(value, outer, reading->home, path))
        return;
    reading->visit(reading->context, "include.path", path);
    if (reading->depth >= GITCONFIG_MAX_DEPTH || ++reading->files >= GITCONFIG_MAX_FILES)
        return;
    reading->path = path;
    reading->depth++;
    gitconfig_read_file(path, visit_or_include, reading);
    reading->depth--;
    reading->path = outer;
}

void gitconfig_read_with_includes(const char *path, const char *home, gitconfig_visitor *visit, void *context)
{
    gitconfig_read_file(path, visit_or_include, &(struct reading){ home, visit, context, path, 0, 0 });
}
