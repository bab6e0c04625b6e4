/* pip: its variables and its pip.conf files. A key is SECTION.NAME, and a variable's has no section. */
#include "base/words.h"
#include "plan/registries/netrc.h"
#include "plan/registries/tools.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r\n"

static const char *const url_names[] = { "index-url", "extra-index-url", "find-links", NULL };
static const char *const other_names[] = { "no-index", "trusted-host", "cert", NULL };

static const char *name_of(const struct tool_setting *setting)
{
    return strrchr(setting->key, '.') + 1;
}

/* The name as pip normalizes it; NULL if it has nothing to do with registries. */
static const char *known_name(char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    name += text_after(name, "--") ? 2 : 0;
    if (text_equal(name, "pypi-url"))
        return "index-url";
    return words_contain(url_names, name) || words_contain(other_names, name) ? name : NULL;
}

static void read_variables(struct reader *reader)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        char name[32];
        int length = (int)strcspn(*assignment, "=");
        if (!text_after(*assignment, "PIP_") || !(*assignment)[length] ||
            !text_print(name, sizeof(name), "%.*s", length, *assignment))
            continue;
        const char *variable = reader_format(reader, "%s", name);
        const char *known = known_name(name + strlen("PIP_"));
        if (known)
            reader_set_from_variable(reader, variable, reader_format(reader, ".%s", known), *assignment + length + 1);
    }
}

/* The option that is being read. Lines that are indented further continue its value. */
struct option {
    const char *section, *name;
    size_t indent;
    bool is_open;
    struct buffer value;
};

static void finish_option(struct reader *reader, const struct settings_file *file, struct option *option)
{
    const char *value = reader_take(reader, &option->value);
    const struct tool_setting *above =
        option->name ? reader_find(reader, reader_format(reader, ".%s", option->name)) : NULL;
    if (option->name && !above && value[strspn(value, BLANKS)])
        reader_set(reader, file, reader_format(reader, "%s.%s", option->section, option->name),
                   value + strspn(value, BLANKS));
    option->name = NULL;
    option->is_open = false;
}

static bool read_line(struct reader *reader, const struct settings_file *file, char *line, struct option *option)
{
    size_t indent = strspn(line, " \t");
    line = reader_trim(line);
    if (!line[0] || strchr("#;", line[0]))
        return true;
    if (option->is_open && indent > option->indent) {
        buffer_add_format(&option->value, " %s", line);
        return true;
    }
    finish_option(reader, file, option);
    char *end = line[0] == '[' ? strrchr(line, ']') : strpbrk(line, "=:");
    if (!end || (line[0] != '[' && !option->section))
        return false;
    *end = '\0';
    if (line[0] == '[') {
        option->section = line + 1;
        return true;
    }
    *option = (struct option){ option->section, known_name(reader_trim(line)), indent, .is_open = true };
    buffer_add_text(&option->value, reader_trim(end + 1));
    return true;
}

static void read_file(struct reader *reader, struct settings_file *file)
{
    struct option option = { 0 };
    bool is_valid = strlen(file->text) == file->size;
    if (hosts_text_has_credentials(file->text))
        reader_hide(reader, file);
    for (char *line; is_valid && (line = strsep(&file->text, "\r\n"));)
        is_valid = read_line(reader, file, line, &option);
    finish_option(reader, file, &option);
    if (!is_valid)
        reader_reject(reader, file->path, "a line is neither a [section] nor a setting in one");
}

/* A virtual environment's pip.conf is a project's, and is shown with that environment. */
static void read_files(struct reader *reader)
{
    struct settings_file file;
    const char *named = reader_variable("PIP_CONFIG_FILE");
    const char *shared = reader_variable("XDG_CONFIG_DIRS");
    if (text_equal(named, "/dev/null")) {
        output_variable(reader, "PIP_CONFIG_FILE", named);
        return;
    }
    if (named && reader_open(reader, "", named, PLACE_NAMED, &file)) {
        read_file(reader, &file);
    } else {
        if (reader_open_xdg(reader, "pip/pip.conf", &file))
            read_file(reader, &file);
        if (reader_open(reader, reader->planner->host_home, ".pip/pip.conf", PLACE_USUAL, &file))
            read_file(reader, &file);
    }
    if (reader_open(reader, "/etc", "pip.conf", PLACE_USUAL, &file))
        read_file(reader, &file);
    for (const char *at = shared ? shared : "/etc/xdg"; *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (reader_open(reader, reader_format(reader, "%.*s", (int)strcspn(at, ":"), at), "pip/pip.conf",
                        shared ? PLACE_NAMED : PLACE_USUAL, &file))
            read_file(reader, &file);
}

static bool has_setting(const struct reader *reader, const char *name)
{
    for (size_t i = 0; i < reader->setting_count; i++) {
        const char *key = reader->settings[i].key;
        if (text_equal(name_of(&reader->settings[i]), name) &&
            (key[0] == '.' || text_after(key, "global.") || text_after(key, "install.")))
            return true;
    }
    return false;
}

/* The public index keeps its files on a second host, which is needed also where the user names that index. */
static void allow_default(struct reader *reader)
{
    static const char script[] = "from pip._internal.models.index import PyPI\n"
                                 "print('index:', PyPI.simple_url, 'https://' + PyPI.file_storage_domain)";
    struct registry_host host;
    bool is_used = !has_setting(reader, "index-url");
    const char *answer =
        tool_ask(reader, (const char *const[]){ "python3", "-I", "-B", "-c", script, NULL }, NULL, "\nindex: ");
    const char *files = answer ? strchr(answer, ' ') : NULL;
    if (!files) {
        if (is_used)
            tool_report_silence(reader, "python3 with pip");
        return;
    }
    const char *index = reader_format(reader, "%.*s", (int)(files - answer), answer);
    if (is_used)
        hosts_allow_reported(reader, index, "pip's default");
    if (hosts_parse(index, &host) && hosts_contain(reader, &host))
        hosts_allow_reported(reader, files + 1, "pip's host for the files of its default");
}

static bool is_in_section(const struct tool_setting *setting, const struct tool_setting *other)
{
    size_t length = (size_t)(name_of(other) - other->key);
    return name_of(setting) == setting->key + length && strncmp(setting->key, other->key, length) == 0;
}

/* A section may stand in a file only once. */
static void write_sections(const struct reader *reader, struct buffer *text)
{
    const struct tool_setting *end = reader->settings + reader->setting_count;
    for (const struct tool_setting *first = reader->settings; first < end; first++) {
        const struct tool_setting *earlier = reader->settings;
        while (!is_in_section(earlier, first))
            earlier++;
        if (first->is_variable || earlier != first)
            continue;
        buffer_add_format(text, "[%.*s]\n", (int)(name_of(first) - 1 - first->key), first->key);
        for (const struct tool_setting *setting = first; setting < end; setting++)
            if (is_in_section(setting, first) && !strpbrk(setting->value, "\r\n"))
                buffer_add_format(text, "%s = %s\n", name_of(setting), setting->value);
    }
}

static void replace_values(struct reader *reader)
{
    const char *copy = NULL;
    for (size_t i = 0; i < reader->setting_count; i++)
        if (words_contain(url_names, name_of(&reader->settings[i])))
            reader->settings[i].value = hosts_use_list(reader, BLANKS, &reader->settings[i]);
    if (reader->allows)
        allow_default(reader);
    netrc_pass(reader);
    for (size_t i = 0; i < reader->setting_count; i++) {
        struct tool_setting *setting = &reader->settings[i];
        if (text_equal(name_of(setting), "cert") && (copy || (copy = output_authority(reader, setting->value, NULL))))
            setting->value = copy;
    }
}

void pip_settings_pass(struct reader *reader)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    read_variables(reader);
    read_files(reader);
    replace_values(reader);
    for (size_t i = 0; i < reader->setting_count; i++)
        if (reader->settings[i].is_variable)
            output_variable(reader, reader->settings[i].source, reader->settings[i].value);
    if (reader->unreadable)
        buffer_add_text(&text, "[global]\nindex-url = " URL_OF_UNREADABLE "\n");
    else if (reader->setting_count)
        write_sections(reader, &text);
    output_file(reader, ".config/pip/pip.conf", "PIP_CONFIG_FILE", &text);
}
