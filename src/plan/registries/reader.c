#include "plan/registries/reader.h"

#include "plan/cover.h"
#include "plan/credentials.h"
#include "plan/path_patterns.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void reader_free(struct reader *reader)
{
    for (size_t i = 0; i < reader->texts.count; i++)
        explicit_bzero(reader->texts.items[i], strlen(reader->texts.items[i]));
    strings_free(&reader->texts);
    free(reader->settings);
    free(reader->hosts);
}

void reader_fail(struct reader *reader, enum cordon_code code, const char *format, ...)
{
    char message[sizeof(reader->error->message)];
    va_list arguments;
    if (reader->status < 0)
        return;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    reader->status = fail(reader->error, code, "--allow-registry %s: %s", reader->tool, message);
}

static char *keep(struct reader *reader, char *text)
{
    strings_adopt(&reader->texts, text);
    return reader->texts.failed ? NULL : text;
}

const char *reader_format(struct reader *reader, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    text = keep(reader, vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);
    return text ? text : "";
}

const char *reader_take(struct reader *reader, struct buffer *text)
{
    const char *kept = keep(reader, buffer_take(text));
    return kept ? kept : "";
}

const char *reader_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static size_t last_blank_size(const char *text, const char *end)
{
    size_t size = strlen(NO_BREAK_SPACE);
    if ((size_t)(end - text) >= size && text_after(end - size, NO_BREAK_SPACE))
        return size;
    return end > text && strchr(BLANKS, end[-1]);
}

char *reader_trim(char *text)
{
    while (text_after(text += strspn(text, BLANKS), NO_BREAK_SPACE))
        text += strlen(NO_BREAK_SPACE);
    char *end = strchr(text, '\0');
    for (size_t blank; (blank = last_blank_size(text, end));)
        *(end -= blank) = '\0';
    return text;
}

bool reader_shows_system(const struct reader *reader)
{
    const struct plan *plan = reader->planner->plan;
    return plan->isolation.tier <= TIER_PROCESS && !plan->policy->on;
}

bool reader_is_shown(const struct reader *reader, const char *path, const char *real)
{
    const struct planner *planner = reader->planner;
    const struct plan *plan = planner->plan;
    if (plan->isolation.tier == TIER_NONE)
        return true;
    /* --home moves the home. */
    bool is_same_place = planner_name_in_home(planner, path) ? !plan->policy->home : reader_shows_system(reader);
    return is_same_place && planner_shows(planner, path) && planner_shows(planner, real) &&
           !credentials_must_stay_hidden(planner, real);
}

static bool is_denied(const struct planner *planner, const char *real)
{
    for (size_t i = 0; i < planner->policy->deny.count; i++) {
        AUTO_RESOLUTION denied;
        if (resolve_in(planner->base, planner->policy->deny.items[i], &denied) && path_within(real, denied.real))
            return true;
    }
    return path_patterns_deny(planner, real);
}

static bool may_read(struct reader *reader, const char *path, const struct resolution *found, enum settings_place place,
                     bool is_writable)
{
    const struct planner *planner = reader->planner;
    bool allows = reader->allows && place != PLACE_PROJECT;
    if (!allows && place != PLACE_NAMED && reader_is_shown(reader, path, found->real))
        return false;
    if (is_denied(planner, found->real)) {
        if (allows)
            reader_fail(reader, CORDON_ERROR_REFUSED, "it needs '%s', which --deny names", path);
        return false;
    }
    if (allows && is_writable) {
        reader_fail(reader, CORDON_ERROR_REFUSED,
                    "'%s' is in a folder that a sandbox can write, so it cannot decide what is allowed: keep it "
                    "elsewhere, or use --allow-host and --secret",
                    path);
        return false;
    }
    if (!planner_planted_link(planner, found))
        return true;
    reader->unreadable = reader_format(reader, "%s", path);
    return false;
}

static bool load(struct reader *reader, const char *real, struct settings_file *file)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (host_lookup_text(real, SETTINGS_MAX_BYTES, &text) < 0) {
        if (errno == EFBIG)
            reader_reject(reader, file->path, "it is larger than 1 MiB");
        return false;
    }
    size_t mark = text.size && text_after(text.data, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    file->size = text.size - mark;
    file->text = keep(reader, buffer_take(&text));
    if (file->text)
        file->text += mark;
    return file->text != NULL;
}

bool reader_open(struct reader *reader, const char *folder, const char *name, enum settings_place place,
                 struct settings_file *file)
{
    char path[PATH_MAX];
    char current[PATH_MAX];
    char joined[PATH_MAX];
    struct stat status;
    if (reader->status < 0 || (!folder[0] && name[0] != '/' && place != PLACE_NAMED))
        return false;
    if (!text_print(joined, sizeof(joined), "%s%s%s", name[0] == '/' ? "" : folder,
                    name[0] != '/' && folder[0] ? "/" : "", name) ||
        (joined[0] != '/' && !getcwd(current, sizeof(current))) ||
        !path_join(path, joined[0] == '/' ? "/" : current, joined) || host_lookup_status(path, &status) < 0)
        return false;
    AUTO_RESOLUTION found;
    if (!resolve(path, &found) || !S_ISREG(found.status.st_mode))
        return false;
    bool is_writable =
        planner_may_be_tampered(reader->planner, found.real) || planner_writable_link(reader->planner, &found);
    *file = (struct settings_file){ reader_format(reader, "%s", path),
                                    .is_foreign = is_writable || place == PLACE_PROJECT };
    return may_read(reader, path, &found, place, is_writable) && load(reader, found.real, file);
}

bool reader_open_xdg(struct reader *reader, const char *name, struct settings_file *file)
{
    const char *named = reader_variable("XDG_CONFIG_HOME");
    if (named)
        return reader_open(reader, named, name, PLACE_NAMED, file);
    return reader_open(reader, reader->planner->host_home, reader_format(reader, ".config/%s", name), PLACE_USUAL,
                       file);
}

void reader_reject(struct reader *reader, const char *path, const char *why)
{
    reader->unreadable = path;
    if (reader->allows)
        reader_fail(reader, CORDON_ERROR_INVALID, "cannot read '%s': %s", path, why);
}

void reader_hide(struct reader *reader, const struct settings_file *file)
{
    AUTO_RESOLUTION found = { 0 };
    AUTO(strings_free) struct strings paths = { 0 };
    if (!reader->allows || file->is_foreign || !resolve(file->path, &found))
        return;
    planner_find_visible(reader->planner, found.real, false, &paths);
    if (paths.count)
        cover_hidden(reader->planner, &found, ORIGIN_CREDENTIAL);
}

const struct tool_setting *reader_find(const struct reader *reader, const char *key)
{
    for (size_t i = 0; i < reader->setting_count; i++)
        if (strcmp(reader->settings[i].key, key) == 0)
            return &reader->settings[i];
    return NULL;
}

const char *reader_value(const struct reader *reader, const char *key)
{
    const struct tool_setting *setting = reader_find(reader, key);
    return setting ? setting->value : NULL;
}

static void set(struct reader *reader, struct tool_setting setting)
{
    struct tool_setting *place = (struct tool_setting *)reader_find(reader, setting.key);
    if (place && !text_equal(place->source, setting.source))
        return;
    if (!place && reader->setting_count == SETTINGS_MAX_COUNT) {
        reader_reject(reader, setting.source, "it has more than 4096 settings for registries");
        return;
    }
    if (!place && !(place = array_append(&reader->settings, &reader->setting_count, sizeof(*place)))) {
        reader->texts.failed = true;
        return;
    }
    *place = setting;
    place->key = reader_format(reader, "%s", setting.key);
    place->value = reader_format(reader, "%s", setting.value);
}

void reader_set(struct reader *reader, const struct settings_file *file, const char *key, const char *value)
{
    set(reader, (struct tool_setting){ key, value, file->path, .is_foreign = file->is_foreign });
}

void reader_set_from_variable(struct reader *reader, const char *name, const char *key, const char *value)
{
    if (value && value[0])
        set(reader, (struct tool_setting){ key, value, reader_format(reader, "%s", name), .is_variable = true });
}
