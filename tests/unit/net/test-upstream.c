/* The upstream proxy's URL, and NO_PROXY. */
#include "src/net/upstream.h"
#include "tests/unit/unit.h"

#include "src/base/buf.h"

static const struct {
    const char *url;
    enum upstream_kind kind;
    const char *endpoint, *user, *password;
} urls[] = {
    {"", UPSTREAM_NONE, "", "", ""},
    {"proxy.test:3128", UPSTREAM_HTTP, "proxy.test:3128", "", ""},
    {" HTTP://Proxy.test/ ", UPSTREAM_HTTP, "proxy.test:80", "", ""},
    {"socks5://[::1]", UPSTREAM_SOCKS, "[::1]:1080", "", ""},
    {"socks5h://me@proxy.test:9", UPSTREAM_SOCKS, "proxy.test:9", "me", ""},
    {"http://a%5Cb:p%40:s%2f@proxy.test:1", UPSTREAM_HTTP, "proxy.test:1", "a\\b", "p@:s/"},
    {"http://me:a@b/100%@proxy.test:1", UPSTREAM_HTTP, "proxy.test:1", "me", "a@b/100%"},
};

START_TEST(a_url_is_read)
{
    struct upstream upstream;
    struct error err;
    ck_assert(upstream_parse(urls[_i].url, &upstream, &err));
    char endpoint[ENDPOINT_TEXT_SIZE];
    endpoint_format(&upstream.endpoint, endpoint);
    ck_assert_int_eq(upstream.kind, urls[_i].kind);
    ck_assert_str_eq(endpoint, urls[_i].endpoint);
    ck_assert_int_eq(upstream.authenticates, urls[_i].user[0] != '\0');
    ck_assert_str_eq(upstream.user, urls[_i].user);
    ck_assert_str_eq(upstream.password, urls[_i].password);
}

static const char *const bad_urls[][2] = {
    {"https://me:secret@proxy.test", "only plain HTTP and SOCKS5"},
    {"socks4://me:secret@proxy.test", "only plain HTTP and SOCKS5"},
    {"http://me:secret@proxy.test/auto.pac", "a path"},
    {"http://me:secret@proxy.test:99999", "1 to 65535"},
    {"http://me:secret@", "empty"},
    {"http://me:secret%00@proxy.test", "NUL"},
};

START_TEST(a_bad_url_is_explained_without_its_password)
{
    struct upstream upstream;
    struct error err;
    ck_assert(!upstream_parse(bad_urls[_i][0], &upstream, &err));
    ck_assert_msg(strstr(err.text, bad_urls[_i][1]) && !strstr(err.text, "secret"), "%s", err.text);
}

static bool takes_password(const char *scheme, int length)
{
    AUTO_BUF struct buf url = {0};
    buf_printf(&url, "%s://me:%0*d@proxy.test", scheme, length, 0);
    struct upstream upstream;
    struct error err;
    return upstream_parse(buf_text(&url), &upstream, &err);
}

START_TEST(a_password_fits_its_protocol)
{
    ck_assert(takes_password("socks5", 255) && !takes_password("socks5", 256));
    ck_assert(takes_password("http", UPSTREAM_SECRET_MAX));
    ck_assert(!takes_password("http", UPSTREAM_SECRET_MAX + 1));
}

static const struct {
    const char *no_proxy, *target;
    bool bypassed;
} bypasses[] = {
    {"", "a.test:80", false},
    {"", "localhost:80", true},
    {"", "app.localhost:80", true},
    {"", "127.0.0.9:80", true},
    {"*", "a.test:80", true},
    {"b.test, A.test", "a.test:80", true},
    {"a.test", "b.a.test:80", true},
    {".a.test", "a.test:80", true},
    {"*.a.test", "b.a.test:80", true},
    {"a.test", "nota.test:80", false},
    {"a.test:81", "a.test:80", false},
    {",,<local>,.", "a.test:80", false},
    {"192.0.2.0/25", "192.0.2.127:80", true},
    {"192.0.2.0/25", "192.0.2.128:80", false},
    {"192.0.2.0/33", "192.0.2.0:80", false},
    {"0.0.0.0/0", "a.test:80", false},
    {"2001:db8::/32", "[2001:db8:1::1]:80", true},
    {"2001:db8::1", "[2001:db8::1]:80", true},
};

START_TEST(no_proxy_is_followed)
{
    struct endpoint target;
    ck_assert_ptr_null(endpoint_parse(span_of(bypasses[_i].target), &target));
    ck_assert_int_eq(upstream_bypassed(bypasses[_i].no_proxy, &target), bypasses[_i].bypassed);
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_url_is_read, 0, COUNT_OF(urls));
    tcase_add_loop_test(tests, a_bad_url_is_explained_without_its_password, 0, COUNT_OF(bad_urls));
    tcase_add_test(tests, a_password_fits_its_protocol);
    tcase_add_loop_test(tests, no_proxy_is_followed, 0, COUNT_OF(bypasses));
}
