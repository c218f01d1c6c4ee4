/* Undo on generated trees and commands. Each run's seed is its index. */
#include "tests/integration/undo.h"

#define STEPS 5

static uint64_t state;

static unsigned draw(unsigned bound)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(state >> 33) % bound;
}

static const char *any_path(void)
{
    const char *path = fmt("%c", 'a' + draw(3));
    for (unsigned depth = draw(3); depth > 0; depth--)
        path = fmt("%s/%c", path, 'a' + draw(3));
    return path;
}

static const char *any_edit(void)
{
    const char *path = any_path();
    switch (draw(9)) {
    case 0:
        return fmt("mkdir -p %s", path);
    case 1:
        return fmt("mkdir -p $(dirname %s); echo %u >%s", path, draw(1000), path);
    case 2:
        return fmt("echo %u >>%s", draw(1000), path);
    case 3:
        return fmt("rm -rf %s", path);
    case 4:
        return fmt("mv %s %s", path, any_path());
    case 5:
        return fmt("rm -rf %s; ln -s %s %s", path, any_path(), path);
    case 6:
        return fmt("chmod %s %s", draw(2) ? "755" : draw(2) ? "700" : "555", path);
    case 7:
        return fmt("cp -R %s %s", path, any_path());
    default:
        return fmt("rm -rf %s; seq %u >%s", path, draw(3000), path);
    }
}

static const char *any_script(unsigned edits)
{
    const char *script = "exec 2>/dev/null";
    while (edits-- > 0)
        script = fmt("%s; %s", script, any_edit());
    return fmt("%s; echo %u >>log", script, draw(1000));
}

TEST_LOOP(random_commands_are_undone_and_redone_exactly, 8)
{
    const char *states[STEPS + 1];
    state = (uint64_t)_i;
    sh(fmt("mkdir -p {a,b}/{a,b}; %s", any_script(20)));
    states[0] = snapshot();
    for (int i = 1; i <= STEPS; i++) {
        assert_ok(run(WORKSPACE_WRITE, any_script(8)));
        states[i] = snapshot();
    }
    for (int i = STEPS; i-- > 0;) {
        must("undo", "");
        ck_assert_str_eq(snapshot(), states[i]);
    }
    for (int i = 1; i <= STEPS; i++) {
        must("redo", "");
        ck_assert_str_eq(snapshot(), states[i]);
    }
    must("undo", "'since':'1'");
    ck_assert_str_eq(snapshot(), states[0]);
}
