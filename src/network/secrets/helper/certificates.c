#include "network/secrets/helper/certificates.h"

#include "base/address.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/secrets/secret_list.h"

#include <openssl/x509v3.h>
#include <pthread.h>

enum { SERIAL_BITS = 127, VALID_DAYS_BEFORE = 7, VALID_DAYS_AFTER = 365 };

/* As ALPN lists it. HTTP/2 is not rewritten, so it is not agreed on. */
static const unsigned char http_1_1[] = "\x08http/1.1";

static X509 *authority;
static EVP_PKEY *authority_key, *host_key;
static SSL_CTX *for_clients, *for_servers;

static bool believes_system_file;
static char *believed;
static struct server_trust server_trust[SERVER_TRUST_MAX_COUNT];
static size_t server_trust_count;

/* One for each subset of `server_trust`. Parsing the authorities takes tens of milliseconds, which the gate must not
 * wait for, so the first connection that needs one makes it. */
static X509_STORE *stores[1 << SERVER_TRUST_MAX_COUNT];
static pthread_mutex_t stores_lock = PTHREAD_MUTEX_INITIALIZER;

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *argument)
{
    (void)session;
    (void)argument;
    return SSL_select_next_proto((unsigned char **)chosen, chosen_size, http_1_1, sizeof(http_1_1) - 1, offered,
                                 offered_size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

bool certificates_set_authority(struct cursor *body)
{
    struct cursor key = cursor_slice(body, cursor_u32(body));
    const unsigned char *certificate = body->at;
    authority_key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &key.at, (long)key.left);
    authority = d2i_X509(NULL, &certificate, (long)body->left);
    host_key = EVP_EC_gen("P-256");
    for_clients = new_context(TLS_server_method());
    if (!authority_key || !authority || !host_key || !for_clients)
        return false;
    SSL_CTX_set_options(for_clients, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(for_clients, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(for_clients, 0);
    SSL_CTX_set_alpn_select_cb(for_clients, choose_protocol, NULL);
    return true;
}

bool certificates_set_trust(struct cursor *body)
{
    believes_system_file = cursor_u8(body);
    believed = strdup(cursor_string(body));
    for_servers = new_context(TLS_client_method());
    if (!believed || !for_servers)
        return false;
    SSL_CTX_set_verify(for_servers, SSL_VERIFY_PEER, NULL);
    /* As curl and Go do: any certificate that the user trusts ends a chain. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(for_servers), X509_V_FLAG_PARTIAL_CHAIN);
    return SSL_CTX_set_alpn_protos(for_servers, http_1_1, sizeof(http_1_1) - 1) == 0;
}

bool certificates_add_server_trust(struct cursor *body)
{
    if (server_trust_count == SERVER_TRUST_MAX_COUNT)
        return false;
    struct server_trust *trust = &server_trust[server_trust_count++];
    cursor_strings(body, &trust->servers);
    trust->authorities = strdup(cursor_string(body));
    return trust->authorities && !trust->servers.failed && !body->failed;
}

static void add_authorities(X509_STORE *store, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    for (X509 *each; text && (each = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL)); X509_free(each))
        X509_STORE_add_cert(store, each);
    BIO_free(text);
}

/* What cannot be loaded is not believed, and the handshake says so. */
static X509_STORE *make_store(unsigned subset)
{
    X509_STORE *store = X509_STORE_new();
    X509_LOOKUP *folder = store ? X509_STORE_add_lookup(store, X509_LOOKUP_hash_dir()) : NULL;
    if (!folder)
        return store;
    X509_LOOKUP_add_dir(folder, NULL, X509_FILETYPE_DEFAULT);
    add_authorities(store, believed);
    for (size_t i = 0; i < server_trust_count; i++)
        if (subset & 1U << i)
            add_authorities(store, server_trust[i].authorities);
    if (believes_system_file)
        X509_STORE_load_file(store, X509_get_default_cert_file());
    return store;
}

static X509_STORE *store_for(const char *target)
{
    unsigned subset = 0;
    for (size_t i = 0; i < server_trust_count; i++)
        subset |= (unsigned)strings_contain(&server_trust[i].servers, target) << i;
    pthread_mutex_lock(&stores_lock);
    if (!stores[subset])
        stores[subset] = make_store(subset);
    X509_STORE *store = stores[subset];
    pthread_mutex_unlock(&stores_lock);
    return store;
}

static bool is_address(const char *host)
{
    return address_parse(host, &(struct address){ 0 });
}

static bool add_extensions(X509 *certificate, const char *host)
{
    char name[sizeof("DNS:") + HOST_NAME_SIZE];
    text_print(name, sizeof(name), "%s:%s", is_address(host) ? "IP" : "DNS", host);
    const struct {
        int id;
        const char *value;
    } extensions[] = {
        { NID_subject_alt_name, name },
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_key_usage, "critical,digitalSignature" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid" },
    };
    X509V3_CTX context = { 0 };
    X509V3_set_ctx(&context, authority, certificate, NULL, NULL, 0);
    bool added = true;
    for (size_t i = 0; added && i < COUNT_OF(extensions); i++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    bool is_set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                  BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return is_set;
}

/* The subject has no common name, which holds only 64 bytes and which no client still reads. */
static bool issue(X509 *certificate, const char *host)
{
    return X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_organizationName, MBSTRING_ASC,
                                      (const unsigned char *)"Cordon", -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(authority)) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -VALID_DAYS_BEFORE, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS_AFTER, 0, NULL) &&
           X509_set_pubkey(certificate, host_key) && add_extensions(certificate, host) &&
           X509_sign(certificate, authority_key, EVP_sha256()) > 0;
}

static SSL *unless_failed(SSL *session, bool succeeded)
{
    if (succeeded)
        return session;
    SSL_free(session);
    return NULL;
}

SSL *certificates_session_with_client(const char *host)
{
    SSL *session = SSL_new(for_clients);
    X509 *certificate = X509_new();
    bool is_ready = session && certificate && issue(certificate, host) && SSL_use_certificate(session, certificate) &&
                    SSL_use_PrivateKey(session, host_key);
    X509_free(certificate);
    if (is_ready)
        SSL_set_accept_state(session);
    return unless_failed(session, is_ready);
}

SSL *certificates_session_with_server(const char *host, const char *target)
{
    X509_STORE *store = store_for(target);
    SSL *session = store ? SSL_new(for_servers) : NULL;
    if (!session || !SSL_set1_verify_cert_store(session, store))
        return unless_failed(session, false);
    SSL_set_connect_state(session);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return unless_failed(session, is_address(host)
                                      ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host)
                                      : SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}
