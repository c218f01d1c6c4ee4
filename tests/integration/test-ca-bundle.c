/* What commands are told to trust when the proxy terminates TLS. */
#include "tests/integration/harness.h"

#define RULE "{'network':{'allow':['GET a.invalid/*']}}"
#define COUNT_CERTIFICATES "grep -c 'BEGIN CERTIFICATE' \"$SSL_CERT_FILE\""

static void make_certificate(const char *name)
{
    sh(fmt("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
           "-subj /CN=%s -keyout %s/%s.key -out %s/%s.pem",
           name, fx.outside, name, fx.outside, name));
}

static void start_with_one_root(void)
{
    make_certificate("root");
    daemon_start(.env = ARGS(fmt("SSL_CERT_FILE=%s/root.pem", fx.outside)));
}

static const char *count_bundles(void)
{
    return sh(fmt("ls %s/ca-bundles | wc -l | tr -d ' '", fx.state));
}

TEST_EACH(every_variable_names_the_roots_and_the_authority, sandboxed_modes)
{
    start_with_one_root();
    assert_prints(run_with(sandboxed_modes[_i],
                           "for name in NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE "
                           "PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO AWS_CA_BUNDLE DENO_CERT; do "
                           "[ \"${!name}\" = \"$SSL_CERT_FILE\" ] || exit; done; "
                           "openssl verify -CAfile \"$SSL_CERT_FILE\" ../outside/root.pem "
                           ">/dev/null && " COUNT_CERTIFICATES,
                           RULE),
                  "2\n");
    ck_assert_str_eq(count_bundles(), "1\n");
}

TEST(the_authority_is_strictly_valid_and_its_key_is_on_no_disk)
{
    start_with_one_root();
    const struct run ended = run_with(WORKSPACE_WRITE,
                                      "openssl x509 -in \"$SSL_CERT_FILE\" -out a.pem && "
                                      "openssl verify -x509_strict -check_ss_sig -CAfile a.pem "
                                      "a.pem && openssl x509 -in a.pem -noout -text",
                                      RULE);
    assert_ok(ended);
    assert_contains(ended.out, "P-256");
    assert_contains(ended.out, "CA:TRUE, pathlen:0");
    assert_contains(ended.out, "9999 GMT");
    ck_assert_str_eq(sh(fmt("grep -rlI 'PRIVATE KEY' %s", fx.root)),
                     fmt("%s/root.key\n", fx.outside));
}

TEST(the_hosts_roots_are_the_default)
{
    SKIP_UNLESS(exists("/etc/ssl/certs/ca-certificates.crt"), "needs Debian's trust store");
    const struct run ended = run_with(READ_ONLY,
                                      "grep -v '^$' /etc/ssl/certs/ca-certificates.crt | "
                                      "grep -cvxFf \"$SSL_CERT_FILE\"; true",
                                      RULE);
    assert_prints(ended, "0\n");
}

TEST(no_command_can_change_the_bundle)
{
    start_with_one_root();
    const char *path = run_with(READ_ONLY, "printf %s \"$SSL_CERT_FILE\"", RULE).out;
    const char *change = fmt("chmod u+w %s || touch %s.new", path, path);
    assert_denied_with(WORKSPACE_WRITE, change, RULE);
    assert_denied(WORKSPACE_WRITE, change);
    const json_t *params = exec_params(
        WORKSPACE_WRITE, change,
        fmt("{'network':{'allow':['GET a.invalid/*']},'allow_write':['%s/ca-bundles']}", fx.state));
    ck_assert(json_object_get(client_call(client_open(), "exec", params), "error"));
}

TEST(a_callers_own_file_stays_trusted_but_not_its_key)
{
    start_with_one_root();
    make_certificate("own");
    sh("(printf '\\357\\273\\277'; cat ../outside/own.pem ../outside/own.key) | sed 's/$/\\r/' "
       "> own.pem");
    const char *grant = "{'network':{'allow':['GET a.invalid/*']},'env':{'PIP_CERT':'own.pem'}}";
    const char *command = "openssl verify -CAfile \"$PIP_CERT\" ../outside/own.pem >/dev/null && "
                          "! grep -q 'PRIVATE KEY' \"$PIP_CERT\" && " COUNT_CERTIFICATES;
    assert_prints(run_with(READ_ONLY, command, grant), "3\n");
    assert_prints(run_with(READ_ONLY, COUNT_CERTIFICATES, RULE), "2\n");

    write_file("own.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    struct run ended = run_with(READ_ONLY, COUNT_CERTIFICATES, grant);
    assert_prints(ended, "2\n");
    assert_contains(dump(ended.result), "own.pem, which a CA variable names, has no PEM");
    unlink("own.pem");
    ended = run_with(READ_ONLY, COUNT_CERTIFICATES, grant);
    assert_contains(dump(ended.result), "own.pem, which a CA variable names, cannot be read");
}

TEST_IF(java_trusts_the_same, unconfined("command -v javac").exit_code == 0, "needs a JDK")
{
    make_certificate("root");
    daemon_start(.env = ARGS(fmt("SSL_CERT_FILE=%s/root.pem", fx.outside),
                             fmt("XDG_STATE_HOME=%s/it's a \"state\"", fx.root)));
    write_file("A.java", "import javax.net.ssl.*;\n"
                         "class A { public static void main(String[] a) throws Exception {\n"
                         "  var f = TrustManagerFactory.getInstance(\"PKIX\");\n"
                         "  f.init((java.security.KeyStore) null);\n"
                         "  var m = (X509TrustManager) f.getTrustManagers()[0];\n"
                         "  System.out.println(m.getAcceptedIssuers().length); } }\n");
    const struct run ended = run_with(READ_ONLY, "java -XX:TieredStopAtLevel=1 A.java", RULE);
    assert_ok(ended);
    ck_assert_str_eq(ended.out, "2\n");
}

TEST(a_command_that_needs_none_gets_none)
{
    assert_prints(run_with(READ_ONLY, "echo \"[$DENO_CERT]\"",
                           "{'network':{'allow':['GET a.invalid/*','a.invalid']}}"),
                  "[]\n");
    ck_assert(!exists(fmt("%s/ca-bundles", fx.state)));
}

TEST(without_roots_nothing_runs)
{
    write_file("../outside/empty.pem", "");
    daemon_start(.env = ARGS(fmt("SSL_CERT_FILE=%s/empty.pem", fx.outside)));
    const json_t *params = exec_params(WORKSPACE_WRITE, "touch ran", RULE);
    assert_contains(dump(client_call(client_open(), "exec", params)), "empty.pem (it has none");
    ck_assert(!exists("ran"));
    assert_ok(run(WORKSPACE_WRITE, "true"));
}

TEST(bundles_do_not_pile_up)
{
    start_with_one_root();
    assert_ok(run_with(READ_ONLY, "true", RULE));
    daemon_end(SIGKILL);
    ck_assert_str_eq(count_bundles(), "1\n");
    start_with_one_root();
    assert_prints(run_with(READ_ONLY, COUNT_CERTIFICATES, RULE), "2\n");
    ck_assert_str_eq(count_bundles(), "1\n");
    daemon_stop();
    ck_assert_str_eq(count_bundles(), "0\n");
}

TEST_LOOP(roots_that_a_command_can_have_written_are_refused, 3)
{
    make_certificate("root");
    sh("cp ../outside/root.pem .; ln -s ../outside/root.pem link.pem");
    const char *const paths[] = {fmt("%s/root.pem", fx.workspace), fmt("%s/link.pem", fx.workspace),
                                 fmt("%s/root.pem", fx.outside)};
    daemon_start(.env = ARGS(fmt("SSL_CERT_FILE=%s", paths[_i])));
    if (_i == 2) {
        assert_ok(run_with(READ_ONLY, "true", RULE));
        assert_ok(run_with(WORKSPACE_WRITE, fmt("echo >>%s", paths[_i]),
                           fmt("{'allow_write':['%s']}", paths[_i])));
    }
    assert_refused(run_with(WORKSPACE_WRITE, "touch ran", RULE), "EXECUTION_ERROR",
                   "a command could have written");
    ck_assert(!exists("ran"));
}

#define OWN_FILE "{'network':{'allow':['GET a.invalid/*']},'env':{'PIP_CERT':'own.pem'}}"

static const char *open_with(struct client *client, const char *grant)
{
    return text_at(client_call(client, "sandbox.open", exec_params(WORKSPACE_WRITE, NULL, grant)),
                   "result.sandbox");
}

TEST(only_a_bundle_that_no_sandbox_holds_is_removed)
{
    start_with_one_root();
    struct client *client = client_open();
    const char *show = "printf %s \"$SSL_CERT_FILE\"";
    const char *held = client_run_in(client, open_with(client, RULE), show).out;
    write_file("own.pem", "first");
    const char *unused = run_with(READ_ONLY, show, OWN_FILE).out;
    ck_assert(exists(unused));
    for (int i = 0; i < 36; i++)
        assert_ok(run_with(WORKSPACE_WRITE, "echo >>own.pem", OWN_FILE));
    ck_assert(exists(held) && !exists(unused));
}

TEST(a_sandbox_holds_a_limited_number_of_bundles)
{
    start_with_one_root();
    write_file("own.pem", "first");
    struct client *client = client_open();
    const char *sandbox = open_with(client, OWN_FILE);
    struct run ended = {0};
    int ran = 0;
    while (ran < 10 && !(ended = client_run_in(client, sandbox, "echo >>own.pem")).error)
        ran++;
    ck_assert_int_eq(ran, 7); /* opening the sandbox took one */
    assert_contains(dump(ended.error), "8 different sets of certificates");
    assert_ok(run_with(READ_ONLY, "true", OWN_FILE));
    write_file("own.pem", "first");
    assert_ok(client_run_in(client, sandbox, "true"));
}
