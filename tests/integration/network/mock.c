#include "tests/integration/network/mock.h"

const char *allowing(const char *host, int port)
{
    return fmt("{'network':{'allow':['%s:%d']}}", host, port);
}

static struct mock start(const char *scheme, const char *certificate, const char *key)
{
    write_file("../outside/hello", "hello\n");
    const char *script = fmt("%s/tests/integration/network/mock.py", fx.source);
    struct mock mock = {.process =
                            spawn(.argv = ARGS("python3", script, fx.outside, certificate, key))};
    mock.port = (int)strtol(process_await(mock.process, "\n"), NULL, 10);
    ck_assert_int_gt(mock.port, 0);
    mock.url = fmt("%s://127.0.0.1:%d", scheme, mock.port);
    mock.grant = allowing("127.0.0.1", mock.port);
    return mock;
}

struct mock mock_http(void)
{
    return start("http", NULL, NULL);
}

struct mock mock_https(void)
{
    /* Through a proxy, npm checks an address's certificate against the name localhost. */
    sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
       "-subj /CN=mock -addext subjectAltName=IP:127.0.0.1,DNS:localhost "
       "-keyout ../key.pem -out ca.pem");
    return start("https", "ca.pem", "../key.pem");
}
