/* Runs a fuzz target over each file in a directory, with any compiler. */
#include "tests/fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void replay(int directory, const char *name)
{
    fprintf(stderr, "%s\n", name);
    const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    FUZZ_CHECK(fd >= 0 && fstat(fd, &status) == 0);

    /* No spare byte, so that a sanitizer sees a read past the end. */
    const size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size ? size : 1);
    FUZZ_CHECK(data && read(fd, data, size) == status.st_size);
    close(fd);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv)
{
    DIR *seeds = argc == 2 ? opendir(argv[1]) : NULL;
    if (!seeds) {
        fputs("expected one argument: a directory of inputs\n", stderr);
        return EXIT_FAILURE;
    }
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(seeds));) {
        if (entry->d_name[0] != '.') {
            replay(dirfd(seeds), entry->d_name);
            count++;
        }
    }
    closedir(seeds);
    FUZZ_CHECK(count > 0);
    return EXIT_SUCCESS;
}
