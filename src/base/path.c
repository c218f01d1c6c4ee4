/* Joins, normalises and compares paths as text. */
#include "src/base/path.h"

#include "src/base/buf.h"

#include <stdio.h>
#include <string.h>

char *path_join(const char *directory, const char *name)
{
    struct buf out = {0};
    if (name[0] != '/') {
        buf_puts(&out, directory);
        if (out.length > 0 && out.data[out.length - 1] != '/')
            buf_putc(&out, '/');
    }
    buf_puts(&out, name);
    return buf_take(&out);
}

/* Removes the last component of `out`; false when ".." has to be kept. */
static bool drop_last(struct buf *out, bool absolute)
{
    const char *text = buf_text(out);
    const char *last = path_name(text);
    if (*last == '\0')
        return absolute;
    if (strcmp(last, "..") == 0)
        return false;
    const size_t start = (size_t)(last - text);
    buf_truncate(out, start > 1 ? start - 1 : start);
    return true;
}

static char *rewrite(const char *path, bool fold)
{
    const bool absolute = path[0] == '/';
    struct buf out = {0};
    if (absolute)
        buf_putc(&out, '/');
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 1 && path[0] == '.')
            continue;
        if (fold && length == 2 && strncmp(path, "..", 2) == 0 && drop_last(&out, absolute))
            continue;
        if (out.length > 0 && out.data[out.length - 1] != '/')
            buf_putc(&out, '/');
        buf_append(&out, path, length);
    }
    if (out.length == 0)
        buf_putc(&out, '.');
    return buf_take(&out);
}

char *path_tidy(const char *path)
{
    return rewrite(path, false);
}

char *path_fold(const char *path)
{
    return rewrite(path, true);
}

char *path_parent(const char *path)
{
    const size_t start = (size_t)(path_name(path) - path);
    return start > 1 ? strndup(path, start - 1) : strdup("/");
}

bool path_climb(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || !path[1])
        return false;
    slash[slash == path] = '\0';
    return true;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_within(const char *path, const char *root)
{
    if (strcmp(root, "/") == 0)
        return path[0] == '/';
    const size_t length = strlen(root);
    return strncmp(path, root, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

bool path_below(const char *path, const char *root)
{
    return path_within(path, root) && strcmp(path, root) != 0;
}

static int rank(char byte)
{
    if (byte == '\0')
        return 0;
    return byte == '/' ? 1 : (unsigned char)byte + 1;
}

int path_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}

const char *path_split(const char *path, char directory[PATH_MAX])
{
    const char *name = path_name(path);
    snprintf(directory, PATH_MAX, "%.*s", name > path ? (int)(name - path - 1) : 0, path);
    return name;
}

bool path_in_repository(const char *path)
{
    return path_within(path, ".git") || strstr(path, "/.git/") ||
           strcmp(path_name(path), ".git") == 0;
}

char *path_relative(const char *path, const char *base)
{
    AUTO_FREE char *common = strdup(base);
    if (!common)
        return NULL;
    AUTO_BUF struct buf relative = {0};
    while (!path_within(path, common) && path_climb(common))
        buf_puts(&relative, relative.length ? "/.." : "..");
    const char *rest = path + strlen(common);
    rest += *rest == '/';
    buf_printf(&relative, "%s%s", relative.length && *rest ? "/" : "", rest);
    if (relative.length == 0)
        buf_putc(&relative, '.');
    return buf_take(&relative);
}
