/* Where each tool is sent, with overlays as on Linux and without them as on macOS. */
#include "tests/unit/plan/sketch.h"
#include "tests/unit/unit.h"

#include "src/base/path.h"
#include "src/plan/tool-dirs.h"

#include <string.h>

#define GRADLE "/home/u/.gradle"
#define GRADLE_STAYS "GRADLE_USER_HOME=" GRADLE
#define GRADLE_MOVES "GRADLE_USER_HOME=/c/gradle"

static const struct row {
    const char *tool, *path;
    const char *with_overlays, *without;
    struct fact facts[SKETCH_MAX];
} rows[] = {
    {"gradle", GRADLE, GRADLE_STAYS, GRADLE_MOVES, {{0}}},
    {"gradle",
     GRADLE,
     GRADLE_STAYS,
     GRADLE_MOVES,
     {FACT(GRADLE "/a", HIDDEN, CREDENTIAL, MISSING)}},
    {"gradle",
     GRADLE,
     GRADLE_MOVES,
     GRADLE_MOVES,
     {FACT(GRADLE "/a/b", HIDDEN, DENY_READ, MISSING)}},
    {"gradle", GRADLE, GRADLE_MOVES, GRADLE_MOVES, {FACT("/home/u", HIDDEN, DENY_READ, DIRECTORY)}},
    {"gradle", GRADLE, GRADLE_MOVES, GRADLE_MOVES, {FACT(GRADLE "/s", SOCKET, GRANT, OTHER)}},
    {"gradle", GRADLE, GRADLE_STAYS, GRADLE_STAYS, {FACT(GRADLE, WRITABLE, GRANT, DIRECTORY)}},
    {"gradle", GRADLE, GRADLE_STAYS, GRADLE_STAYS, {FACT(GRADLE "/a", WRITABLE, GRANT, DIRECTORY)}},
    {"gradle", "/tmp/g", GRADLE_MOVES, GRADLE_MOVES, {{0}}},
    {"cargo", "/h/c", "CARGO_HOME=/h/c", "CARGO_HOME=/h/c", {{0}}},
    {"npm", "/h/n", "npm_config_cache=/c/npm", "npm_config_cache=/c/npm", {{0}}},
    {"pnpm-home", "/h/p/store", "PNPM_HOME=/h/p", "PNPM_HOME=/c/pnpm-home", {{0}}},
};

static size_t row_of(const char *name)
{
    size_t row = 0;
    while (row < tool_dir_count && strcmp(tool_dirs[row].name, name) != 0)
        row++;
    ck_assert_uint_lt(row, tool_dir_count);
    return row;
}

static void assert_sets(const struct facts *facts, const struct tool_set *mounted,
                        const char *entry)
{
    AUTO_STRV struct strv env = {0};
    const struct tool_paths paths = tool_places_in_use(facts, mounted);
    tool_dirs_environment("/c", &paths, &env);
    ck_assert_msg(strv_contains(&env, entry), "%s is not set", entry);
}

START_TEST(a_tool_is_sent_where_it_can_write)
{
    const struct row *row = &rows[_i];
    AUTO_FACTS struct facts facts = sketch("/w", true, row->facts);
    facts.overlay_dir = strdup("/o");
    facts.tools = malloc(sizeof(*facts.tools));
    ck_assert_ptr_nonnull(facts.tools);
    facts.tools[facts.tool_count++] =
        (struct tool_place){.row = row_of(row->tool), .path = strdup(row->path)};
    tool_places_decide(&facts);
    assert_sets(&facts, NULL, row->with_overlays);
    assert_sets(&facts, &(struct tool_set){0}, row->without);
}

/* A row that breaks one of these would be ignored, or would share another's files. */
START_TEST(the_table_is_well_formed)
{
    for (size_t row = 0; row < tool_dir_count; row++) {
        const struct tool_dir *tool = &tool_dirs[row];
        ck_assert_uint_eq(row_of(tool->name), row);
        ck_assert(tool->paths && tool->paths[0] != '/' && !strstr(tool->paths, ".."));
        if (tool->within)
            ck_assert_str_eq(path_name(tool->paths), tool->within + 1);
        if (tool->kind == TOOL_CACHE && !tool->variable)
            ck_assert_msg(path_below(tool->paths, ".cache") &&
                              strcmp(tool->paths + strlen(".cache/"), tool->name) == 0,
                          "XDG_CACHE_HOME does not lead to %s", tool->name);
    }
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_tool_is_sent_where_it_can_write, 0, (int)COUNT_OF(rows));
    tcase_add_test(tests, the_table_is_well_formed);
}
