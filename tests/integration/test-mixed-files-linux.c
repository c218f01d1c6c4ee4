/* Files that commands see changed: settings without their credentials, and ssh's includes. */
#include "tests/integration/boundary/checks.h"

#include "src/policy/secrets.h"

#define NPMRC "../home/.npmrc"
#define SETTINGS "ignore-scripts=true\n@corp:registry=https://registry.test/\n"
#define LOGIN "//registry.test/:_authToken=" SECRET "\n"

static const char *const samples[] = {
    [FORMAT_NPM] = "offline=true\n_password=" SECRET "\n",
    [FORMAT_YARN_CLASSIC] = "offline true\n_password " SECRET "\n",
    [FORMAT_PIP] = "[global]\noffline = true\npassword = " SECRET "\n",
    [FORMAT_PROPERTIES] = "offline=true\npassword=" SECRET "\n",
    [FORMAT_TOML] = "offline = true\npassword = '" SECRET "'\n",
    [FORMAT_XML] = "<a><offline>true</offline><password>" SECRET "</password></a>\n",
    [FORMAT_YAML] = "offline: true\npassword: " SECRET "\n"};

TEST_EACH(every_file_keeps_its_settings_and_loses_its_password, sandboxed_modes)
{
    const char *command = "cd; cat";
    size_t count = 0;
    for (const struct mixed_file *file = secrets_mixed; file->path; file++, count++) {
        write_file(fmt("%s/%s", fx.home, file->path), samples[file->format]);
        command = fmt("%s '%s'", command, file->path);
    }
    assert_quiet(assert_hidden(sandboxed_modes[_i], command, SECRET));
    assert_prints(run(sandboxed_modes[_i], fmt("%s | grep -c offline", command)),
                  fmt("%zu\n", count));
}

TEST(a_login_in_a_loose_url_hides_the_file)
{
    write_file(NPMRC, "registry=https://me:" SECRET " a@registry.test/\n");
    assert_hidden(WORKSPACE_WRITE, "cat ~/.npmrc", SECRET);
    assert_contains(sbxctl("exec", "--", "true").err, "not in a plain URL");
}

TEST(a_variable_that_holds_a_credential_is_not_sent)
{
    daemon_ensure();
    const char *set = "export CMAKE_ARGS=-DTOKEN:STRING=" SECRET " GOPROXY=me:" SECRET "@a.test "
                      "MAVEN_ARGS='--password " SECRET "' PYTHONPATH=/a:b@1;";
    const char *count = "env | grep -c -e " SECRET " -e b@1";
    assert_prints(unconfined(fmt("%s %s", set, count)), "4\n");
    assert_prints(unconfined(fmt("%s sbxctl exec -- %s", set, count)), "1\n");
}

TEST(npm_obeys_the_settings)
{
    write_file(NPMRC, SETTINGS LOGIN);
    assert_prints(run_with(WORKSPACE_WRITE,
                           "npm config get ignore-scripts; npm config get @corp:registry",
                           "{'profile':'npm'}"),
                  "true\nhttps://registry.test/\n");
}

TEST(pip_obeys_the_settings)
{
    SKIP_UNLESS(unconfined("python3 -m pip --version").exit_code == 0, "needs pip");
    write_file("../home/.config/pip/pip.conf",
               "[global]\r\nextra-index-url = https://a.test\r\n  https://me:" SECRET "@b.test");
    assert_prints(run(WORKSPACE_WRITE, "python3 -m pip config get global.extra-index-url"),
                  "https://a.test\nhttps://b.test\n");
}

TEST(maven_obeys_the_settings)
{
    SKIP_UNLESS(unconfined("command -v mvn").exit_code == 0, "needs Maven");
    write_file("../home/.m2/settings.xml",
               "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'><offline>true</offline>"
               "<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>file:///nowhere</url>"
               "</mirror></mirrors><servers><server><id>corp</id><password>" SECRET
               "</password></server></servers></settings>");
    assert_contains(
        run(WORKSPACE_WRITE, "export MAVEN_OPTS+=\" -Duser.home=$HOME\"; mvn -B a:b:1:c").out,
        "corp (file:///nowhere) in offline mode");
}

TEST(the_copy_is_the_users_and_cannot_be_changed_or_planned)
{
    write_file(NPMRC, SETTINGS LOGIN);
    assert_prints(run(WORKSPACE_WRITE, "test -O ~/.npmrc && stat -c %a ~/.npmrc"), "600\n");
    const char *plan = dump(daemon_call("plan", exec_params(WORKSPACE_WRITE, "true", NULL)));
    assert_contains(plan, "substitute");
    assert_lacks(plan, "registry.test");
    assert_denied(WORKSPACE_WRITE, "echo a=b >>~/.npmrc");
}

TEST(a_change_on_the_host_reaches_the_next_command)
{
    write_file(NPMRC, LOGIN);
    struct client *client = client_open();
    const char *sandbox = client_sandbox(client, WORKSPACE_WRITE, NULL);
    const char *const changes[] = {"printf 'a=longer\\n' >>~/.npmrc", "sed -i s/longer/b/ ~/.npmrc",
                                   "echo '!' >>~/.npmrc", "echo a=c >~/.npmrc"};
    const char *const seen[] = {"a=longer\n", "a=b\n", "", "a=c\n"};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        sh(changes[i]);
        assert_prints(run(WORKSPACE_WRITE, "cat ~/.npmrc; true"), seen[i]);
        assert_prints(client_run_in(client, sandbox, "cat ~/.npmrc; true"), seen[i]);
    }
}

TEST(a_file_that_is_not_understood_is_hidden_and_the_result_says_so)
{
    write_file("../home/.m2/settings.xml", "<settings>\n<a>" SECRET "</settings>");
    const struct run hidden = assert_hidden(READ_ONLY, "cat ~/.m2/settings.xml", SECRET);
    assert_json(at(hidden.result, "warnings"), "[{'code':'settings'}]");
    assert_contains(text_at(hidden.result, "warnings.0.message"), "settings.xml is hidden whole");
    assert_contains(text_at(hidden.result, "warnings.0.message"), "(line 2)");
}

TEST(allow_read_shows_it_whole_and_deny_read_hides_it_whole)
{
    write_file(NPMRC, SETTINGS LOGIN);
    assert_hidden_with(READ_ONLY, "cat ~/.npmrc", "{'deny_read':['~/.npmrc']}", "registry");
    assert_hidden_with(READ_ONLY, "cat ~/.npmrc", "{'deny_read':['~']}", "registry");
    assert_prints(run_with(READ_ONLY, "cat ~/.npmrc", "{'profile':'private-home'}"), SETTINGS);
    assert_prints(run_with(READ_ONLY, "cat ~/.npmrc", "{'allow_read':['~/.npmrc']}"),
                  SETTINGS LOGIN);
    daemon_reload("{'version':1,'allow_read':['~/.npmrc']}");
    assert_prints(run(READ_ONLY, "cat ~/.npmrc"), SETTINGS LOGIN);
}

TEST(a_grant_around_it_neither_shows_it_nor_lets_it_move)
{
    const char *grant = "{'allow_write':['~/.pip']}";
    write_file("../home/.pip/pip.conf", samples[FORMAT_PIP]);
    assert_prints(run_with(WORKSPACE_WRITE, "cat ~/.pip/pip.conf", grant),
                  "[global]\noffline = true\n");
    assert_denied_with(WORKSPACE_WRITE, "mv ~/.pip/pip.conf ~/.pip/moved", grant);
}

TEST(no_copy_is_ever_in_the_workspace)
{
    write_file(".npmrc", "# the project's\n" SETTINGS);
    write_file("dotfiles/npmrc", SETTINGS LOGIN);
    sh("ln -s $PWD/dotfiles/npmrc ~/.npmrc");
    assert_prints(run(WORKSPACE_WRITE, "cat .npmrc"), "# the project's\n" SETTINGS);
    const struct run hidden = assert_hidden(WORKSPACE_WRITE, "cat dotfiles/npmrc", "registry");
    assert_has_item(at(hidden.result, "warnings"), "{'code':'settings'}");
}

TEST(a_hard_link_in_the_workspace_is_hidden)
{
    write_file(NPMRC, LOGIN);
    sh("ln ~/.npmrc other");
    assert_hidden(WORKSPACE_WRITE, "cat other", SECRET);
}

TEST(macos_gets_a_variable_or_a_warning)
{
    write_file(NPMRC, SETTINGS LOGIN);
    write_file("../home/.yarnrc.yml", samples[FORMAT_YAML]);
    const json_t *plan =
        daemon_call("plan", exec_params(READ_ONLY, "true", "{'platform':'darwin'}"));
    assert_contains(text_at(plan, "env.NPM_CONFIG_USERCONFIG"), text_at(plan, "env.TMPDIR"));
    assert_json(at(plan, "warnings"), "[{'code':'settings'}]");
    assert_contains(text_at(plan, "warnings.0.message"), ".yarnrc.yml");
    const char *argv = dump(at(plan, "argv"));
    assert_ok(
        program("grep", "-qE", "HIDDEN_?[0-9]+=[^\"]*/home/.npmrc\"", write_script("argv", argv)));
    assert_lacks(dump(plan), "registry.test");
}

/* Only root can own the fixture. It then runs sbx as the user `daemon`, in a mount namespace in
 * which the fixture is /etc/ssh. The control is the same ssh in a plain user namespace. */
TEST(ssh_accepts_the_systems_include_files)
{
    SKIP_UNLESS(geteuid() == 0, "needs root");
    SKIP_UNLESS(unconfined("unshare -m true && id daemon && test -d /etc/ssh").exit_code == 0,
                "needs a mount namespace, /etc/ssh and the user `daemon`");
    write_file("../outside/ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n");
    write_file("../outside/ssh/ssh_config.d/a.conf", "include = \"nested\"\r\n");
    write_file("../outside/ssh/nested", "Port 2222\n");
    sh(fmt("mkdir ../outside/bin ../outside/user; cp %s/{sbxd,sbxctl,sbx-init} ../outside/bin; "
           "chown daemon ../outside/user; chmod a+rx ..; chmod -R a+rX ../outside",
           fx.build));
    const char *script = write_script(
        fmt("%s/ask", fx.outside),
        fmt("cd %s/user; export HOME=$PWD PATH=%s/bin:/usr/bin:/bin SBX_SOCKET=$PWD/run/socket\n"
            "unshare -c ssh -G example.invalid 2>&1 | grep -o 'Bad owner'\n"
            "sbxctl exec --mode read_only -- ssh -G example.invalid | grep '^port '\n"
            "sbxctl stop >&2",
            fx.outside, fx.outside));
    assert_prints(program("unshare", "-m", "sh", "-c",
                          fmt("mount --bind %s/ssh /etc/ssh && exec setpriv --reuid daemon "
                              "--regid daemon --clear-groups env -i %s",
                              fx.outside, script)),
                  "Bad owner\nport 2222\n");
}
