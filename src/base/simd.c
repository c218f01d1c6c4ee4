/* Chooses the fastest SIMD variant that this processor supports. */
#include "src/base/simd.h"

#ifdef SIMD_X86
#include <cpuid.h>
#include <stdatomic.h>

static bool probe_avx2(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE))
        return false;
    const unsigned vector_state = 6; /* the kernel saves the XMM and YMM registers */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & vector_state) == vector_state && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & bit_AVX2) && (b & bit_BMI);
}

/* Asked on first use, not through __builtin_cpu_supports: its constructor would make every
 * start of every program pay for a dozen CPUIDs, each a trap under a hypervisor. */
const struct simd *const *simd_variants(void)
{
    static const struct simd *const variants[] = {&simd_avx2, &simd_sse2, &simd_portable, NULL};
    static atomic_int first = -1;
    if (first < 0)
        first = probe_avx2() ? 0 : 1;
    return variants + first;
}
#else
const struct simd *const *simd_variants(void)
{
    static const struct simd *const variants[] = {
#ifdef SIMD_NEON
        &simd_neon,
#endif
        &simd_portable, NULL};
    return variants;
}
#endif
