#include "engine/devices/cpu/hr-simd.h"

#include <stdatomic.h>

static const HrSimd *
choose (void)
{
#ifdef __x86_64__
  const char *limit = g_getenv ("HEADROOM_CPU_ISA");

  if (g_strcmp0 (limit, "baseline") == 0 || !__builtin_cpu_supports ("avx2") ||
      !__builtin_cpu_supports ("fma"))
    return &hr_simd_baseline;
  if (g_strcmp0 (limit, "avx2") == 0 || !__builtin_cpu_supports ("avx512bw") ||
      !__builtin_cpu_supports ("avx512dq") || !__builtin_cpu_supports ("avx512vl"))
    return &hr_simd_avx2;
  return &hr_simd_avx512;
#else
  return &hr_simd_baseline;
#endif
}

const HrSimd *
hr_simd_get (void)
{
  static const HrSimd *_Atomic chosen;
  const HrSimd *simd = atomic_load_explicit (&chosen, memory_order_relaxed);

  if (simd == NULL)
    {
      simd = choose ();
      atomic_store_explicit (&chosen, simd, memory_order_relaxed);
    }
  return simd;
}
