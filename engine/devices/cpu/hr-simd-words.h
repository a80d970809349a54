/* The part of hr-simd.c that multiplies narrow values, several to a 32-bit word. */
#pragma once

#include "engine/devices/cpu/hr-simd-strips.h"

typedef gint32 Words __attribute__ ((vector_size (4 * LANES)));

/* Each word of the result is the sum of two products of 16-bit integers. */
G_ALWAYS_INLINE static inline Bits
multiply_shorts (Words a, Words b)
{
#if defined(__AVX512F__)
  return (Bits) _mm512_madd_epi16 ((__m512i) a, (__m512i) b);
#elif defined(__AVX2__)
  return (Bits) _mm256_madd_epi16 ((__m256i) a, (__m256i) b);
#elif defined(__x86_64__)
  return (Bits) _mm_madd_epi16 ((__m128i) a, (__m128i) b);
#else
  return (Bits) (((Words) ((Bits) a << 16) >> 16) * ((Words) ((Bits) b << 16) >> 16) +
                 (a >> 16) * (b >> 16));
#endif
}

G_ALWAYS_INLINE static inline Words
add_words (HrWordKind kind, Words total, Words a, Words b)
{
#ifdef __AVX512F__
  if (kind == HR_WORD_BYTES)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
  if (kind == HR_WORD_BFLOATS)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
#endif
  return kind == HR_WORD_SHORTS ? (Words) ((Bits) total + multiply_shorts (a, b)) : total;
}

G_ALWAYS_INLINE static inline void
add_word_tile (HrWordKind kind, guint32 *c, const guint32 *a, const guint32 *b, gint64 k)
{
  Words totals[HR_STRIP_ROWS][TILE_VECTORS], columns[TILE_VECTORS];

  EACH_ROW EACH_VECTOR totals[i][j] = (Words) AT (c + i * HR_WORD_COLUMNS + j * LANES);
#pragma GCC unroll 1
  for (gint64 step = 0; step < k; step++, b += TILE)
    {
      EACH_VECTOR columns[j] = (Words) AT (b + j * LANES);
      EACH_ROW EACH_VECTOR totals[i][j] = add_words (
          kind, totals[i][j], (gint32) a[i * HR_WORD_DEPTH + step] + (Words){ 0 }, columns[j]);
    }
  EACH_ROW EACH_VECTOR AT (c + i * HR_WORD_COLUMNS + j * LANES) = (Vector) totals[i][j];
}

static inline void
hr_words_multiply (HrWordKind kind, guint32 *c, const guint32 *a, const guint32 *b, gint64 k)
{
  if (kind == HR_WORD_SHORTS)
    add_word_tile (HR_WORD_SHORTS, c, a, b, k);
#ifdef __AVX512F__
  else if (kind == HR_WORD_BYTES)
    add_word_tile (HR_WORD_BYTES, c, a, b, k);
  else
    add_word_tile (HR_WORD_BFLOATS, c, a, b, k);
#endif
}

static inline gboolean
hr_words_are_native (HrWordKind kind)
{
#ifdef __AVX512F__
  if (kind == HR_WORD_BYTES)
    return __builtin_cpu_supports ("avx512vnni");
  if (kind == HR_WORD_BFLOATS)
    return __builtin_cpu_supports ("avx512bf16");
#endif
  return kind == HR_WORD_SHORTS;
}
