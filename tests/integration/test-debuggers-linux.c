/* Tools that trace their own children, or make terminals of their own. */
#include "tests/integration/boundary/checks.h"

static void write_program(void)
{
    write_file("a.c", "#include <stdlib.h>\n"
                      "int answer = 42;\n"
                      "int main(int argc, char **argv) {\n"
                      "    for (int i = 0; i < 10; i++) {\n"
                      "        void *block = malloc(64);\n"
                      "        if (argc == 1) free(block);\n"
                      "    }\n"
                      "}\n");
}

TEST(address_sanitizer_finds_a_leak_and_passes_a_clean_run)
{
    write_program();
    assert_ok(run(WORKSPACE_WRITE, "gcc -fsanitize=address a.c"));
    for (size_t i = 0; i < COUNT_OF(sandboxed_modes); i++) {
        const struct run clean = run(sandboxed_modes[i], "./a.out");
        assert_ok(clean);
        ck_assert_str_eq(clean.err, "");
        assert_prints(run(sandboxed_modes[i], "./a.out leak 2>&1 | grep -c 'Direct leak of'"),
                      "1\n");
    }
}

TEST_EACH(strace_follows_its_children, sandboxed_modes)
{
    const struct run ended =
        run(sandboxed_modes[_i], "strace -f -e trace=execve,connect bash -c "
                                 "'/bin/echo traced; : 2>/dev/null </dev/tcp/127.0.0.1/9; :'");
    assert_prints(ended, "traced\n");
    assert_contains(ended.err, "execve(\"/bin/echo\"");
    assert_contains(ended.err, "ECONNREFUSED");
}

TEST_EACH(gdb_stops_and_inspects_its_child, sandboxed_modes)
{
    write_program();
    sh("gcc -g a.c");
    const struct run ended = run(sandboxed_modes[_i], "gdb -nx -batch -ex 'break main' -ex run -ex "
                                                      "'print ++answer' -ex continue ./a.out");
    assert_ok(ended);
    assert_contains(ended.out, "$1 = 43");
    assert_contains(ended.out, "exited normally");
}

TEST_EACH(script_gives_its_command_a_terminal, sandboxed_modes)
{
    const struct run ended =
        run(sandboxed_modes[_i], "script -qec 'tty; echo direct >/dev/tty; exit 3' /dev/null");
    assert_exit(ended, 3);
    assert_contains(ended.out, "/dev/pts/0\r\ndirect\r\n");
}
