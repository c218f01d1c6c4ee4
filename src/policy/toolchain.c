#include "src/policy/toolchain.h"

#include "src/policy/credentials.h"

#include <string.h>

static const char *const build[] = {
    /* C, C++ and Fortran */
    "CC", "CXX", "CPP", "FC", "AR", "AS", "LD", "NM", "RANLIB", "STRIP", "OBJCOPY", "CFLAGS",
    "CXXFLAGS", "CPPFLAGS", "FFLAGS", "ASFLAGS", "LDFLAGS", "LDLIBS", "CPATH", "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "PKG_CONFIG", "PKG_CONFIG_LIBDIR",
    "PKG_CONFIG_SYSROOT_DIR", "ACLOCAL_PATH", "CROSS_COMPILE", "SOURCE_DATE_EPOCH",
    "MACOSX_DEPLOYMENT_TARGET", "CONDA_BUILD_SYSROOT", "CMAKE_PREFIX_PATH", "CMAKE_GENERATOR",
    "CMAKE_BUILD_TYPE", "CMAKE_TOOLCHAIN_FILE", "CMAKE_BUILD_PARALLEL_LEVEL", "CMAKE_ARGS",
    "CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER", "VCPKG_ROOT", "LIBCLANG_PATH",
    "OPENSSL_DIR",
    /* GPUs and threads */
    "CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "CUDACXX", "TORCH_CUDA_ARCH_LIST",
    "ROCM_PATH", "HIP_VISIBLE_DEVICES", "OMP_NUM_THREADS",
    /* Go */
    "GOFLAGS", "GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE",
    "GOTOOLCHAIN", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GOEXPERIMENT", "GOWORK", "GO111MODULE",
    "CGO_ENABLED", "CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS",
    /* Rust */
    "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "RUST_LOG", "CARGO_BUILD_JOBS",
    "CARGO_BUILD_TARGET", "CARGO_INCREMENTAL", "CARGO_NET_OFFLINE",
    /* Python */
    "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONHASHSEED", "PYTHONUTF8", "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_CONSTRAINT",
    "PIP_REQUIRE_VIRTUALENV", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL",
    "UV_PYTHON", "CONDA_DEFAULT_ENV",
    /* JavaScript */
    "NODE_ENV", "npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_ignore_scripts",
    "NPM_CONFIG_IGNORE_SCRIPTS", "YARN_NPM_REGISTRY_SERVER", "YARN_ENABLE_SCRIPTS",
    "COREPACK_NPM_REGISTRY",
    /* The JVM, Ruby and .NET */
    "JAVA_OPTS", "MAVEN_OPTS", "MAVEN_ARGS", "GRADLE_OPTS", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME",
    "RBENV_VERSION", "BUNDLE_WITHOUT", "DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO", NULL};

static const char *const search[] = {
    "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH",
    "PYTHONPATH",      "NODE_PATH",         "PERL5LIB",
    "RUBYLIB",         "CLASSPATH",         NULL};

static const char *const options[] = {"NODE_OPTIONS", "JAVA_TOOL_OPTIONS", NULL};

/* Lists of options, in which a later one wins. */
static const char *const joined[] = {"GOFLAGS",     "MAVEN_OPTS",   "MAVEN_ARGS",
                                     "GRADLE_OPTS", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS",
                                     NULL};

static bool is_named(const char *candidate, const char *name, size_t length)
{
    return candidate[0] == name[0] && strncmp(candidate, name, length) == 0 && !candidate[length];
}

static bool is_listed(const char *const *names, const char *name, size_t length)
{
    for (; *names; names++)
        if (is_named(*names, name, length))
            return true;
    return false;
}

enum toolchain_kind toolchain_kind_of(const char *name, size_t length)
{
    return is_listed(build, name, length)     ? TOOLCHAIN_BUILD
           : is_listed(search, name, length)  ? TOOLCHAIN_SEARCH
           : is_listed(options, name, length) ? TOOLCHAIN_OPTIONS
                                              : TOOLCHAIN_NONE;
}

bool toolchain_passes(const char *entry)
{
    const size_t length = strcspn(entry, "=");
    return entry[length] && toolchain_kind_of(entry, length) != TOOLCHAIN_NONE &&
           credentials_are_absent(entry + length + 1);
}

const char *toolchain_separator(const char *name, size_t length)
{
    if (is_named("GOPROXY", name, length))
        return ",";
    return is_listed(joined, name, length) ? " " : NULL;
}
