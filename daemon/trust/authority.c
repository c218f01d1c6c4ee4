#include "daemon/trust/authority.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

/* The key dies with the daemon, so the dates need exclude nothing, whatever the clock does. The
 * second is RFC 5280's way to say that a certificate does not expire. */
#define NOT_BEFORE "20000101000000Z"
#define NOT_AFTER "99991231235959Z"

static EVP_PKEY *make_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (context && EVP_PKEY_keygen_init(context) > 0 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context, NID_X9_62_prime256v1) > 0)
        EVP_PKEY_keygen(context, &key);
    EVP_PKEY_CTX_free(context);
    return key;
}

/* Verifiers find an issuer by its name, so no two authorities have the same. */
static bool add_identity(X509 *certificate)
{
    uint64_t serial = 0;
    char text[48];
    if (RAND_bytes((unsigned char *)&serial, sizeof(serial)) != 1)
        return false;
    serial |= 1;
    snprintf(text, sizeof(text), "sbx proxy %016llx", (unsigned long long)serial);
    X509_NAME *name = X509_get_subject_name(certificate);
    return ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (unsigned char *)text, -1, -1, 0) &&
           X509_set_issuer_name(certificate, name);
}

/* Strict verifiers, such as Python's, demand all of these. */
static bool add_extensions(X509 *certificate)
{
    static const struct {
        int id;
        const char *value;
    } extensions[] = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                      {NID_key_usage, "critical,keyCertSign,cRLSign"},
                      {NID_subject_key_identifier, "hash"},
                      {NID_authority_key_identifier, "keyid:always"}};
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(extensions); i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].id, extensions[i].value);
        ok = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return ok;
}

/* Moves what was written to `memory`. */
static bool drain(BIO *memory, struct buf *out)
{
    char *text = NULL;
    const long length = BIO_get_mem_data(memory, &text);
    buf_append(out, text, (size_t)length);
    return !out->failed && BIO_reset(memory) > 0;
}

bool authority_make(struct buf *certificate, struct buf *key, struct error *err)
{
    EVP_PKEY *pair = make_key();
    X509 *made = X509_new();
    BIO *memory = BIO_new(BIO_s_secmem());
    const bool ok = pair && made && memory && X509_set_version(made, 2) && add_identity(made) &&
                    ASN1_TIME_set_string_X509(X509_getm_notBefore(made), NOT_BEFORE) &&
                    ASN1_TIME_set_string_X509(X509_getm_notAfter(made), NOT_AFTER) &&
                    X509_set_pubkey(made, pair) && add_extensions(made) &&
                    X509_sign(made, pair, EVP_sha256()) && PEM_write_bio_X509(memory, made) &&
                    drain(memory, certificate) &&
                    PEM_write_bio_PrivateKey(memory, pair, NULL, NULL, 0, NULL, NULL) &&
                    drain(memory, key);
    BIO_free(memory);
    X509_free(made);
    EVP_PKEY_free(pair);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return ok || error_set(err, ERROR_EXECUTION,
                           "OpenSSL cannot make the proxy's certificate authority (%s), so nothing "
                           "ran; check its configuration",
                           reason ? reason : "out of memory");
}
