/* The verbs verify and key. */
#include "api/operator.h"
#include "apps/cli/output.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_NOT_VERIFIED = 1, KEY_FILE_MAX_BYTES = 64 * 1024 };

static const struct {
    const char *flag, *stream;
} checks[] = {
    { "stdin", "stdin" },
    { "stdout", "stdout" },
    { "stderr", "stderr" },
    { "terminal-output", "terminal_output" },
};

static int open_input(const char *path, cordon_error *error)
{
    int fd =
        text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? fail_errno(error, "open '%s'", path) : fd;
}

/* PowerShell saves what it redirects as UTF-16. Keys and receipts are ASCII, so each second byte can be dropped. */
static void narrow_utf16(struct buffer *text)
{
    bool little = text->size >= 2 && memcmp(text->data, "\xff\xfe", 2) == 0;
    bool big = text->size >= 2 && memcmp(text->data, "\xfe\xff", 2) == 0;
    if (!little && !big)
        return;
    size_t size = 0;
    for (size_t i = 2; i + 1 < text->size; i += 2)
        text->data[size++] = (char)(text->data[i + little] ? '?' : text->data[i + big]);
    buffer_truncate(text, size);
}

static int read_input(const char *path, size_t max_bytes, struct buffer *text, cordon_error *error)
{
    AUTO_CLOSE int fd = open_input(path, error);
    if (fd < 0)
        return fd;
    if (read_all(fd, max_bytes, text) < 0)
        return errno == EFBIG ? fail(error, CORDON_ERROR_LIMIT, "'%s' is larger than %zu KiB", path, max_bytes / 1024)
                              : fail_errno(error, "read '%s'", path);
    buffer_add(text, "", 0);
    narrow_utf16(text);
    return text->failed ? fail_memory(error) : 0;
}

static int reject(struct call *call, const char *path)
{
    if (call->error.code != CORDON_ERROR_INVALID) {
        error_prefix(&call->error, "cannot verify '%s'", path);
        return -call->error.code;
    }
    say("'%s' fails verification: %s", path, call->error.message);
    return EXIT_NOT_VERIFIED;
}

static int check_files(struct call *call, const char *statement)
{
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        AUTO(strings_free) struct strings paths = { 0 };
        call_flag_values(call, checks[i].flag, &paths);
        if (paths.failed)
            return fail_memory(&call->error);
        for (size_t j = 0; j < paths.count; j++) {
            AUTO_CLOSE int fd = open_input(paths.items[j], &call->error);
            if (fd < 0)
                return fd;
            if (cordon_receipt_check(statement, checks[i].stream, fd, &call->error) < 0)
                return reject(call, paths.items[j]);
        }
    }
    return 0;
}

/* Text as it is, and anything else as JSON. */
static void show(struct table *table, const char *name, const json_t *value)
{
    AUTO_FREE char *json = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    if (value && !json_is_null(value))
        table_add(table, name, json ? json : json_string_value(value));
}

static void show_summary(const char *statement)
{
    static const char *const members[] = { "label",  "command", "started_at", "outcome",  "exit_code",
                                           "signal", "mode",    "tier",       "provider", "policy_sha256" };
    AUTO_JSON json_t *parsed = json_loads(statement, JSON_ALLOW_NUL, NULL);
    const json_t *predicate = json_object_get(parsed, "predicate");
    struct table table = { .columns = 2 };
    show(&table, "verified", json_object_get(predicate, "receipt_id"));
    for (size_t i = 0; i < COUNT_OF(members); i++)
        show(&table, members[i], json_object_get(predicate, members[i]));
    const json_t *notices = json_object_get(predicate, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        show(&table, "notice", json_array_get(notices, i));
    table_print(&table);
}

static int show_json(struct call *call, const char *statement)
{
    AUTO_FREE char *report = text_format("{\"schema_version\":%d,\"statement\":%s}", SCHEMA_VERSION, statement);
    return report ? print_json(call, report) : fail_memory(&call->error);
}

static int verify(struct call *call)
{
    AUTO(buffer_free) struct buffer receipt = { 0 };
    AUTO(buffer_free) struct buffer key = { 0 };
    const char *path = call->operands.items[0];
    const char *key_path = call_flag(call, "key");
    if (read_input(path, OPERATOR_RECEIPT_MAX_BYTES, &receipt, &call->error) < 0 ||
        (key_path && read_input(key_path, KEY_FILE_MAX_BYTES, &key, &call->error) < 0))
        return -call->error.code;
    const char *trusted = key_path && !key.data ? "" : key.data;
    AUTO_FREE char *statement = cordon_receipt_verify(receipt.data, receipt.size, trusted, &call->error);
    int status = statement ? check_files(call, statement) : reject(call, path);
    if (status != 0)
        return status;
    if (call_flag(call, "json"))
        return show_json(call, statement);
    show_summary(statement);
    return 0;
}

const struct verb verb_verify = {
    .name = "verify",
    .usage = "RECEIPT [--key PEM]",
    .summary = "check a receipt's signature, and files against it",
    .flags = (const struct flag[]){ { "key", "PEM", "the file with the trusted public key; by default your own" },
                                    { "stdin", "FILE", "must be what the command was given" },
                                    { "stdout", "FILE", "must be what the command wrote" },
                                    { "stderr", "FILE", "must be what the command wrote there" },
                                    { "terminal-output", "FILE", "must be what the command's terminal showed" },
                                    FLAG_JSON,
                                    { 0 } },
    .min_operands = 1,
    .max_operands = 1,
    .run = verify,
};

static int print_key(struct call *call)
{
    AUTO_JSON json_t *report = operator_key(&call->error);
    if (!report || call_flag(call, "json"))
        return print_report(call, report);
    bool printed = fputs(json_member_text(report, "public_key"), stdout) >= 0 && fflush(stdout) == 0;
    return printed ? 0 : fail_errno(&call->error, "print the key");
}

const struct verb verb_key = {
    .name = "key",
    .usage = "",
    .summary = "print the public key that checks your receipts",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .run = print_key,
};
