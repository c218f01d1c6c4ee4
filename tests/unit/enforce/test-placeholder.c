#include "src/enforce/placeholder.h"
#include "src/os/fd.h"
#include "src/os/file.h"
#include "tests/unit/tree.h"

#include <string.h>
#include <unistd.h>

static struct placeholder take(const char *state, const char *name)
{
    struct placeholder guard;
    struct error err;
    ck_assert_msg(
        placeholder_take(state ? in_tree(state) : NULL, in_tree(name), 0, NULL, &guard, &err), "%s",
        err.text);
    ck_assert(file_is_empty_directory(name));
    return guard;
}

/* With a record, without one, and with a state directory that cannot be made. */
static const char *const states[] = {"state", NULL, "file/state"};

START_TEST(it_removes_just_the_directories_that_it_made)
{
    shell("touch file; mkdir theirs");
    struct placeholder guard = take(states[_i], "theirs/a/b");
    placeholder_release(&guard);
    ck_assert(file_is_empty_directory("theirs"));
    guard = take(states[_i], "theirs");
    placeholder_release(&guard);
    ck_assert(exists("theirs"));
}

START_TEST(what_has_been_filled_stays)
{
    struct placeholder filled = take(states[_i], ".git");
    struct placeholder inner = take(states[_i], "a/b");
    shell("touch .git/HEAD a/other");
    placeholder_release(&filled);
    placeholder_release(&inner);
    ck_assert(exists(".git/HEAD") && exists("a/other") && !exists("a/b"));
}

START_TEST(the_last_one_out_removes_it)
{
    struct placeholder guards[] = {take("state", ".git"), take("state", ".git")};
    placeholder_release(&guards[_i]);
    placeholder_sweep(in_tree("state"));
    ck_assert(exists(".git"));
    placeholder_release(&guards[1 - _i]);
    ck_assert(!exists(".git") && file_is_empty_directory("state/guards"));
}

START_TEST(it_is_made_again_after_someone_removes_it)
{
    struct error err;
    shell("mkdir .git");
    struct placeholder guard = take("state", ".git");
    ck_assert(rmdir(".git") == 0 && placeholder_renew(&guard, &err) && exists(".git"));
    placeholder_release(&guard);
    ck_assert(!exists(".git"));
}

/* The second user finds what it would if it came while the first was halfway through. */
START_TEST(a_parent_that_one_user_made_goes_when_another_made_the_rest)
{
    struct placeholder guards[2] = {take("state", "a/b")};
    ck_assert(rmdir("a/b") == 0);
    guards[1] = take("state", "a/b");
    placeholder_release(&guards[_i]);
    placeholder_release(&guards[1 - _i]);
    ck_assert(!exists("a"));
}

START_TEST(a_parent_goes_though_only_the_rest_was_made_again)
{
    struct error err;
    shell("touch file");
    struct placeholder guard = take(states[_i], "a/b");
    ck_assert(rmdir("a/b") == 0 && placeholder_renew(&guard, &err));
    placeholder_release(&guard);
    ck_assert(!exists("a"));
}

START_TEST(a_file_goes_unless_someone_has_changed_it)
{
    struct placeholder plain, changed;
    struct error err;
    const char *state = states[_i] ? in_tree(states[_i]) : NULL;
    ck_assert(placeholder_take(state, in_tree("plain"), 0, "text\n", &plain, &err));
    ck_assert(placeholder_take(state, in_tree("changed"), 0, "text\n", &changed, &err));
    ck_assert_str_eq(contents("plain"), "text\n");
    shell("echo more >>changed");
    ck_assert(file_is_placeholder("plain", "text\n") && !file_is_placeholder("changed", "text\n"));
    placeholder_release(&plain);
    placeholder_release(&changed);
    ck_assert(!exists("plain") && exists("changed"));
}

/* All that a process's death does is to close the record. */
static void abandon(struct placeholder guard)
{
    fd_close(&guard.record);
    free(guard.path);
    free(guard.record_path);
}

START_TEST(a_sweep_or_the_next_user_clears_what_a_crash_left)
{
    abandon(take("state", "swept"));
    abandon(take("state", "filled"));
    abandon(take("state", "reused"));
    shell("touch filled/HEAD; echo nonsense >state/guards/torn");
    struct placeholder guard = take("state", "reused");
    placeholder_release(&guard);
    ck_assert(!exists("reused") && exists("swept"));
    placeholder_sweep(in_tree("state"));
    ck_assert(!exists("swept") && exists("filled/HEAD") && file_is_empty_directory("state/guards"));
}

START_TEST(one_that_cannot_be_made_is_an_error_with_a_remedy)
{
    struct placeholder guard;
    struct error err;
    shell("touch file");
    ck_assert(!placeholder_take(in_tree("state"), in_tree("file/.git"), 0, NULL, &guard, &err));
    ck_assert(strstr(err.text, in_tree("file/.git")) && strstr(err.text, "use read_only"));
    ck_assert(file_is_empty_directory("state/guards"));
}

void unit_register(TCase *tests)
{
    tree_use(tests);
    tcase_add_loop_test(tests, it_removes_just_the_directories_that_it_made, 0, COUNT_OF(states));
    tcase_add_loop_test(tests, what_has_been_filled_stays, 0, 2);
    tcase_add_loop_test(tests, the_last_one_out_removes_it, 0, 2);
    tcase_add_test(tests, it_is_made_again_after_someone_removes_it);
    tcase_add_loop_test(tests, a_parent_that_one_user_made_goes_when_another_made_the_rest, 0, 2);
    tcase_add_loop_test(tests, a_parent_goes_though_only_the_rest_was_made_again, 0,
                        COUNT_OF(states));
    tcase_add_loop_test(tests, a_file_goes_unless_someone_has_changed_it, 0, 2);
    tcase_add_test(tests, a_sweep_or_the_next_user_clears_what_a_crash_left);
    tcase_add_test(tests, one_that_cannot_be_made_is_an_error_with_a_remedy);
}
