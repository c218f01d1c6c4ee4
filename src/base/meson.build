core_sources += files('base64.c', 'buf.c', 'error.c', 'json.c', 'path.c', 'sha256.c', 'simd.c',
  'simd-avx2.c', 'simd-neon.c', 'simd-portable.c', 'simd-sse2.c', 'strv.c', 'text.c', 'units.c')
core_sources += files('process.c')
