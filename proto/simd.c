#include "proto/simd.h"

const struct simd *const *simd_variants(void)
{
    static const struct simd *const variants[] = {&simd_portable, NULL};
    return variants;
}
