#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/receipt/envelope.h"
#include "store/receipt/key.h"
#include "store/receipt/statement.h"
#include "store/receipt/verify.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#undef fail
#include <cmocka.h>

#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static char folder[PATH_MAX];
static char key_path[PATH_MAX];
static uint8_t public_key[KEY_BYTES];
static cordon_error error;

static int make_state(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/cordon-receipt-XXXXXX");
    if (!mkdtemp(folder) || setenv("CORDON_STATE_DIR", folder, 1) < 0 || !path_join(key_path, folder, KEY_FILE_NAME))
        return -1;
    return key_prepare(NULL) < 0 ? -1 : key_public(public_key, NULL);
}

static int remove_state(void **state)
{
    (void)state;
    return remove_tree(AT_FDCWD, folder);
}

static void expect_message(const char *part)
{
    if (!strstr(error.message, part))
        fail_msg("'%s' is not in '%s'", part, error.message);
}

static char *make_statement(const char *label)
{
    char id[RECEIPT_ID_SIZE];
    AUTO(statement_request_free) struct statement_request request = { .label = strdup(label) };
    AUTO_JSON json_t *result = json_pack("{ss}", "outcome", "refused");
    strings_add(&request.argv, "echo");
    char *statement = statement_make(&request, result, id, &error);
    assert_non_null(statement);
    assert_non_null(strstr(statement, id));
    return statement;
}

static char *make_receipt(void)
{
    AUTO_FREE char *statement = make_statement("\"receipt_id\":\"a label that poses as the id\"");
    char *receipt = envelope_sign(statement, &error);
    assert_non_null(receipt);
    return receipt;
}

static bool verifies(const char *receipt, size_t size)
{
    AUTO_FREE char *statement = receipt_verify(cursor_over(receipt, size), public_key, &error);
    return statement != NULL;
}

static void expect_rejected(const char *receipt, const char *message)
{
    assert_false(verifies(receipt, strlen(receipt)));
    expect_message(message);
}

static void verifying_gives_back_the_signed_bytes(void **state)
{
    (void)state;
    AUTO_FREE char *statement = make_statement("caf\xc3\xa9 \xff");
    AUTO_FREE char *receipt = envelope_sign(statement, &error);
    AUTO_FREE char *verified = receipt_verify(cursor_over(receipt, strlen(receipt)), public_key, &error);
    assert_string_equal(verified, statement);
    assert_non_null(strstr(verified, "{\"name\":\"stdout\",\"digest\":{\"sha256\":\"" EMPTY_SHA256));
}

static void change_each_byte(const char *member, const char *message)
{
    AUTO_FREE char *receipt = make_receipt();
    char *start = strstr(receipt, member) + strlen(member);
    assert_true(strcspn(start, "\"") >= 64);
    for (char *at = start; *at != '"'; at++) {
        char original = *at;
        *at = original == 'A' ? 'B' : 'A';
        expect_rejected(receipt, message);
        *at = original;
    }
    assert_true(verifies(receipt, strlen(receipt)));
}

static void any_changed_byte_of_the_payload_is_named(void **state)
{
    (void)state;
    change_each_byte("\"payload\":\"", "the payload was changed");
}

static void any_changed_byte_of_the_signature_is_named(void **state)
{
    (void)state;
    change_each_byte("\"sig\":\"", "the signature is not valid");
    change_each_byte("\"keyid\":\"", "keyid was changed");
}

static void a_cut_at_any_length_is_named(void **state)
{
    (void)state;
    AUTO_FREE char *receipt = make_receipt();
    for (size_t size = 0; size < strlen(receipt); size++) {
        assert_false(verifies(receipt, size));
        expect_message("cut short");
    }
}

static void another_key_is_named(void **state)
{
    AUTO_FREE char *receipt = make_receipt();
    assert_int_equal(remove_state(state), 0);
    assert_int_equal(make_state(state), 0);
    expect_rejected(receipt, "wrong key");
}

static void an_unknown_version_is_refused_though_well_signed(void **state)
{
    static const char *const versions[] = { "Statement/v", "receipt:v", "\"schema_version\":" };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        AUTO_FREE char *statement = make_statement("");
        strstr(statement, versions[i])[strlen(versions[i])] = '2';
        AUTO_FREE char *receipt = envelope_sign(statement, &error);
        expect_rejected(receipt, "unknown version");
    }
}

static void malformed_envelopes_are_refused(void **state)
{
#define TYPED "{\"payloadType\":\"" ENVELOPE_PAYLOAD_TYPE "\","
    static const char *const cases[][2] = {
        { "[]", "not a receipt" },
        { "hello", "not JSON" },
        { "{} {}", "not JSON" },
        { TYPED "\"payload\":\"\",\"payload\":\"\",\"signatures\":[]}", "duplicate" },
        { TYPED "\"payload\":\"e30=\",\"signatures\":[]}", "not signed" },
        { TYPED "\"payload\":\"\xc3\xa9\xc3\xa9\",\"signatures\":[{}]}", "not valid base64" },
        { TYPED "\"payload\":\"\",\"signatures\":[7,null,{\"sig\":\"\"}]}", "payload was changed" },
        { TYPED "\"payload\":\"\",\"signatures\":[0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]}", "more than 16" },
        { "{\"payloadType\":\"text/plain\",\"payload\":\"\",\"signatures\":[]}", "type is 'text/plain'" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_rejected(cases[i][0], cases[i][1]);
}

static void a_cosigned_url_safe_envelope_with_a_bom_verifies(void **state)
{
    (void)state;
    AUTO_FREE char *statement = make_statement("~~~~~~");
    AUTO_FREE char *receipt = envelope_sign(statement, &error);
    char *signatures = strchr(receipt, '[') + 1;
    assert_non_null(strpbrk(strstr(receipt, "\"payload\":"), "+/"));
    for (char *at = strstr(receipt, "\"payload\":"); (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    AUTO_FREE char *cosigned = text_format("\xef\xbb\xbf%.*s{\"keyid\":\"x\",\"sig\":\"AAAA\"},%s\r\n",
                                           (int)(signatures - receipt), receipt, signatures);
    assert_true(verifies(cosigned, strlen(cosigned)));
}

static void equal_runs_get_different_ids(void **state)
{
    char ids[2][RECEIPT_ID_SIZE];
    struct statement_request request = { 0 };
    AUTO_JSON json_t *result = json_object();
    (void)state;
    for (size_t i = 0; i < 2; i++)
        free(statement_make(&request, result, ids[i], &error));
    assert_string_not_equal(ids[0], ids[1]);
}

static void the_policy_hash_ignores_order_and_reporting(void **state)
{
    char expected[DIGEST_TEXT_SIZE];
    const char *canonical = "{\"mode\":\"strict\",\"net\":\"none\"}";
    AUTO_JSON json_t *fields = json_object();
    (void)state;
    digest_text_of(canonical, strlen(canonical), expected);
    assert_int_equal(
        statement_set_policy(fields, json_pack("{ssssss}", "net", "none", "receipt", "/r", "mode", "strict")), 0);
    assert_string_equal(json_member_text(fields, "policy_sha256"), expected);
}

static void a_key_that_others_can_read_signs_nothing(void **state)
{
    struct stat status;
    (void)state;
    assert_int_equal(stat(key_path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(chmod(key_path, 0640), 0);
    assert_int_equal(key_prepare(&error), -CORDON_ERROR_REFUSED);
    assert_null(envelope_sign("{}", &error));
    expect_message("open to other users");
}

static void a_damaged_key_is_never_replaced(void **state)
{
    struct stat status;
    (void)state;
    assert_int_equal(truncate(key_path, 100), 0);
    assert_int_equal(key_prepare(&error), -CORDON_ERROR_REFUSED);
    assert_null(envelope_sign("{}", &error));
    assert_int_equal(stat(key_path, &status), 0);
    assert_int_equal(status.st_size, 100);
}

static void only_one_public_ed25519_key_is_taken(void **state)
{
    char pem[PEM_TEXT_SIZE];
    uint8_t key[KEY_BYTES];
    (void)state;
    pem_encode(PEM_PUBLIC, public_key, pem);
    assert_int_equal(pem_decode(PEM_PUBLIC, pem, key, &error), 0);
    assert_memory_equal(key, public_key, KEY_BYTES);
    AUTO_FREE char *two = text_format("%s%s", pem, pem);
    assert_true(pem_decode(PEM_PUBLIC, two, key, &error) < 0);
    expect_message("more than one");
    strstr(pem, "K2Vw")[3] = 'u'; /* X25519 */
    assert_true(pem_decode(PEM_PUBLIC, pem, key, &error) < 0);
    expect_message("not an Ed25519 public key");
    pem_encode(PEM_PRIVATE, public_key, pem);
    assert_true(pem_decode(PEM_PUBLIC, pem, key, &error) < 0);
    expect_message("it is a private key");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_state, remove_state)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(verifying_gives_back_the_signed_bytes),
        TEST(any_changed_byte_of_the_payload_is_named),
        TEST(any_changed_byte_of_the_signature_is_named),
        TEST(a_cut_at_any_length_is_named),
        TEST(another_key_is_named),
        TEST(an_unknown_version_is_refused_though_well_signed),
        TEST(malformed_envelopes_are_refused),
        TEST(a_cosigned_url_safe_envelope_with_a_bom_verifies),
        TEST(equal_runs_get_different_ids),
        TEST(the_policy_hash_ignores_order_and_reporting),
        TEST(a_key_that_others_can_read_signs_nothing),
        TEST(a_damaged_key_is_never_replaced),
        TEST(only_one_public_ed25519_key_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
