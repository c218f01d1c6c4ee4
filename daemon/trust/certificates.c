#include "daemon/trust/certificates.h"

#include "src/base/sha256.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

/* OpenSSL 3.0 cannot mark a certificate in PKCS #12 as trusted for Java, so the keystore is JKS. */
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
#define JKS_DIGEST_SALT "Mighty Aphrodite"

static void put_u32(struct buf *out, uint32_t number)
{
    buf_append(out, &(uint32_t){htonl(number)}, sizeof(number));
}

static void put_text(struct buf *out, const char *text)
{
    buf_append(out, &(uint16_t){htons((uint16_t)strlen(text))}, sizeof(uint16_t));
    buf_puts(out, text);
}

static void put_entry(struct buf *out, const char *alias, const unsigned char *der, long length)
{
    static const char no_date[8];
    put_u32(out, JKS_TRUSTED_CERTIFICATE);
    put_text(out, alias);
    buf_append(out, no_date, sizeof(no_date));
    put_text(out, "X.509");
    put_u32(out, (uint32_t)length);
    buf_append(out, der, (size_t)length);
}

static void put_pem(struct buf *out, const unsigned char *der, long length)
{
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    if (memory && PEM_write_bio(memory, PEM_STRING_X509, "", der, length) > 0) {
        const long size = BIO_get_mem_data(memory, &text);
        buf_append(out, text, (size_t)size);
    }
    out->failed |= !text;
    BIO_free(memory);
}

static bool parses(const unsigned char *der, long length)
{
    const unsigned char *at = der;
    X509 *certificate = d2i_X509(NULL, &at, length);
    const bool whole = certificate && at == der + length;
    X509_free(certificate);
    return whole;
}

static bool add_one(struct certificates *set, const unsigned char *der, long length, bool check)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(der, (size_t)length, digest);
    if (strv_contains(&set->digests, digest))
        return true;
    if (check && !parses(der, length))
        return false;
    strv_add(&set->digests, digest);
    put_pem(&set->pem, der, length);
    put_entry(&set->keystore_entries, digest, der, length);
    return true;
}

size_t certificates_add(struct certificates *set, const struct buf *text, bool check)
{
    BIO *input = BIO_new_mem_buf(buf_text(text), (int)text->length);
    set->pem.failed |= !input;
    size_t count = 0;
    /* A damaged block fails alone, and reading goes on after it. */
    for (size_t left = SIZE_MAX; input && BIO_ctrl_pending(input) < left;) {
        left = BIO_ctrl_pending(input);
        char *label = NULL, *headers = NULL;
        unsigned char *der = NULL;
        long length = 0;
        if (PEM_read_bio(input, &label, &headers, &der, &length) &&
            strcmp(label, PEM_STRING_X509) == 0)
            count += add_one(set, der, length, check);
        OPENSSL_free(label);
        OPENSSL_free(headers);
        OPENSSL_free(der);
    }
    BIO_free(input);
    ERR_clear_error();
    return count;
}

void certificates_write_keystore(const struct certificates *set, const char *password,
                                 struct buf *out)
{
    /* The file ends with a SHA-1 of the password in UTF-16, a fixed text, and all that precedes. */
    AUTO_BUF struct buf digested = {0};
    for (; *password; password++)
        buf_append(&digested, (const char[]){0, *password}, 2);
    buf_puts(&digested, JKS_DIGEST_SALT);
    const size_t start = digested.length;
    put_u32(&digested, JKS_MAGIC);
    put_u32(&digested, JKS_VERSION);
    put_u32(&digested, (uint32_t)set->digests.count);
    buf_append(&digested, buf_text(&set->keystore_entries), set->keystore_entries.length);

    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (digested.failed ||
        !EVP_Digest(digested.data, digested.length, digest, &size, EVP_sha1(), NULL)) {
        out->failed = true;
        return;
    }
    buf_append(out, digested.data + start, digested.length - start);
    buf_append(out, digest, size);
}

bool certificates_complete(const struct certificates *set)
{
    return !set->digests.failed && !set->pem.failed && !set->keystore_entries.failed;
}

void certificates_free(struct certificates *set)
{
    strv_free(&set->digests);
    buf_free(&set->pem);
    buf_free(&set->keystore_entries);
}
