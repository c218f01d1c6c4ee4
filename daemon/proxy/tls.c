/* Runs an OpenSSL session over buffers. */
#include "daemon/proxy/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#define RECORD_MAX (16 * KIB)
#define SEALED_MAX (4 * MIB) /* reached only by a peer that provokes alerts and reads none */

static int read_received(BIO *bio, char *data, size_t size, size_t *length)
{
    struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *length = min_size(size, tls->received.length);
    if (*length == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, tls->received.data, *length);
    tls->received = span_from(tls->received, *length);
    return 1;
}

static int write_sealed(BIO *bio, const char *data, size_t size, size_t *length)
{
    struct tls *tls = BIO_get_data(bio);
    buf_append(&tls->sealed, data, size);
    *length = size;
    return !tls->sealed.failed && tls->sealed.length <= SEALED_MAX;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

struct tls *tls_new(SSL *ssl)
{
    static BIO_METHOD *method;
    if (ssl && !method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "sbx"))) {
        BIO_meth_set_read_ex(method, read_received);
        BIO_meth_set_write_ex(method, write_sealed);
        BIO_meth_set_ctrl(method, control);
    }
    struct tls *tls = calloc(1, sizeof(*tls));
    BIO *bio = ssl && tls && method ? BIO_new(method) : NULL;
    if (!bio) {
        SSL_free(ssl);
        free(tls);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    tls->ssl = ssl;
    return tls;
}

static void note_failure(struct tls *tls)
{
    const long verdict = SSL_get_verify_result(tls->ssl);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    tls->untrusted = verdict != X509_V_OK;
    if (tls->untrusted)
        tls->problem = X509_verify_cert_error_string(verdict);
    else if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_CALLBACK_FAILED)
        tls->problem = "its server name is not the host that was dialled";
    else
        tls->problem = reason ? reason : "out of memory";
    ERR_clear_error();
}

void tls_receive(struct tls *tls, struct span records, struct buf *plain)
{
    tls->received = records;
    buf_reserve(plain, records.length + 2 * RECORD_MAX); /* growing it would copy it */
    ERR_clear_error();
    while (!tls->problem && !tls->closed) {
        char *room = buf_reserve(plain, RECORD_MAX);
        size_t length = 0;
        const int result = room ? SSL_read_ex(tls->ssl, room, RECORD_MAX, &length) : 0;
        if (room)
            buf_commit(plain, length);
        tls->established |= SSL_is_init_finished(tls->ssl);
        const int error = room ? SSL_get_error(tls->ssl, result) : SSL_ERROR_SSL;
        if (error == SSL_ERROR_WANT_READ && tls->received.length == 0)
            break;
        if (error == SSL_ERROR_ZERO_RETURN)
            tls->closed = true;
        else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ)
            note_failure(tls);
    }
    tls->received = span_of("");
    if (plain->length == 0 && !plain->failed)
        buf_free(plain);
}

void tls_send(struct tls *tls, struct span plain)
{
    ERR_clear_error();
    buf_reserve(&tls->sealed, plain.length + KIB);
    if (!tls->problem && !SSL_write_ex(tls->ssl, plain.data, plain.length, &(size_t){0}))
        note_failure(tls);
}

void tls_send_close(struct tls *tls)
{
    if (tls->established && !tls->problem && !(SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(tls->ssl);
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    buf_free(&tls->sealed);
    free(tls);
}
