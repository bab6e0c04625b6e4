/* Go: its variables, and the file that `go env -w` writes. */
#include "plan/registries/netrc.h"
#include "plan/registries/tools.h"

#include <string.h>

static const char *const keys[] = {
    "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOINSECURE", "GOVCS"
};

static void read_file(struct reader *reader)
{
    struct settings_file file;
    const char *named = reader_variable("GOENV");
    if (text_equal(named, "off") ||
        !(named ? reader_open(reader, "", named, PLACE_NAMED, &file) : reader_open_xdg(reader, "go/env", &file)))
        return;
    if (hosts_text_has_credentials(file.text))
        reader_hide(reader, &file);
    for (char *line; (line = strsep(&file.text, "\n"));) {
        const char *key = strsep(&line, "=");
        for (size_t i = 0; line && i < COUNT_OF(keys); i++)
            if (text_equal(key, keys[i]) && reader_trim(line)[0])
                reader_set(reader, &file, key, reader_trim(line));
    }
}

/* A proxy may be named without its scheme. */
static const char *as_url(struct reader *reader, const char *word)
{
    return strpbrk(word, ".:/") && !strstr(word, ":/") && word[0] != '/' ? reader_format(reader, "https://%s", word)
                                                                         : word;
}

/* `setting` is NULL for Go's own default. */
static const char *use_proxies(struct reader *reader, const char *at, const struct tool_setting *setting)
{
    struct buffer list = { 0 };
    for (size_t length; *(at += strspn(at, " \t")); at += length + (at[length] != '\0')) {
        length = strcspn(at, ",|");
        const char *url = as_url(reader, reader_format(reader, "%.*s", (int)length, at));
        if (setting)
            buffer_add_format(&list, "%s%.1s", hosts_use(reader, url, setting), at + length);
        else
            hosts_allow_reported(reader, url, "go's default");
    }
    return reader_take(reader, &list);
}

/* NAME[+KEY] [URL]. With no URL, the name is the host's. */
static const char *use_checksums(struct reader *reader, const char *value, const struct tool_setting *setting)
{
    const char *stated = strchr(value, ' ');
    const char *url = stated ? stated + strspn(stated, " ")
                             : as_url(reader, reader_format(reader, "%.*s", (int)strcspn(value, "+"), value));
    if (setting)
        url = hosts_use(reader, url, setting);
    else
        hosts_allow_reported(reader, url, "go's default");
    return stated ? reader_format(reader, "%.*s %s", (int)(stated - value), value, url) : value;
}

/* Go prints the value alone, so it is asked for JSON, where the name marks it. */
static const char *ask(struct reader *reader, const char *key)
{
    static const char *const variables[] = { "GOTOOLCHAIN=local", "GOENV=off", "GOWORK=off", NULL };
    const char *answer = tool_ask(reader, (const char *const[]){ "go", "env", "-json", key, NULL }, variables,
                                  reader_format(reader, "\"%s\": \"", key));
    if (!answer)
        tool_report_silence(reader, "go");
    return answer ? reader_format(reader, "%.*s", (int)strcspn(answer, "\""), answer) : "";
}

void go_settings_pass(struct reader *reader)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        reader_set_from_variable(reader, keys[i], keys[i], getenv(keys[i]));
    read_file(reader);
    for (size_t i = 0; i < reader->setting_count; i++) {
        const struct tool_setting *setting = &reader->settings[i];
        const char *value = setting->value;
        if (text_equal(setting->key, "GOPROXY"))
            value = use_proxies(reader, value, setting);
        else if (text_equal(setting->key, "GOSUMDB"))
            value = use_checksums(reader, value, setting);
        if (setting->is_variable)
            output_variable(reader, setting->key, value);
        else
            buffer_add_format(&text, "%s=%s\n", setting->key, value);
    }
    if (reader->unreadable)
        buffer_add_text(&text, "GOPROXY=" URL_OF_UNREADABLE "\n");
    if (reader->allows && !reader_find(reader, "GOPROXY"))
        use_proxies(reader, ask(reader, "GOPROXY"), NULL);
    if (reader->allows && !reader_find(reader, "GOSUMDB"))
        use_checksums(reader, ask(reader, "GOSUMDB"), NULL);
    netrc_pass(reader);
    output_file(reader, ".config/go/env", "GOENV", &text);
}
