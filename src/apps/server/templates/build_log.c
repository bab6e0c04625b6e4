#include "apps/server/templates/build_log.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Output ends at the first of these sizes. The rest is room for the steps and the failure. */
enum { OUTPUT_MAX_BYTES = 2 << 20, LOG_MAX_BYTES = 16 << 20, LINE_MAX_BYTES = 4096 };

static const char *file_name(const char *id, char name[NAME_MAX])
{
    text_print(name, NAME_MAX, "%s.log", id ? id : "");
    return name;
}

int build_log_create(struct build_log *log, int folder, const char *id, cordon_error *error)
{
    char name[NAME_MAX];
    log->fd = openat(folder, file_name(id, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return log->fd < 0 || flock(log->fd, LOCK_EX) < 0 ? fail_errno(error, "make the build's log") : 0;
}

void build_log_close(struct build_log *log)
{
    close_fd(&log->fd);
    buffer_free(&log->line);
}

/* A build does not fail for want of a log. */
static void append(struct build_log *log, const char *level, const char *message, size_t size)
{
    char *entry = json_finish(json_pack("{so ss ss so}", "timestamp", json_timestamp(clock_wall_ms()), "level", level,
                                        "step", log->step, "message", json_text_sized(message, size)),
                              NULL);
    AUTO_FREE char *line = entry ? text_format("%s\n", entry) : NULL;
    free(entry);
    if (line && log->size + strlen(line) <= LOG_MAX_BYTES && write_all(log->fd, line, strlen(line)) == 0)
        log->size += strlen(line);
}

void build_log_add(struct build_log *log, const char *level, const char *format, ...)
{
    char message[LINE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    append(log, level, message, strlen(message));
}

static void end_line(struct build_log *log)
{
    if (log->line.size && !log->line.failed && log->size < OUTPUT_MAX_BYTES) {
        append(log, "info", log->line.data, log->line.size);
        if (log->size >= OUTPUT_MAX_BYTES)
            build_log_add(log, "warn", "the log has reached %d MiB: further output is left out",
                          OUTPUT_MAX_BYTES >> 20);
    }
    buffer_truncate(&log->line, 0);
}

void build_log_output(struct build_log *log, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && log->size < OUTPUT_MAX_BYTES; i++) {
        bool is_break = bytes[i] == '\n' || bytes[i] == '\r';
        if (is_break || log->line.size == LINE_MAX_BYTES)
            end_line(log);
        if (!is_break && bytes[i])
            buffer_add(&log->line, &bytes[i], 1);
    }
    if (size == 0)
        end_line(log);
}

bool build_log_was_removed(const struct build_log *log)
{
    struct stat status;
    return fstat(log->fd, &status) == 0 && status.st_nlink == 0;
}

/* Where that cannot be told, as when descriptors have run out, the build is left alone. */
bool build_log_is_held(int folder, const char *id)
{
    char name[NAME_MAX];
    AUTO_CLOSE int fd = openat(folder, file_name(id, name), O_RDONLY | O_CLOEXEC);
    return fd < 0 ? errno != ENOENT : flock(fd, LOCK_SH | LOCK_NB) < 0;
}

void build_log_remove(int folder, const char *id)
{
    char name[NAME_MAX];
    unlinkat(folder, file_name(id, name), 0);
}

static int rank(const char *level)
{
    static const char *const levels[] = { "debug", "info", "warn", "error" };
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (text_equal(level, levels[i]))
            return (int)i;
    return -1;
}

json_t *build_log_read(int folder, const char *id, const char *level, size_t offset, size_t limit, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char name[NAME_MAX];
    if (level && rank(level) < 0) {
        error_set(error, CORDON_ERROR_INVALID, "'level' must be debug, info, warn or error");
        return NULL;
    }
    if (file_read(folder, file_name(id, name), LOG_MAX_BYTES, &text) < 0 && errno != ENOENT) {
        error_set_errno(error, "read the build's log");
        return NULL;
    }
    AUTO_JSON json_t *entries = json_array();
    for (char *line = text.data, *end; line && json_array_size(entries) < limit && (end = strchr(line, '\n'));
         line = end + 1) {
        /* Clients ask five times a second, so what is only skipped is not parsed. */
        AUTO_JSON json_t *entry = offset && !level ? NULL : json_loadb(line, (size_t)(end - line), 0, NULL);
        if (level && rank(json_member_text(entry, "level")) < rank(level))
            continue;
        if (offset)
            offset--;
        else if (entry && json_array_append(entries, entry) < 0)
            return NULL;
    }
    return take_pointer(&entries);
}
