#include "tests/integration/network/tls-peer.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#define DAY_S (24L * 60 * 60)

static void extend(X509 *certificate, X509 *issuer, int id, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, id, value);
    ck_assert(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

static struct identity make_unsigned(const char *title, long days)
{
    struct identity made = {X509_new(), NULL};
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    ck_assert(EVP_PKEY_keygen_init(maker) > 0 &&
              EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1) > 0 &&
              EVP_PKEY_keygen(maker, &made.key) > 0);
    EVP_PKEY_CTX_free(maker);
    X509 *certificate = made.certificate;
    ck_assert(X509_set_version(certificate, 2) && X509_set_pubkey(certificate, made.key) &&
              ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), -9 * DAY_S) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY_S) &&
              X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                         MBSTRING_ASC, (const unsigned char *)title, -1, -1, 0));
    extend(certificate, certificate, NID_subject_key_identifier, "hash");
    return made;
}

static struct identity sign(struct identity made, struct identity issuer)
{
    /* Listed, so that the leak checker finds them. */
    static struct identity all[256];
    static size_t count;
    ck_assert(count < COUNT_OF(all) &&
              X509_set_issuer_name(made.certificate, X509_get_subject_name(issuer.certificate)) &&
              X509_sign(made.certificate, issuer.key, EVP_sha256()));
    all[count] = made;
    return all[count++];
}

struct identity make_authority(const char *title)
{
    const struct identity made = make_unsigned(title, 1);
    extend(made.certificate, made.certificate, NID_basic_constraints, "critical,CA:TRUE");
    extend(made.certificate, made.certificate, NID_key_usage, "critical,keyCertSign");
    return sign(made, made);
}

struct identity make_server(struct identity issuer, const char *name, long days)
{
    const struct identity made = make_unsigned("a server", days);
    extend(made.certificate, issuer.certificate, NID_subject_alt_name, name);
    extend(made.certificate, issuer.certificate, NID_authority_key_identifier, "keyid");
    return sign(made, issuer);
}

static json_t *take_text(BIO *bio)
{
    char *text = NULL;
    const long length = BIO_get_mem_data(bio, &text);
    json_t *string = json_stringn(text, (size_t)length);
    BIO_free(bio);
    return string;
}

json_t *make_tls_settings(struct identity authority, struct identity root)
{
    BIO *certificate = BIO_new(BIO_s_mem()), *key = BIO_new(BIO_s_mem()),
        *roots = BIO_new(BIO_s_mem());
    ck_assert(PEM_write_bio_X509(certificate, authority.certificate) &&
              PEM_write_bio_PrivateKey(key, authority.key, NULL, NULL, 0, NULL, NULL) &&
              PEM_write_bio_X509(roots, make_authority("another root").certificate) &&
              BIO_puts(roots, "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n") &&
              PEM_write_bio_X509(roots, root.certificate) && BIO_puts(roots, "# the end\n"));
    return json_pack("{s:o, s:o, s:o}", "certificate", take_text(certificate), "key",
                     take_text(key), "roots", take_text(roots));
}

static SSL *new_end(const SSL_METHOD *method, int fd)
{
    SSL_CTX *context = SSL_CTX_new(method);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    ck_assert(ssl && SSL_set_fd(ssl, fd));
    return ssl;
}

/* After a call that returned `result`: waits briefly if it is to be made again. */
static bool must_repeat(SSL *ssl, int result, int64_t deadline)
{
    const int error = SSL_get_error(ssl, result);
    ERR_clear_error();
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
        return false;
    REQUIRE(now_ms() < deadline, "gave up waiting for the proxy");
    testbed_turn();
    const short event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    poll(&(struct pollfd){.fd = SSL_get_fd(ssl), .events = event}, 1, 2);
    return true;
}

struct secure_ends shake_hands(struct ends ends, const char *host, struct identity trusted,
                               struct identity server)
{
    struct secure_ends secure = {.client = new_end(TLS_client_method(), ends.client),
                                 .server = new_end(TLS_server_method(), ends.server)};
    X509_VERIFY_PARAM *checks = SSL_get0_param(secure.client);
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_X509_STRICT);
    SSL_set_verify(secure.client, SSL_VERIFY_PEER, NULL);
    ck_assert(X509_STORE_add_cert(SSL_CTX_get_cert_store(SSL_get_SSL_CTX(secure.client)),
                                  trusted.certificate));
    ck_assert(
        X509_VERIFY_PARAM_set1_ip_asc(checks, host) ||
        (SSL_set1_host(secure.client, host) && SSL_set_tlsext_host_name(secure.client, host)));
    ck_assert(SSL_set_alpn_protos(secure.client, (const unsigned char *)"\2h2\10http/1.1", 12) ==
              0);
    ck_assert(SSL_use_cert_and_key(secure.server, server.certificate, server.key, NULL, 1));

    const int64_t deadline = now_ms() + PATIENCE_MS;
    for (bool client_busy = true, server_busy = true; client_busy || server_busy;) {
        client_busy =
            client_busy && must_repeat(secure.client, SSL_connect(secure.client), deadline);
        server_busy =
            server_busy && must_repeat(secure.server, SSL_accept(secure.server), deadline);
    }
    secure.client_ready = SSL_is_init_finished(secure.client);
    secure.server_ready = SSL_is_init_finished(secure.server);
    return secure;
}

void secure_ends_close(struct secure_ends *ends)
{
    close(SSL_get_fd(ends->client));
    close(SSL_get_fd(ends->server));
    SSL_free(ends->client);
    SSL_free(ends->server);
}

void tls_say(SSL *ssl, const char *text)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    int result = 0;
    while (must_repeat(ssl, result = SSL_write(ssl, text, (int)strlen(text)), deadline))
        continue;
    ck_assert_int_gt(result, 0);
}

static const char *receive(SSL *ssl, size_t max)
{
    const int64_t deadline = now_ms() + PATIENCE_MS;
    struct buf got = {0};
    for (int result = 1; got.length < max && (result > 0 || must_repeat(ssl, result, deadline));) {
        const size_t size = min_size(max - got.length, 16 * KIB);
        result = SSL_read(ssl, buf_reserve(&got, size), (int)size);
        buf_commit(&got, result > 0 ? (size_t)result : 0);
    }
    return keep(buf_take(&got));
}

void tls_hear(SSL *ssl, const char *text)
{
    const char *got = receive(ssl, strlen(text));
    REQUIRE(strcmp(got, text) == 0, "wanted:\n%.400s\ngot:\n%.400s", text, got);
}

const char *tls_hear_all(SSL *ssl, bool *whole)
{
    const char *got = receive(ssl, SIZE_MAX);
    *whole = SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN;
    return got;
}
