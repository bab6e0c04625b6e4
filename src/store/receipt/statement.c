#include "store/receipt/statement.h"

#include "base/scope.h"
#include "base/text.h"
#include "build_config.h"
#include "os/clock.h"
#include "store/receipt/digest.h"

#include <string.h>

#define ID_MEMBER "\"receipt_id\":\""
#define BLANK_ID "00000000000000000000000000000000"

enum { ID_DIGITS = RECEIPT_ID_SIZE - 1 };

/* Every receipt has these, so that a reader never has to tell a missing member from a null one. */
static const char *const result_members[] = {
    "outcome",     "exit_code", "signal",   "error",         "wall_ms",          "cpu_ms", "peak_memory_bytes",
    "mode",        "tier",      "provider", "enforcement",   "policy_sha256",    "grants", "devices",
    "energy",      "denials",   "streams",  "staged_change", "denials_observed", "step",   "held",
    "cannot_undo",
};

void statement_request_free(struct statement_request *request)
{
    strings_free(&request->argv);
    strings_free(&request->env_names);
    free(take_pointer(&request->label));
    free(take_pointer(&request->cwd));
}

int statement_set_policy(json_t *fields, json_t *policy)
{
    static const char *const reporting[] = { "schema_version", "result", "receipt", "label", "name" };
    AUTO_JSON json_t *grants = policy;
    char hash[DIGEST_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(reporting); i++)
        json_object_del(grants, reporting[i]);
    AUTO_FREE char *text = json_dumps(grants, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    if (!text)
        return -1;
    digest_text_of(text, strlen(text), hash);
    if (json_object_set_new(fields, "policy_sha256", json_string(hash)) < 0)
        return -1;
    return json_object_set(fields, "grants", grants);
}

/* JSON cannot hold an argument that is not UTF-8, so the exact bytes get a digest of their own. */
static json_t *command_digest(const struct strings *argv)
{
    struct digest digest;
    char text[DIGEST_TEXT_SIZE];
    if (argv->count == 0)
        return json_null();
    digest_begin(&digest);
    for (size_t i = 0; i < argv->count; i++)
        digest_add(&digest, argv->items[i], strlen(argv->items[i]) + 1);
    digest_text(&digest, text);
    return json_string(text);
}

static json_t *empty_streams(void)
{
    AUTO_JSON json_t *empty = digest_json_of(NULL, 0);
    return json_pack("{sOsOsO}", "stdin", empty, "stdout", empty, "stderr", empty);
}

static json_t *make_predicate(const struct statement_request *request, const json_t *result, const char *nonce)
{
    AUTO_JSON json_t *predicate =
        json_pack("{si ss ss ss so so so so so so so}", "schema_version", SCHEMA_VERSION, "receipt_id", BLANK_ID,
                  "nonce", nonce, "cordon_version", CORDON_VERSION, "label", json_text(request->label), "started_at",
                  json_timestamp(request->started_at_ms), "finished_at", json_timestamp(clock_wall_ms()), "command",
                  request->argv.count ? json_texts(&request->argv) : json_null(), "command_sha256",
                  command_digest(&request->argv), "command_env", json_texts(&request->env_names), "command_cwd",
                  json_text(request->cwd));
    int status = json_object_update_missing(predicate, (json_t *)result);
    if (!json_object_get(predicate, "streams") && text_equal(json_member_text(result, "outcome"), "refused"))
        status |= json_object_set_new(predicate, "streams", empty_streams());
    for (size_t i = 0; i < COUNT_OF(result_members); i++)
        if (!json_object_get(predicate, result_members[i]))
            status |= json_object_set_new(predicate, result_members[i], json_null());
    return status == 0 ? take_pointer(&predicate) : NULL;
}

static int add_subject(json_t *subjects, const char *name, const char *sha256)
{
    return sha256 ? json_array_append_new(subjects, json_pack("{sss{ss}}", "name", name, "digest", "sha256", sha256))
                  : 0;
}

/* What the run produced. in-toto wants at least one subject, so a run whose output is unknown names its command. */
static json_t *make_subjects(const json_t *predicate)
{
    static const char *const outputs[] = { "stdout", "stderr", "terminal_output" };
    AUTO_JSON json_t *subjects = json_array();
    const json_t *streams = json_object_get(predicate, "streams");
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        status |= add_subject(subjects, outputs[i], json_member_text(json_object_get(streams, outputs[i]), "sha256"));
    status |=
        add_subject(subjects, "staged_change", json_member_text(json_object_get(predicate, "staged_change"), "sha256"));
    if (json_array_size(subjects) == 0)
        status |= add_subject(subjects, "command", json_member_text(predicate, "command_sha256"));
    return status == 0 ? take_pointer(&subjects) : NULL;
}

/* Hashes the statement as if its id were blank. Returns the id's offset, or 0. No user's text comes before it. */
static size_t compute_id(const char *text, size_t size, char hash[DIGEST_TEXT_SIZE])
{
    const char *member = strstr(text, ID_MEMBER);
    size_t offset = member ? (size_t)(member - text) + strlen(ID_MEMBER) : 0;
    if (!member || size - offset < ID_DIGITS)
        return 0;
    struct digest digest;
    digest_begin(&digest);
    digest_add(&digest, text, offset);
    digest_add(&digest, BLANK_ID, ID_DIGITS);
    digest_add(&digest, text + offset + ID_DIGITS, size - offset - ID_DIGITS);
    digest_text(&digest, hash);
    return offset;
}

char *statement_make(const struct statement_request *request, const json_t *result, char id[RECEIPT_ID_SIZE],
                     cordon_error *error)
{
    char nonce[RECEIPT_ID_SIZE];
    char hash[DIGEST_TEXT_SIZE];
    if (text_random(nonce, sizeof(nonce), error) < 0)
        return NULL;
    AUTO_JSON json_t *predicate = make_predicate(request, result, nonce);
    char *text = json_finish(json_pack("{ss so ss sO}", "_type", STATEMENT_TYPE, "subject", make_subjects(predicate),
                                       "predicateType", PREDICATE_TYPE, "predicate", predicate),
                             error);
    if (!text)
        return NULL;
    size_t offset = compute_id(text, strlen(text), hash);
    memcpy(text + offset, hash, ID_DIGITS);
    memcpy(id, hash, ID_DIGITS);
    id[ID_DIGITS] = '\0';
    return text;
}

bool statement_matches_id(const struct buffer *payload)
{
    char hash[DIGEST_TEXT_SIZE];
    size_t offset = payload->size ? compute_id(payload->data, payload->size, hash) : 0;
    return offset && memcmp(payload->data + offset, hash, ID_DIGITS) == 0;
}

static int check_version(const json_t *statement, const char *member, const char *known, cordon_error *error)
{
    const char *stated = json_member_text(statement, member);
    if (text_equal(stated, known))
        return 0;
    return fail(error, CORDON_ERROR_INVALID, "unknown version: the %s is '%.80s', and this Cordon reads '%s'", member,
                stated ? stated : "", known);
}

json_t *statement_parse(struct cursor text, cordon_error *error)
{
    json_error_t cause;
    AUTO_JSON json_t *statement =
        json_loadb(text.left ? (const char *)text.at : "", text.left, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
    if (!statement) {
        error_set(error, CORDON_ERROR_INVALID, "the statement is not JSON: %s", cause.text);
        return NULL;
    }
    if (check_version(statement, "_type", STATEMENT_TYPE, error) < 0 ||
        check_version(statement, "predicateType", PREDICATE_TYPE, error) < 0)
        return NULL;
    json_int_t version = json_integer_value(json_object_get(json_object_get(statement, "predicate"), "schema_version"));
    if (version == SCHEMA_VERSION)
        return take_pointer(&statement);
    error_set(error, CORDON_ERROR_INVALID, "unknown version: the schema_version is %lld, and this Cordon reads %d",
              (long long)version, SCHEMA_VERSION);
    return NULL;
}
