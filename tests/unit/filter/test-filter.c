/* What each format keeps and drops. "HUSH" stands for every credential. */
#include "src/filter/filter.h"
#include "tests/unit/unit.h"

#include <string.h>

#define XML "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

static const struct {
    const char *path, *text, *filtered;
} understood[] = {
    {".npmrc",
     "ignore-scripts = true\n@secret:registry=https://a.test/npm/\n//a.test/npm/:_authToken=HUSH\n"
     "; _authToken=HUSH\n  # HUSH\n_auth=\"HUSH\"\n_password=HUSH\nusername=HUSH\nkey[]=HUSH\n"
     "save-exact\nfund=false ; was HUSH\ninit-author-name=A B\n//a.test/:cafile=/ca.pem\n",
     "ignore-scripts=true\n@secret:registry=https://a.test/npm/\nsave-exact=true\nfund=false\n"
     "init-author-name=A B\n//a.test/:cafile=/ca.pem\n"},
    {".npmrc",
     "registry=https://me:HUSH@a.test/@b/\n@a:registry=\"https:\\/\\/HUSH@a.test\"\n"
     "@b:registry=https://me:HUSH/x@HUSH#HUSH@a.test:1/\n@c:registry=https://a.test/?token=HUSH\n"
     "proxy=me:HUSH@a.test:3128\nother=ghp_HUSHHUSHHUSHHUSHHUSH\n",
     "registry=https://a.test/@b/\n@a:registry=\"https://a.test\"\n@b:registry=https://a.test:1/\n"
     "@c:registry=https://a.test/\nproxy=a.test:3128\n"},
    {".yarnrc",
     "# HUSH\nregistry \"https://me:HUSH@a.test\"\n\"//a.test/:_authToken\" HUSH\n--add.exact "
     "true\n",
     "\"registry\" \"https://a.test\"\n\"--add.exact\" true\n"},
    {".yarnrc.yml",
     "enableScripts: false # HUSH\nnpmAuthToken: >\n  HUSH\n  HUSH\nnpmAlwaysAuth: true\n"
     "npmScopes:\n  tokens:\n    npmRegistryServer: \"https://me:HUSH@a.test\"\n"
     "    'npmAuthIdent': HUSH\nnpmRegistries:\n  //a.test: {npmAuthToken: HUSH}\n",
     "enableScripts: false\nnpmScopes:\n  tokens:\n    npmRegistryServer: \"https://a.test\"\n"
     "npmRegistries:\n  //a.test: {}\n"},
    {".yarnrc.yml", "# HUSH\n", ""},
    {".bunfig.toml",
     "[install] # HUSH\nexact = true\nregistry = { token = \"HUSH\", url = 'https://a.test' }\n"
     "[install.scopes]\n\"@secret\" = \"https://me:HUSH@a.test/\"\nb.password = "
     "\"\"\"\nHUSH\n\"\"\"\n"
     "[auth]\na = \"HUSH\"\n[test]\npreload = [\n  \"a\", # HUSH\n  \"b\",\n]\n",
     "[install]\nexact = true\nregistry = {url = 'https://a.test'}\n[install.scopes]\n"
     "\"@secret\" = \"https://a.test/\"\n[test]\npreload = [\"a\", \"b\"]\n"},
    {".config/pip/pip.conf",
     "[global]\nindex-url: https://me:HUSH@a.test/simple\nextra-index-url =\n"
     "  https://HUSH@b.test\n  # HUSH\n\n  https://c.test\npassword = HUSH\n  HUSH\n"
     "proxy = me:HUSH@a.test:1\n[install]\nuser = true\n",
     "[global]\nindex-url = https://a.test/simple\nextra-index-url = \n    https://b.test\n"
     "    https://c.test\nproxy = a.test:1\n[install]\nuser = true\n"},
    {".npmrc", "_auth[]=HUSH\n_password=a:b@HUSH\nemail=a@a.test\na=npm:b@1\n",
     "email=a@a.test\na=npm:b@1\n"},
    {".gemrc", "gem: --key HUSH\ninstall: --no-user --quiet\n", "install: --no-user --quiet\n"},
    {".condarc", "a: https://a.test/api/repo/t/HUSH-HUSH-HUSH-HUSH/main\n",
     "a: https://a.test/api/repo/main\n"},
    {".condarc", "channels:\n- https://a.test/t/HUSH-HUSH-HUSH-HUSH/main\n- defaults\n",
     "channels:\n- https://a.test/main\n- defaults\n"},
    {".gradle/gradle.properties",
     "org.gradle.jvmargs=-Xmx2g \\\n   -Dfile.encoding=UTF-8\n! HUSH\nsigningKey=HUSH\\\n"
     "org.gradle.a=HUSH\nnexus HUSH\nsystemProp.https.proxyPassword=HUSH\n"
     "systemProp.https.proxyHost : a.test\nrepoUrl=https\\://me\\u003aHUSH@a.test\n"
     "org.gradle.project.a=HUSH\nkotlin.daemon.jvmargs=-Dstore.password=HUSH\nfast=true\n",
     "org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8\nsystemProp.https.proxyHost=a.test\n"
     "repoUrl=https://a.test\nfast=true\n"},
    {".m2/settings.xml",
     "<settings><!-- HUSH --><server><id>a</id><password><![CDATA[HUSH]]></password>\n"
     "<configuration><value>HUSH</value></configuration></server>\n"
     "<url>https://me:HUSH&#64;a.test/?a&amp;b</url>\n"
     "<properties><sonar>HUSH</sonar><skip>true</skip></properties></settings>\n",
     XML "<settings>\n  <server>\n    <id>a</id>\n  </server>\n"
         "  <url>https://a.test/?a&amp;b</url>\n"
         "  <properties>\n    <skip>true</skip>\n  </properties>\n</settings>\n"},
    {".nuget/NuGet/NuGet.Config",
     "<configuration><packageSources><add key=\"secret\" value=\"https://me:HUSH@a.test\"/>\n"
     "</packageSources><packageSourceCredentials><a><add key=\"b\" value=\"HUSH\"/></a>\n"
     "</packageSourceCredentials><apikeys><add key=\"a\" value=\"HUSH\"/></apikeys>\n"
     "<config><add key=\"http_proxy.password\" value=\"HUSH\"/></config>\n"
     "<fileCert path=\"a\" clearTextPassword=\"HUSH\"/></configuration>\n",
     XML "<configuration>\n  <packageSources>\n"
         "    <add key=\"secret\" value=\"https://a.test\"></add>\n  </packageSources>\n"
         "  <config>\n  </config>\n  <fileCert path=\"a\"></fileCert>\n</configuration>\n"},
    {".bundle/config",
     "---\nBUNDLE_JOBS: \"4\"\nBUNDLE_GEM__FURY__IO: \"HUSH\"\nBUNDLE_NEXUS: \"me:HUSH\"\n"
     "BUNDLE_MIRROR__A__TEST: \"me:HUSH\"\nBUNDLE_MIRROR__ALL: \"https://me:HUSH@a.test\"\n"
     "BUNDLE_WITHOUT: \"a:b\"\n",
     "---\nBUNDLE_JOBS: \"4\"\nBUNDLE_MIRROR__ALL: \"https://a.test\"\nBUNDLE_WITHOUT: \"a:b\"\n"},
};

static const struct {
    const char *path, *text;
    size_t line;
} refused[] = {
    {".npmrc", "a=b\n//a.test/:_authToken=\nHUSH\n", 3},
    {".npmrc", "key=\"-----BEGIN\nHUSH=\n\"\n", 1},
    {".npmrc", "registry=https://me:HUSH HUSH@a.test\n", 0},
    {".npmrc", "registry=https:HUSH@a.test\n", 0},
    {".npmrc", "registry=https:\\/\\/me:HUSH@a.test\n", 0},
    {".bunfig.toml", "[install]\nregistry = 'me:HUSH@https://a.test'\n", 0},
    {".condarc", "channels: [a.test/t/HUSH-HUSH-HUSH-HUSH/main]\n", 0},
    {".yarnrc", "a b HUSH\n", 1},
    {".yarnrc.yml", "a: &b HUSH\nnpmAuthToken: *b\n", 2},
    {".yarnrc.yml", "HUSH\n", 1},
    {".yarnrc.yml", "a: b\n\tc: HUSH\n", 2},
    {".yarnrc.yml", "a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]\n", 1},
    {".bunfig.toml", "a = 1\nb = \"HUSH\n", 2},
    {".bunfig.toml", "a = \"https://me:HUSH\\u0040a.test\"\n", 1},
    {".config/pip/pip.conf", "[global]\nindex-url =\nhttps://me:HUSH@a.test\n", 3},
    {".gradle/gradle.properties", "a=\\u12\n", 1},
    {".m2/settings.xml", "<settings>\n<password>HUSH</settings>\n", 2},
    {".m2/settings.xml", "<!DOCTYPE a [<!ENTITY b \"HUSH\">]><a>&b;</a>\n", 1},
};

static const struct mixed_file *file_at(const char *path)
{
    const struct mixed_file *file = secrets_mixed;
    while (strcmp(file->path, path) != 0)
        file++;
    return file;
}

static void expect_filtered(const char *path, const struct buf *text, const char *filtered)
{
    AUTO_BUF struct buf out = {0};
    struct filter_fault fault = {0};
    const bool done = filter_settings(file_at(path), text->data, text->length, &out, &fault);
    ck_assert_msg(done, "%s:%zu: %s", path, fault.line, fault.reason);
    ck_assert_str_eq(buf_text(&out), filtered);
}

START_TEST(settings_stay_and_credentials_go)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, understood[_i].text);
    expect_filtered(understood[_i].path, &text, understood[_i].filtered);
}

START_TEST(a_bom_crlf_and_no_last_newline_change_nothing)
{
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, "\xef\xbb\xbf");
    for (const char *at = understood[_i].text; at[1]; at++)
        buf_printf(&text, "%s%c", *at == '\n' ? "\r" : "", *at);
    expect_filtered(understood[_i].path, &text, understood[_i].filtered);
}

START_TEST(what_is_not_understood_is_refused_with_its_line)
{
    AUTO_BUF struct buf out = {0};
    struct filter_fault fault = {0};
    const char *text = refused[_i].text;
    ck_assert(!filter_settings(file_at(refused[_i].path), text, strlen(text), &out, &fault));
    ck_assert_uint_eq(out.length, 0);
    ck_assert_uint_eq(fault.line, refused[_i].line);
}

START_TEST(only_xml_can_be_utf_16)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf out = {0};
    struct filter_fault fault = {0};
    buf_puts(&text, "\xff\xfe");
    for (const char *at = "<a>b</a>"; *at; at++)
        buf_append(&text, (const char[]){*at, 0}, 2);
    expect_filtered(".m2/settings.xml", &text, XML "<a>b</a>\n");
    ck_assert(!filter_settings(file_at(".npmrc"), text.data, text.length, &out, &fault));
    ck_assert_ptr_nonnull(strstr(fault.reason, "UTF-16"));
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, settings_stay_and_credentials_go, 0, COUNT_OF(understood));
    tcase_add_loop_test(tests, a_bom_crlf_and_no_last_newline_change_nothing, 0,
                        COUNT_OF(understood));
    tcase_add_loop_test(tests, what_is_not_understood_is_refused_with_its_line, 0,
                        COUNT_OF(refused));
    tcase_add_test(tests, only_xml_can_be_utf_16);
}
