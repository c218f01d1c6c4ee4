/* The table of tools' directories, and the variables that follow from it. */
#include "src/policy/tool-dirs.h"

#include "src/base/path.h"
#include "src/base/text.h"

#include <string.h>

#define CONDA_PACKAGES                                                                             \
    "miniforge3/pkgs:miniconda3/pkgs:anaconda3/pkgs:micromamba/pkgs:.local/share/mamba/pkgs:"      \
    ".conda/pkgs"

/* A row's trailing fields may be left out. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
const struct tool_dir tool_dirs[] = {
    /* JavaScript */
    {"npm", TOOL_CACHE, ".npm", "npm_config_cache"},
    {"pnpm", TOOL_CACHE, ".cache/pnpm"},
    {"pnpm-home", TOOL_STORE, ".local/share/pnpm/store", "PNPM_HOME", "/store"},
    {"yarn", TOOL_CACHE, ".cache/yarn"},
    {"yarn-berry", TOOL_STORE, ".yarn/berry:.local/share/yarn/berry", "YARN_GLOBAL_FOLDER"},
    {"bun", TOOL_STORE, ".bun/install/cache", "BUN_INSTALL_CACHE_DIR"},
    {"deno", TOOL_CACHE, ".cache/deno", "DENO_DIR"},
    {"node/corepack", TOOL_CACHE, ".cache/node/corepack", "COREPACK_HOME"},
    {"node-gyp", TOOL_CACHE, ".cache/node-gyp"},
    {"ms-playwright", TOOL_HOME, ".cache/ms-playwright:Library/Caches/ms-playwright",
     "PLAYWRIGHT_BROWSERS_PATH"},
    {"puppeteer", TOOL_HOME, ".cache/puppeteer", "PUPPETEER_CACHE_DIR"},
    {"Cypress", TOOL_CACHE, ".cache/Cypress"},
    /* Python and conda */
    {"pip", TOOL_CACHE, ".cache/pip", "PIP_CACHE_DIR"},
    {"uv", TOOL_CACHE, ".cache/uv", "UV_CACHE_DIR"},
    {"uv-python", TOOL_HOME, ".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"},
    {"uv-tools", TOOL_STORE, ".local/share/uv/tools", "UV_TOOL_DIR"},
    {"pypoetry", TOOL_STORE, ".cache/pypoetry", "POETRY_CACHE_DIR"},
    {"pre-commit", TOOL_STORE, ".cache/pre-commit", "PRE_COMMIT_HOME"},
    {"mamba-root", TOOL_HOME, "micromamba:.local/share/mamba", "MAMBA_ROOT_PREFIX", NULL, "bin"},
    {"conda-user", TOOL_STORE, ".conda", "CONDA_REGISTER_ENVS=false"},
    {"conda-pkgs", TOOL_STORE, CONDA_PACKAGES, "CONDA_PKGS_DIRS"},
    /* Go and Rust */
    {"go-build", TOOL_CACHE, ".cache/go-build", "GOCACHE"},
    {"go/pkg/mod", TOOL_CACHE, "go/pkg/mod", "GOMODCACHE"},
    {"go", TOOL_CACHE, "", "GOPATH="},
    {"cargo", TOOL_HOME, ".cargo", "CARGO_HOME", NULL, "bin"},
    /* Java */
    {"maven", TOOL_STORE, ".m2/repository", "MAVEN_OPTS=-Dmaven.repo.local="},
    {"maven-user", TOOL_STORE, ".m2/wrapper", "MAVEN_USER_HOME", "/wrapper"},
    {"gradle", TOOL_STORE, ".gradle", "GRADLE_USER_HOME", NULL, NULL,
     "gradle.properties:init.gradle:init.gradle.kts:init.d"},
    /* .NET */
    {"dotnet", TOOL_STORE, ".dotnet", "DOTNET_CLI_HOME", "/.dotnet", "tools",
     ".nuget/NuGet/NuGet.Config"},
    {"nuget", TOOL_STORE, ".nuget/packages", "NUGET_PACKAGES"},
    {"nuget-data", TOOL_STORE, ".local/share/NuGet"},
    {"nuget-http", TOOL_STORE, ".local/share/NuGet/http-cache", "NUGET_HTTP_CACHE_PATH"},
    /* Ruby */
    {"gems", TOOL_HOME, "", "GEM_HOME"},
    {"gems-user", TOOL_HOME, ".gem:.local/share/gem:gems"},
    {"gem-specs", TOOL_STORE, ".cache/gem/specs:.local/share/gem/specs:.gem/specs",
     "GEM_SPEC_CACHE"},
    {"bundler", TOOL_STORE, ".bundle/cache", "BUNDLE_USER_CACHE"},
    /* Compilers */
    {"ccache", TOOL_CACHE, ".cache/ccache"},
    {"ccache-legacy", TOOL_STORE, ".ccache"},
    {"sccache", TOOL_CACHE, ".cache/sccache", "SCCACHE_DIR"},
    {"zig", TOOL_CACHE, ".cache/zig"},
    /* GPU kernels */
    {"cuda", TOOL_STORE, ".nv/ComputeCache", "CUDA_CACHE_PATH"},
    {"triton", TOOL_STORE, ".triton/cache", "TRITON_CACHE_DIR"},
    {"cupy", TOOL_STORE, ".cupy/kernel_cache", "CUPY_CACHE_DIR"},
    {"torch", TOOL_CACHE, ".cache/torch"},
    {"torch_extensions", TOOL_STORE, ".cache/torch_extensions", "TORCH_EXTENSIONS_DIR"},
    {"miopen", TOOL_STORE, ".cache/miopen", "MIOPEN_CUSTOM_CACHE_DIR"},
    {"mesa_shader_cache", TOOL_CACHE, ".cache/mesa_shader_cache"},
};

const size_t tool_dir_count = COUNT_OF(tool_dirs);
_Static_assert(COUNT_OF(tool_dirs) <= TOOL_DIRS_MAX, "raise TOOL_DIRS_MAX");

const char *const tool_dirs_toolchains[] = {
    /* Programs, and the version managers of several languages */
    "bin", ".local/bin", ".local/lib", ".nix-profile", ".local/state/nix", ".asdf",
    ".tool-versions", ".local/share/mise", ".config/mise", ".sdkman",
    /* JavaScript */
    ".nvm", ".config/nvm", ".volta", ".fnm", ".local/share/fnm", ".npm-global", ".bun/bin",
    ".deno/bin", ".local/share/pnpm", ".cache/node/corepack", ".cache/ms-playwright",
    ".cache/puppeteer", ".cache/Cypress", "Library/Caches/ms-playwright", "Library/Caches/Cypress",
    "Library/pnpm",
    /* Python and conda */
    ".pyenv", ".local/pipx", ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools",
    ".local/share/pypoetry", "miniforge3", "miniconda3", "anaconda3", "micromamba",
    ".local/share/mamba", ".conda", ".pixi",
    /* Other languages */
    ".rustup", ".cargo", "go/bin", "sdk", ".gradle", ".jdks", ".dotnet", ".rbenv", ".rvm", ".gem",
    ".local/share/gem", ".ghcup", ".opam",
    /* Settings. Those that are credential stores stay as they are without the profile. */
    ".gitconfig", ".gitignore", ".gitignore_global", ".gitattributes", ".config/git", ".npmrc",
    ".yarnrc", ".yarnrc.yml", ".config/pnpm", ".bunfig.toml", ".config/pip", ".pip", ".config/uv",
    ".config/pypoetry", ".condarc", ".mambarc", ".config/go", ".m2/settings.xml",
    ".m2/toolchains.xml", ".nuget/NuGet", ".bundle/config", ".gemrc", NULL};

bool tool_dir_has_path_variable(const struct tool_dir *tool)
{
    return tool->variable && !strchr(tool->variable, '=');
}

static void lead_to_cache(const struct tool_dir *tool, const char *cache_dir, struct strv *env)
{
    const char *variable = tool->variable;
    if (tool_dir_has_path_variable(tool))
        strv_addf(env, "%s=%s/%s", variable, cache_dir, tool->name);
    else if (variable[strlen(variable) - 1] == '=')
        strv_addf(env, "%s%s/%s", variable, cache_dir, tool->name);
    else
        strv_add(env, variable);
}

/* If a symlink has changed the end of the path, the tool is left to find that link itself. */
static void lead_to_host(const struct tool_dir *tool, const char *path, struct strv *env)
{
    const char *within = tool->within ? tool->within : "";
    const size_t length = strlen(path);
    if (tool_dir_has_path_variable(tool) && length > strlen(within) &&
        strcmp(path + length - strlen(within), within) == 0)
        strv_addf(env, "%s=%.*s", tool->variable, (int)(length - strlen(within)), path);
}

void tool_dirs_environment(const char *cache_dir, const struct tool_paths *paths, struct strv *env)
{
    strv_addf(env, "XDG_CACHE_HOME=%s", cache_dir);
    for (size_t i = 0; i < tool_dir_count; i++) {
        const struct tool_dir *tool = &tool_dirs[i];
        if (tool->kind != TOOL_CACHE && paths && paths->of[i])
            lead_to_host(tool, paths->of[i], env);
        else if (tool->variable)
            lead_to_cache(tool, cache_dir, env);
    }
}

void tool_dirs_macos_environment(const char *cache_dir, struct strv *env)
{
    static const struct tool_dir tools[] = {
        {"clang", TOOL_CACHE, "", "CLANG_MODULE_CACHE_PATH"},
        {"swiftpm", TOOL_CACHE, "", "SWIFTPM_MODULECACHE_OVERRIDE"},
        {"CocoaPods", TOOL_CACHE, "", "CP_CACHE_DIR"},
        {"Homebrew", TOOL_CACHE, "", "HOMEBREW_CACHE"},
        {"node-gyp", TOOL_CACHE, "", "npm_package_config_node_gyp_devdir"},
        {"electron", TOOL_CACHE, "", "electron_config_cache"},
        {"pipenv", TOOL_CACHE, "", "PIPENV_CACHE_DIR"},
        {"pdm", TOOL_CACHE, "", "PDM_CACHE_DIR"},
        {"hatch", TOOL_CACHE, "", "HATCH_CACHE_DIR"},
        {"golangci-lint", TOOL_CACHE, "", "GOLANGCI_LINT_CACHE"},
        {"staticcheck", TOOL_CACHE, "", "STATICCHECK_CACHE"},
        {"composer", TOOL_CACHE, "", "COMPOSER_CACHE_DIR"},
        {"coursier", TOOL_CACHE, "", "COURSIER_CACHE"},
        {"ccache", TOOL_CACHE, "", "CCACHE_DIR"},
        {"mise", TOOL_CACHE, "", "MISE_CACHE_DIR"},
    };
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        lead_to_cache(&tools[i], cache_dir, env);
}

static const char *look_up(char *const *env, const char *name)
{
    for (; env && *env; env++)
        if (text_starts_with(*env, name) && (*env)[strlen(name)] == '=')
            return *env + strlen(name) + 1;
    return NULL;
}

static void add_place(const char *base, const char *rest, struct strv *places)
{
    if (!base || base[0] != '/')
        return;
    AUTO_BUF struct buf place = {0};
    buf_printf(&place, "%s/%s", base, rest);
    strv_adopt(places, place.failed ? NULL : path_fold(place.data));
}

/* `name` is relative to the home directory. */
static void add_places(char *const *env, const char *name, struct strv *places)
{
    add_place(look_up(env, "HOME"), name, places);
    if (path_below(name, ".cache"))
        add_place(look_up(env, "XDG_CACHE_HOME"), name + strlen(".cache"), places);
    if (path_below(name, ".local/share"))
        add_place(look_up(env, "XDG_DATA_HOME"), name + strlen(".local/share"), places);
}

static void add_entries(const char *list, struct strv *entries)
{
    for (; list && *(list += strspn(list, ":")); list += strcspn(list, ":"))
        strv_adopt(entries, strndup(list, strcspn(list, ":")));
}

void tool_dirs_reach(char *const *env, struct tool_reach *reach)
{
    struct strv *writable = &reach->writable;
    for (const struct tool_dir *tool = tool_dirs; tool < tool_dirs + tool_dir_count; tool++) {
        const size_t first = writable->count;
        AUTO_STRV struct strv names = {0};
        add_entries(tool->paths, &names);
        for (size_t i = 0; i < names.count; i++)
            add_places(env, names.items[i], writable);
        if (tool_dir_has_path_variable(tool))
            add_place(look_up(env, tool->variable), tool->within ? tool->within : "", writable);
        for (size_t i = first; tool->programs && i < writable->count; i++)
            add_place(writable->items[i], tool->programs, &reach->programs);
        writable->failed |= names.failed;
    }
    add_places(env, ".cache/sbx", writable);
    AUTO_STRV struct strv search_path = {0};
    add_entries(look_up(env, "PATH"), &search_path);
    for (size_t i = 0; i < search_path.count; i++)
        add_place(search_path.items[i], "", &reach->programs);
}

bool tool_reach_holds(const struct tool_reach *reach, const char *path)
{
    for (size_t i = 0; i < reach->writable.count; i++) {
        const char *place = reach->writable.items[i];
        bool holds = path_within(path, place);
        for (size_t j = 0; holds && j < reach->programs.count; j++)
            holds = !path_below(reach->programs.items[j], place) ||
                    !path_within(path, reach->programs.items[j]);
        if (holds)
            return true;
    }
    return reach->writable.failed;
}
