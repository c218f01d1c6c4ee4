/* Explains the crash of a 32-bit program, all of whose system calls the seccomp filter refuses. */
#include "src/survey/diagnosis.h"

#include "src/base/path.h"
#include "src/base/text.h"
#include "src/os/fd.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORDS_MAX 32

static bool is_32_bit(const char *path)
{
    static const char elf_32[] = {0x7f, 'E', 'L', 'F', 1};
    char start[sizeof(elf_32)];
    struct stat info;
    if (!path || stat(path, &info) != 0 || !S_ISREG(info.st_mode) || !(info.st_mode & S_IXUSR))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return read(fd, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, elf_32, sizeof(start)) == 0;
}

static void split(const char *text, const char *separators, struct strv *words)
{
    for (const char *at = text; at && words->count < WORDS_MAX && !words->failed;) {
        at += strspn(at, separators);
        const size_t length = strcspn(at, separators);
        if (length == 0)
            return;
        strv_adopt(words, strndup(at, length));
        at += length;
    }
}

static bool names_32_bit_program(const struct diagnosis_input *input, const char *word)
{
    AUTO_STRV struct strv directories = {0};
    if (strchr(word, '/'))
        strv_add(&directories, input->facts->cwd);
    else
        split(input->search_path, ":", &directories);
    for (size_t i = 0; i < directories.count; i++) {
        AUTO_FREE char *path = path_join(directories.items[i], word);
        if (is_32_bit(path))
            return true;
    }
    return false;
}

void diagnosis_check_programs(const struct diagnosis_input *input, struct findings *findings)
{
    AUTO_STRV struct strv words = {0};
    split(input->request->script, " \t\n;&|()'\"", &words);
    strv_extend(&words, &input->request->argv);
    for (size_t i = 0; i < min_size(words.count, WORDS_MAX); i++) {
        if (!names_32_bit_program(input, words.items[i]))
            continue;
        AUTO_BUF struct buf note = {0};
        text_quote(&note, words.items[i]);
        buf_puts(&note, " is a 32-bit program, and the sandbox permits only 64-bit system calls; "
                        "use a 64-bit build, or run it outside the sandbox");
        findings_warn(findings, "32_bit", buf_text(&note));
    }
}
