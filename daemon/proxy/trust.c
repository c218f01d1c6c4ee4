/* Issues leaf certificates, finds roots, and configures OpenSSL for both ends. */
#include "daemon/proxy/trust.h"

#include "src/base/macro.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#define LEAVES_MAX 64
#define DAY_S (24L * 60 * 60)
#define LEAF_DAYS 90
#define SERIAL_BITS 127

struct leaf {
    char host[ENDPOINT_NAME_MAX + 1];
    X509 *certificate;
};

/* Parsing a whole bundle takes tens of milliseconds, so a root is parsed when a chain names it. */
struct root {
    unsigned char *der;
    long length;
    bool stored;
};

static struct trust {
    json_t *settings;
    SSL_CTX *accepting, *connecting;
    X509 *authority;
    EVP_PKEY *authority_key, *leaf_key;
    struct leaf leaves[LEAVES_MAX];
    size_t issued;
    struct root *roots;
    size_t root_count;
} trust;

static void forget(void)
{
    json_decref(trust.settings);
    SSL_CTX_free(trust.accepting);
    SSL_CTX_free(trust.connecting);
    X509_free(trust.authority);
    EVP_PKEY_free(trust.authority_key);
    EVP_PKEY_free(trust.leaf_key);
    for (size_t i = 0; i < LEAVES_MAX; i++)
        X509_free(trust.leaves[i].certificate);
    for (size_t i = 0; i < trust.root_count; i++)
        OPENSSL_free(trust.roots[i].der);
    free(trust.roots);
    trust = (struct trust){0};
}

static BIO *open_member(const json_t *settings, const char *key)
{
    const char *text = json_string_value(json_object_get(settings, key));
    return BIO_new_mem_buf(text ? text : "", -1);
}

static bool split_roots(BIO *bundle)
{
    /* A damaged entry costs only itself. */
    while (!BIO_eof(bundle)) {
        char *label = NULL, *header = NULL;
        struct root root = {0};
        if (!PEM_read_bio(bundle, &label, &header, &root.der, &root.length))
            continue;
        OPENSSL_free(label);
        OPENSSL_free(header);
        struct root *roots = realloc(trust.roots, (trust.root_count + 1) * sizeof(root));
        if (!roots) {
            OPENSSL_free(root.der);
            return false;
        }
        trust.roots = roots;
        trust.roots[trust.root_count++] = root;
    }
    return true;
}

/* Stores the roots that contain `name`, or all for NULL. False if there is none. */
static bool store_roots(X509_NAME *name)
{
    const unsigned char *wanted = NULL;
    size_t length = 0;
    if (name && !X509_NAME_get0_der(name, &wanted, &length))
        return false;
    bool found = false;
    for (size_t i = 0; i < trust.root_count; i++) {
        struct root *root = &trust.roots[i];
        if (name && !memmem(root->der, (size_t)root->length, wanted, length))
            continue;
        found = true;
        if (root->stored)
            continue;
        X509 *parsed = d2i_X509_AUX(NULL, &(const unsigned char *){root->der}, root->length);
        root->stored =
            !parsed || X509_STORE_add_cert(SSL_CTX_get_cert_store(trust.connecting), parsed);
        X509_free(parsed);
    }
    return found;
}

static int verify_chain(X509_STORE_CTX *verification, void *unused)
{
    (void)unused;
    STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    bool found = false;
    ERR_set_mark();
    for (int i = 0; i < sk_X509_num(chain); i++)
        found |= store_roots(X509_get_issuer_name(sk_X509_value(chain, i)));
    if (!found) /* equal names can be encoded differently */
        store_roots(NULL);
    ERR_pop_to_mark();
    return X509_verify_cert(verification) > 0;
}

static int check_server_name(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    const struct endpoint *target = SSL_get_app_data(ssl);
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    struct endpoint named;
    if (!name ||
        (!endpoint_parse_host(span_of(name), &named) && strcmp(named.host, target->host) == 0))
        return SSL_TLSEXT_ERR_OK;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static const unsigned char protocols[] = "\x08http/1.1\x08http/1.0";
#define HTTP_1_1_SIZE 9

static int select_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)ssl, (void)unused;
    unsigned char *match = NULL;
    if (SSL_select_next_proto(&match, length, protocols, sizeof(protocols) - 1, offered,
                              offered_length) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_ciphersuites(/* the fastest first */
                             context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_"
                                      "POLY1305_SHA256");
    return context;
}

static bool make_contexts(void)
{
    trust.accepting = new_context(TLS_server_method());
    trust.connecting = new_context(TLS_client_method());
    if (!trust.accepting || !trust.connecting)
        return false;
    SSL_CTX_set_tlsext_servername_callback(trust.accepting, check_server_name);
    SSL_CTX_set_alpn_select_cb(trust.accepting, select_protocol, NULL);
    SSL_CTX_set_verify(trust.connecting, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(trust.connecting, verify_chain, NULL);
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(trust.connecting);
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_CTX_set_alpn_protos(trust.connecting, protocols, HTTP_1_1_SIZE) == 0;
}

static bool make_leaf_key(void)
{
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    const bool made = maker && EVP_PKEY_keygen_init(maker) > 0 &&
                      EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1) > 0 &&
                      EVP_PKEY_keygen(maker, &trust.leaf_key) > 0;
    EVP_PKEY_CTX_free(maker);
    return made;
}

bool trust_prepare(json_t *settings)
{
    if (!settings || settings == trust.settings || json_equal(settings, trust.settings))
        return settings;
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
        return false;
    forget();
    BIO *certificate = open_member(settings, "certificate"), *key = open_member(settings, "key"),
        *roots = open_member(settings, "roots");
    char no_password[] = "";
    const bool ready =
        certificate && key && roots &&
        (trust.authority = PEM_read_bio_X509(certificate, NULL, NULL, no_password)) &&
        (trust.authority_key = PEM_read_bio_PrivateKey(key, NULL, NULL, no_password)) &&
        split_roots(roots) && make_leaf_key() && make_contexts();
    BIO_free(certificate);
    BIO_free(key);
    BIO_free(roots);
    ERR_clear_error();
    if (ready)
        trust.settings = json_incref(settings);
    return ready;
}

/* As OpenSSL takes it: an IPv6 address has no brackets. */
static void bare_host(const struct endpoint *target, char host[ENDPOINT_TEXT_SIZE])
{
    const char *start = target->host + (target->host[0] == '[');
    snprintf(host, ENDPOINT_TEXT_SIZE, "%.*s", (int)strcspn(start, "]"), start);
}

static bool add_extensions(X509 *leaf, const struct endpoint *target, const char *host)
{
    char name[sizeof("DNS:") + ENDPOINT_TEXT_SIZE];
    snprintf(name, sizeof(name), "%s:%s", target->literal ? "IP" : "DNS", host);
    const struct {
        int id;
        const char *value;
    } extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid,issuer"},
        {NID_subject_alt_name, name},
    };
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, trust.authority, leaf, NULL, NULL, 0);
    bool added = true;
    for (size_t i = 0; added && i < COUNT_OF(extensions); i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        added = extension && X509_add_ext(leaf, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

static bool add_subject(X509 *leaf, int id, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(leaf), id, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static X509 *issue(const struct endpoint *target)
{
    char host[ENDPOINT_TEXT_SIZE];
    bare_host(target, host);
    X509 *leaf = X509_new();
    BIGNUM *serial = BN_new();
    const bool made = leaf && serial && X509_set_version(leaf, 2) &&
                      BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                      BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(leaf)) &&
                      X509_gmtime_adj(X509_getm_notBefore(leaf), -DAY_S) &&
                      X509_gmtime_adj(X509_getm_notAfter(leaf), LEAF_DAYS * DAY_S) &&
                      X509_set_issuer_name(leaf, X509_get_subject_name(trust.authority)) &&
                      add_subject(leaf, NID_organizationName, "sbx proxy") &&
                      (strlen(host) > ub_common_name || add_subject(leaf, NID_commonName, host)) &&
                      X509_set_pubkey(leaf, trust.leaf_key) && add_extensions(leaf, target, host) &&
                      X509_sign(leaf, trust.authority_key, EVP_sha256());
    BN_free(serial);
    if (made)
        return leaf;
    X509_free(leaf);
    return NULL;
}

static X509 *find_leaf(const struct endpoint *target)
{
    for (size_t i = 0; i < LEAVES_MAX; i++) {
        const struct leaf *leaf = &trust.leaves[i];
        if (leaf->certificate && strcmp(leaf->host, target->host) == 0 &&
            X509_cmp_current_time(X509_get0_notAfter(leaf->certificate)) > 0)
            return leaf->certificate;
    }
    struct leaf *oldest = &trust.leaves[trust.issued++ % LEAVES_MAX];
    X509_free(oldest->certificate);
    memcpy(oldest->host, target->host, sizeof(oldest->host));
    oldest->certificate = issue(target);
    return oldest->certificate;
}

SSL *trust_accept(json_t *settings, const struct endpoint *target)
{
    X509 *leaf = trust_prepare(settings) ? find_leaf(target) : NULL;
    SSL *ssl = leaf ? SSL_new(trust.accepting) : NULL;
    if (!ssl || !SSL_use_cert_and_key(ssl, leaf, trust.leaf_key, NULL, 1) ||
        !SSL_set_app_data(ssl, target)) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL *trust_connect(json_t *settings, const struct endpoint *target)
{
    char host[ENDPOINT_TEXT_SIZE];
    bare_host(target, host);
    SSL *ssl = trust_prepare(settings) ? SSL_new(trust.connecting) : NULL;
    if (!ssl ||
        !(target->literal ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host)
                          : SSL_set_tlsext_host_name(ssl, host) && SSL_set1_host(ssl, host))) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_connect_state(ssl);
    return ssl;
}
