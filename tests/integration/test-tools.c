/* Everyday tools, the real ones, work with no configuration. */
#include "tests/integration/boundary/checks.h"

#define HELLO "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n"

/* It works, and the sandbox has nothing to say. */
static void expect_prints(const char *mode, const char *command, const char *text)
{
    const struct run ended = run(mode, command);
    assert_prints(ended, text);
    assert_quiet(ended);
}

TEST(make_builds_in_parallel_through_its_jobserver)
{
    write_file("src/hello.c", HELLO);
    write_file("src/Makefile", "all: hello\n");
    write_file("Makefile", "all:\n\t$(MAKE) -C src CC=gcc\n");
    const struct run ended = run(WORKSPACE_WRITE, "make -sj2 && src/hello");
    assert_prints(ended, "hello\n");
    ck_assert_str_eq(ended.err, "");
}

TEST(gcc_compiles_into_tmp_in_read_only)
{
    write_file("hello.c", HELLO);
    expect_prints(READ_ONLY, "gcc -o $TMPDIR/hello hello.c && $TMPDIR/hello", "hello\n");
}

TEST(meson_configures_builds_and_tests)
{
    write_file("hello.c", HELLO);
    write_file("meson.build", "project('a', 'c')\ntest('hello', executable('hello', 'hello.c'))\n");
    const struct run ended = run(WORKSPACE_WRITE, "meson setup build && meson test -C build");
    assert_ok(ended);
    assert_contains(ended.out, "1/1 hello");
}

TEST(cargo_builds_offline)
{
    write_file("Cargo.toml", "[package]\nname = \"hello\"\nversion = \"0.1.0\"\n"
                             "[dependencies]\nword = { path = \"word\" }\n");
    write_file("src/main.rs", "fn main() { println!(\"{}\", word::WORD); }\n");
    write_file("word/Cargo.toml", "[package]\nname = \"word\"\nversion = \"0.1.0\"\n");
    write_file("word/src/lib.rs", "pub const WORD: &str = \"hello\";\n");
    expect_prints(WORKSPACE_WRITE, "cargo build --offline && target/debug/hello", "hello\n");
}

TEST_EACH(python_multiprocessing_and_asyncio_work, sandboxed_modes)
{
    write_file("work.py",
               "import asyncio, multiprocessing, os\n"
               "async def echo(reader, writer):\n"
               "    writer.write(await reader.readline())\n"
               "    writer.close()\n"
               "async def main():\n"
               "    path = os.environ['TMPDIR'] + '/echo'\n"
               "    await asyncio.start_unix_server(echo, path)\n"
               "    reader, writer = await asyncio.open_unix_connection(path)\n"
               "    child = await asyncio.create_subprocess_exec('echo', 'a', stdout=-1)\n"
               "    writer.write((await child.communicate())[0])\n"
               "    print(await reader.readline(), await asyncio.to_thread(abs, -4))\n"
               "if __name__ == '__main__':\n"
               "    for method in 'fork', 'forkserver', 'spawn':\n"
               "        with multiprocessing.get_context(method).Pool(2) as pool:\n"
               "            print(pool.map(abs, [-1, -2]))\n"
               "    with multiprocessing.Manager() as manager:\n"
               "        shared = manager.list()\n"
               "        child = multiprocessing.Process(target=shared.append, args=[3])\n"
               "        child.start()\n"
               "        child.join()\n"
               "        print(list(shared))\n"
               "    asyncio.run(main())\n");
    expect_prints(sandboxed_modes[_i], "python3 work.py",
                  "[1, 2]\n[1, 2]\n[1, 2]\n[3]\nb'a\\n' 4\n");
}

TEST_EACH(npm_test_runs_nodes_child_processes_and_a_server, sandboxed_modes)
{
    write_file("package.json", tighten("{'scripts':{'test':'node test.js'}}"));
    write_file("child.js", "process.send('forked', () => process.disconnect());\n");
    write_file("test.js",
               "const { execSync, fork } = require('child_process');\n"
               "const http = require('http');\n"
               "process.stdout.write(execSync('cat', { input: 'piped\\n' }));\n"
               "require('os').networkInterfaces();\n"
               "fork('child.js').on('message', (word) => {\n"
               "  const server = http.createServer((_, reply) => reply.end(word));\n"
               "  server.listen(process.env.TMPDIR + '/http', () => http.get(\n"
               "    { socketPath: server.address(), agent: false },\n"
               "    (reply) => reply.on('end', () => server.close()).pipe(process.stdout)));\n"
               "});\n");
    assert_prints(run(sandboxed_modes[_i], "npm test --silent"), "piped\nforked");
}

TEST_EACH(the_shells_own_files_work, sandboxed_modes)
{
    const struct run ended = run(
        sandboxed_modes[_i], "set -e; echo 1 >/dev/stdout; echo e >/dev/stderr; echo 2 >/dev/fd/1\n"
                             "cat /dev/stdin; echo 3 | cat /dev/stdin; cat <(echo 4)\n"
                             "{ echo 5 > >(cat); } | cat; cat <<<6; echo x >/dev/null\n"
                             "head -c 7 /dev/urandom | wc -c | tr -d ' '\n"
                             "cat <<END | tail -n 1\n$(seq 20000)\n8\nEND");
    assert_prints(ended, "1\n2\n3\n4\n5\n6\n7\n8\n");
    ck_assert_str_eq(ended.err, "e\n");
}

TEST_EACH(dev_stdin_reads_what_the_client_writes, sandboxed_modes)
{
    struct client *client = client_open();
    const int id =
        client_exec(client, sandboxed_modes[_i], "head -n 1 /dev/stdin", "{'stdin':true}");
    client_type(client, id, "typed\n");
    assert_prints(client_finish(client, id), "typed\n");
}

static void expect_git_reads(const char *directory)
{
    const char *reads =
        "git status -sb && git log --oneline && git diff && git show --stat && "
        "git blame -s tracked && git branch -a && git grep two && git stash list && "
        "git describe --always && git rev-parse --show-toplevel";
    write_file(fmt("%s/tracked", directory), "one\ntwo\n");
    const char *wanted = sh(fmt("cd %s && %s", directory, reads));
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++) {
        const struct run ended = run_with(sandboxed_modes[i], reads, in_directory(directory));
        assert_prints(ended, wanted);
        ck_assert_str_eq(ended.err, "");
    }
    assert_denied_with(WORKSPACE_WRITE, fmt("cd %s && git commit -qam second", directory),
                       in_directory(directory));
}

TEST(git_reads_a_clone)
{
    make_repository("../outside");
    sh("git clone -q ../outside .");
    expect_git_reads(fx.workspace);
}

TEST_LOOP(git_reads_a_worktree_wherever_its_repository_is, 2)
{
    const char *origin = _i ? fixture_tmp() : fx.outside;
    make_repository(origin);
    sh(fmt("git -C %s worktree add -q $PWD", origin));
    expect_git_reads(fx.workspace);
}

/* Each tries one of the kernel's short cuts first, and the filter refuses some of those. */
TEST(files_are_copied_exactly)
{
    write_bytes("a", noise(300 * KIB), 300 * KIB);
    const struct run ended =
        run(WORKSPACE_WRITE,
            "cp a $TMPDIR/b && python3 -c 'import shutil, sys; shutil.copy(*sys.argv[1:])' "
            "$TMPDIR/b c && node -e 'fs.copyFileSync(\"c\", process.argv[1])' $TMPDIR/d && "
            "cat $TMPDIR/d | cat");
    assert_bytes(ended, noise(300 * KIB), 300 * KIB);
}
