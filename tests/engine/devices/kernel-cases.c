#include "tests/engine/devices/kernel-cases.h"

/* clang-format off */
#define OP(name) HR_MAP_##name
#define MAP(length, ...) { HR_KERNEL_MAP, .map = { length, { __VA_ARGS__ } } }
#define COPY(dtype) MAP (1, { HR_MAP_INPUT, dtype })
#define REDUCE(op, ...) { HR_KERNEL_REDUCE, .reduce = { HR_REDUCE_##op, __VA_ARGS__ } }
#define MATMUL(alpha, beta) { HR_KERNEL_MATMUL, .matmul = { alpha, beta } }
#define WINDOW(size, stride, dilation, pad) \
  { { size, size, size }, { stride, stride, stride }, { dilation, dilation, dilation }, { pad, pad, pad } }
#define CONV(...) { HR_KERNEL_CONV, .conv = { __VA_ARGS__ } }
#define POOL(...) { HR_KERNEL_POOL, .pool = { __VA_ARGS__ } }
#define SOFTMAX(...) { HR_KERNEL_SOFTMAX, .softmax = { __VA_ARGS__ } }
#define NORMALISE(...) { HR_KERNEL_NORMALISE, .normalise = { __VA_ARGS__ } }
#define GATHER(...) { HR_KERNEL_GATHER, .index = { .strides = { __VA_ARGS__ } } }
#define SCATTER(axis, how) \
  { HR_KERNEL_SCATTER, .index = { .strides = { axis }, .combines = OP (how) != OP (INPUT), .op = OP (how) } }
#define RESAMPLE(along, how, ...) \
  { HR_KERNEL_RESAMPLE, .resample = { .axis = (along), .mode = HR_RESAMPLE_##how, __VA_ARGS__ } }
#define HALF_PIXEL(from, to) \
  .before = 0.5, .numerator = (from), .denominator = (to), .after = -0.5, .extent = (from)

#define ROUNDING_OPS OP (NEG), OP (ABS), OP (SIGN), OP (FLOOR), OP (CEIL), OP (ROUND)
#define ARITHMETIC_OPS \
  OP (ADD), OP (SUB), OP (MUL), OP (DIV), OP (POW), OP (MIN), OP (MAX), OP (MOD), OP (FMOD)
#define COMPARISONS OP (EQUAL), OP (LESS), OP (LESS_EQUAL)
#define BIT_OPS OP (NOT), OP (AND), OP (OR), OP (XOR)
#define ROWS_OF(type) type ":10x70 " type ":10x70 -> " type ":10x70"

const KernelCase kernel_cases[] = {
  { "map/rounding", ROWS_OF ("float32"), .special = TRUE,
    .row_ops = { ROUNDING_OPS, OP (SQRT), OP (EXP), OP (LOG), OP (LOG1P) } },
  { "map/circular", ROWS_OF ("float32"), .special = TRUE,
    .row_ops = { OP (SIN), OP (COS), OP (TAN), OP (ASIN), OP (ACOS), OP (ATAN) } },
  { "map/hyperbolic", ROWS_OF ("float32"), .special = TRUE,
    .row_ops = { OP (SINH), OP (COSH), OP (TANH), OP (ASINH), OP (ACOSH), OP (ATANH), OP (ERF), OP (SIGMOID) } },
  { "map/arithmetic", ROWS_OF ("float32"), .special = TRUE, .row_ops = { ARITHMETIC_OPS } },
  { "map/float64", ROWS_OF ("float64"), .special = TRUE, .row_ops = { ARITHMETIC_OPS, OP (ERF) } },
  { "map/float16", ROWS_OF ("float16"), .special = TRUE, .row_ops = { OP (ADD), OP (DIV), OP (EXP) } },
  { "map/int64", ROWS_OF ("int64"), .range = 9, .row_ops = { ARITHMETIC_OPS } },
  { "map/int8-wraps", ROWS_OF ("int8"), .range = 128,
    .row_ops = { OP (NEG), OP (ABS), OP (SIGN), OP (ADD), OP (MUL), OP (DIV), BIT_OPS } },
  { "map/uint64", ROWS_OF ("uint64"), .range = 9,
    .row_ops = { OP (SUB), OP (DIV), OP (POW), OP (MOD), OP (NOT), OP (SHIFT_LEFT), OP (SHIFT_RIGHT) } },
  { "map/bool", ROWS_OF ("bool"), .row_ops = { BIT_OPS, COMPARISONS, OP (MAX) } },
  { "map/compare-floats", "float32:3x70 float32:3x70 -> bool:3x70", .special = TRUE, .row_ops = { COMPARISONS } },
  { "map/compare-integers", "int64:3x1@3x70 int64:70@3x70 -> bool:3x70", .row_ops = { COMPARISONS } },
  { "map/masked-scores", "float32:2x3x40x150 bool:40x150@2x3x40x150 float32:1@2x3x40x150 -> =",
    .kernel = MAP (7, { OP (INPUT), HR_F32, 0 }, { OP (INPUT), HR_BOOL, 1 }, { OP (INPUT), HR_F32, 2 },
         { OP (CONSTANT), HR_F32, .real = 3 }, { OP (POW), HR_F32, 0, 3 }, { OP (MUL), HR_F32, 2, 3 },
         { OP (SELECT), HR_F32, 1, 4, 5 }) },
  { "map/casts", "float32:3x600 -> int16:3x600", .range = 1000,
    .kernel = MAP (5, { OP (INPUT), HR_F32 }, { OP (CAST), HR_BF16, 0 }, { OP (CAST), HR_I32, 1 },
         { OP (CAST), HR_U8, 2 }, { OP (CAST), HR_F16, 3 }) },
  { "map/positions", "-> bfloat16:3x5x7",
    .kernel = MAP (3, { OP (INDEX), HR_F32, 0, .integer = 10 }, { OP (INDEX), HR_F32, 2 }, { OP (MUL), HR_F32, 0, 1 }) },
  { "map/transpose", "float32:2x70x90 -> float32:2x70x90", COPY (HR_F32) },
  { "map/copy-scalar", "float64: -> float64:", COPY (HR_F64) },
  { "map/copy-nothing", "float32:3x0 -> float32:3x0", COPY (HR_F32) },
  { "map/many-axes", "int32:2x2x2x2x2x2x2x2x3 -> int32:2x2x2x2x2x2x2x2x3", COPY (HR_I32) },
  { "map/copy-int4", "int4:5x7 -> int4:5x7", COPY (HR_I4) },
  { "map/int4-to-float8", "int4:5x7 -> float8_e4m3fn:5x7", COPY (HR_F32) },

  { "reduce/sum-of-rows", "float32:5x3x1100 -> float32:5x3x1", REDUCE (SUM, 4) },
  { "reduce/mean-of-images", "float32:2x150x13x11 -> float32:2x150x1x1", REDUCE (MEAN, 12) },
  { "reduce/everything", "float32:7x5x3 -> float32:1x1x1", REDUCE (SUM_SQUARE, 7) },
  { "reduce/no-axis", "float32:7x5 -> float32:7x5", REDUCE (SUM_ABS, 0) },
  { "reduce/apart", "float16:7x5x6 -> float16:1x5x1", REDUCE (SUM_ABS, 5) },
  { "reduce/maximum", "float32:40x5 -> float32:40x1", REDUCE (MAX, 2), .special = TRUE },
  { "reduce/minimum", "int8:9x40 -> int8:1x40", REDUCE (MIN, 1), .range = 128 },
  { "reduce/product", "int64:6x4 -> int64:6x1", REDUCE (PRODUCT, 2), .range = 30 },
  { "reduce/integer-mean", "int32:6x7 -> int32:6x1", REDUCE (MEAN, 2), .range = 30 },
  { "reduce/any", "bool:20x2 -> bool:20x1", REDUCE (MAX, 2) },
  { "reduce/float64", "float64:3x600 -> float64:3x1", REDUCE (MEAN, 2) },
  { "reduce/sum-of-nothing", "float32:3x0 -> float32:3x1", REDUCE (SUM, 2) },
  { "reduce/maximum-of-nothing", "float32:0x3 -> float32:1x3", REDUCE (MAX, 1) },
  { "reduce/log-sum-exp", "float32:40x3 -> float32:40x1", REDUCE (LOG_SUM_EXP, 2), .range = 200, .special = TRUE },
  { "reduce/first-largest", "int32:20x700 -> int64:20x1", REDUCE (ARG_MAX, 2), .range = 50 },
  { "reduce/last-smallest", "int32:700x20 -> int64:1x20", REDUCE (ARG_MIN, 1, TRUE), .range = 50 },
  { "reduce/largest-float", "float32:3x70x5 -> int64:3x1x5", REDUCE (ARG_MAX, 2) },

  { "matmul/heads", "float32:2x3x33x20 float32:2x3x20x45 -> float32:2x3x33x45", MATMUL (0.5, 0) },
  { "matmul/shared-weights", "float32:3x35x40 float32:40x110@3x40x110 float32:110@3x35x110 -> float32:3x35x110", MATMUL (1, 1) },
  { "matmul/deep", "float32:13x1100 float32:1100x19 float32:13x19 -> float32:13x19", MATMUL (-1, 0.25), .range = 1 },
  { "matmul/tall", "float32:1100x9 float32:9x17 float32:1100x1@1100x17 -> float32:1100x17", MATMUL (1, 2) },
  { "matmul/wide", "float32:7x9 float32:9x1300 -> float32:7x1300", MATMUL (1, 1) },
  { "matmul/blocks", "float32:50x300 float32:300x210 -> float32:50x210", MATMUL (1, 0), .range = 1 },
  { "matmul/interleaved", "float32:1x19x7x35 float32:1x19x35x75 -> float32:1x19x7x75", MATMUL (1, 0) },
  { "matmul/row", "float32:4x1x50 float32:50x30@4x50x30 -> float32:4x1x30", MATMUL (1, 0) },
  { "matmul/column", "float32:30x50 float32:50x1 -> float32:30x1", MATMUL (1, 0) },
  { "matmul/outer", "float32:30x1 float32:1x40 -> float32:30x40", MATMUL (1, 0) },
  { "matmul/repeated-row", "float32:50@30x50 float32:50x9 -> float32:30x9", MATMUL (1, 0) },
  { "matmul/no-depth", "float32:3x0 float32:0x4 float32:3x4 -> float32:3x4", MATMUL (1, 2) },
  { "matmul/bfloat16", "bfloat16:2x20x140 bfloat16:2x140x18 bfloat16:18@2x20x18 -> bfloat16:2x20x18", MATMUL (1, 1) },
  { "matmul/float64", "float64:100x9 float64:9x7 -> float64:100x7", MATMUL (3, 0) },
  { "matmul/8-bit", "uint8:9x700 int8:700x7 -> int32:9x7", MATMUL (1, 0), .range = 256 },
  { "matmul/8-bit-pieces", "uint8:390x5 int8:5x200 -> int32:390x200", MATMUL (1, 0), .range = 256 },
  { "matmul/8-bit-deep", "uint8:2x3x1101 int8:2x1101x5 -> int32:2x3x5", MATMUL (1, 0), .range = 256 },
  { "matmul/8-bit-unsigned", "uint8:7x601 uint8:601x9 -> int32:7x9", MATMUL (1, 0), .range = 256 },
  { "matmul/8-bit-signed", "int8:31@7x31 int8:31x70 -> int32:7x70", MATMUL (1, 0), .range = 256 },
  { "matmul/bfloat16-odd", "bfloat16:7x515 bfloat16:515x5 -> bfloat16:7x5", MATMUL (0.5, 0), .range = 1 },
  { "matmul/int64", "int64:5x6 int64:6x7 int64:5x7 -> int64:5x7", MATMUL (1, 1), .range = 1e8 },

  { "conv/padded", "float32:2x16x9x8 float32:24x16x3x3 float32:24 -> float32:2x24x9x8", CONV (WINDOW (3, 1, 1, 1), 1), .range = 1 },
  { "conv/strip", "float32:1x16x5x20 float32:16x16x3x3 -> float32:1x16x3x20",
    .kernel = CONV ({ { 3, 3 }, { 1, 1 }, { 1, 1 }, { 0, 1 } }, 1), .range = 1 },
  { "conv/winograd", "float32:1x80x9x11 float32:80x80x3x3 float32:80 -> float32:1x80x9x11", CONV (WINDOW (3, 1, 1, 1), 1), .range = 1 },
  { "conv/winograd-special", "float32:1x16x12x12 float32:16x16x3x3 -> float32:1x16x10x10", CONV (WINDOW (3, 1, 1, 0), 1), .special = TRUE },
  { "conv/winograd-strip", "float32:2x16x4x30 float32:32x16x3x3 -> float32:2x32x3x28",
    .kernel = CONV ({ { 3, 3 }, { 1, 1 }, { 1, 1 }, { 1, 0 } }, 1), .range = 1 },
  { "conv/pointwise-halved", "float32:1x20x1x15 float32:24x20x1x1 -> float32:1x24x1x8", CONV (WINDOW (1, 2, 1, 0), 1) },
  { "conv/first-layer", "float32:1x3x17x15 float32:16x3x7x7 float32:16 -> float32:1x16x9x8", CONV (WINDOW (7, 2, 1, 3), 1), .range = 1 },
  { "conv/dilated", "float32:1x5x9x8 float32:9x5x2x2 -> float32:1x9x5x4", CONV (WINDOW (2, 1, 3, -1), 1) },
  { "conv/pointwise", "float32:2x20x6x7 float32:24x20x1x1 float32:24 -> float32:2x24x6x7", CONV (WINDOW (1, 1, 1, 0), 1) },
  { "conv/pointwise-strided", "float32:2x20x6x7 float32:16x10x1x1 -> float32:2x16x3x4", CONV (WINDOW (1, 2, 1, 0), 2) },
  { "conv/pointwise-padded", "float32:1x4x3x3 float32:8x4x1x1 float32:8 -> float32:1x8x5x5", CONV (WINDOW (1, 1, 1, 1), 1) },
  { "conv/groups", "float32:2x6x30 float32:16x3x3 float32:16 -> float32:2x16x15", CONV (WINDOW (3, 2, 1, 1), 2) },
  { "conv/depthwise", "float32:2x24x7x6 float32:24x1x3x3 float32:24 -> float32:2x24x7x6", CONV (WINDOW (3, 1, 1, 1), 24) },
  { "conv/volume", "float32:1x2x5x4x6 float32:8x2x3x3x3 -> float32:1x8x3x2x3", CONV (WINDOW (3, 2, 1, 1), 1) },
  { "conv/transposed", "float32:2x4x5x4 float32:4x3x3x3 float32:6 -> float32:2x6x10x8", CONV (WINDOW (3, 2, 1, 1), 2, TRUE) },
  { "conv/upsampling", "float32:2x4x5x4 float32:4x6x4x3 float32:6 -> float32:2x6x11x7", CONV (WINDOW (3, 2, 1, 1), 1, TRUE) },
  { "conv/upsampling-strip", "float32:1x4x9 float32:4x6x5 -> float32:1x6x14", CONV (WINDOW (5, 3, 1, 7), 1, TRUE) },
  { "conv/deep", "float32:1x40x13x12 float32:70x40x3x3 float32:70 -> float32:1x70x13x12", CONV (WINDOW (3, 1, 2, 2), 1), .range = 1 },
  { "conv/wide", "float32:1x90x5x4 float32:256x45x3x3 float32:256 -> float32:1x256x5x4", CONV (WINDOW (3, 1, 1, 1), 2), .range = 1 },
  { "conv/float16", "float16:1x3x6x5 float16:8x3x3x3 float16:8 -> float16:1x8x6x5", CONV (WINDOW (3, 1, 1, 1), 1) },
  { "conv/8-bit", "uint8:1x3x6x5 int8:4x3x3x3 int32:4 -> int32:1x4x6x5", CONV (WINDOW (3, 1, 1, 1), 1), .range = 256 },

  { "pool/maximum", "float32:2x20x9x8 -> float32:2x20x5x4", POOL (WINDOW (3, 2, 1, 1), HR_REDUCE_MAX) },
  { "pool/positions", "int8:2x3x7x6 -> int8:2x3x5x4 int64:2x3x5x4", POOL (WINDOW (2, 1, 2, 0), HR_REDUCE_MAX) },
  { "pool/column-major", "float32:2x3x7x6 -> float32:2x3x3x3 int64:2x3x3x3", POOL (WINDOW (2, 2, 1, 0), HR_REDUCE_MAX, .column_major = TRUE) },
  { "pool/mean", "float32:1x600x7 -> float32:1x600x4", POOL (WINDOW (3, 2, 1, 1), HR_REDUCE_MEAN) },
  { "pool/mean-with-padding", "float32:1x2x6x6 -> float32:1x2x4x4", POOL (WINDOW (3, 2, 1, 1), HR_REDUCE_MEAN, TRUE, { 1, 1 }) },
  { "pool/sum", "float32:1x2x4x5x4 -> float32:1x2x3x4x3", POOL (WINDOW (2, 1, 1, 0), HR_REDUCE_SUM) },

  { "softmax/rows", "float32:3x2x4111 -> =", SOFTMAX (4) },
  { "softmax/large-values", "float32:9x77 -> float32:9x77", SOFTMAX (2), .range = 3000 },
  { "softmax/masked", "float32:300x2 -> float32:300x2", SOFTMAX (2), .special = TRUE },
  { "softmax/masked-rows", "float32:200x17 -> =", SOFTMAX (2), .special = TRUE },
  { "softmax/running", "float32:300x1 -> float32:300x1 float32:300x1 float32:300x1", SOFTMAX (2), .special = TRUE },
  { "softmax/figures", "float32:4x50 -> float32:4x50 float32:4x1 float32:4x1", SOFTMAX (2) },
  { "softmax/log-of-columns", "float32:2x9x140 -> float32:2x9x140", SOFTMAX (2, TRUE) },
  { "softmax/float16", "float16:3x4x5 -> =", SOFTMAX (6) },
  { "softmax/float64", "float64:3x40 -> =", SOFTMAX (2) },

  { "normalise/layer", "float32:2x9x100 float32:100@2x9x100 float32:100@2x9x100 -> = float32:2x9x1 float32:2x9x1", NORMALISE (4, 1e-5) },
  { "normalise/instance", "float32:2x20x9x8 float32:20x1x1@2x20x9x8 float32:20x1x1@2x20x9x8 -> float32:2x20x9x8", NORMALISE (12, 1e-3) },
  { "normalise/rms", "bfloat16:5x40 bfloat16:40@5x40 -> bfloat16:5x40", NORMALISE (2, 1e-6, TRUE) },
  { "normalise/bias-alone", "float32:5x700 - float32:700@5x700 -> float32:5x700", NORMALISE (2, 1e-5) },

  { "gather/rows", "float32:9x600 int64:20x1@20x600 -> float32:20x600", GATHER (0), .range = 9 },
  { "gather/elements", "bool:4x7 int32:4x30 -> bool:4x30", GATHER (1), .range = 7 },
  { "gather/two-indices", "float64:5x5x3 int64:4x6x1@4x6x3 int64:6x1@4x6x3 -> float64:4x6x3", GATHER (0, 1), .range = 5 },
  { "scatter/last-wins", "float32:20x6 int64:20x6 -> float32:3x6", SCATTER (0, INPUT) },
  { "scatter/long-last-wins", "float32:700x2 int64:700x2 -> float32:90x2", SCATTER (0, INPUT) },
  { "scatter/long-add", "float32:600 int64:600 -> float32:200", SCATTER (0, ADD) },
  { "scatter/add-rows", "float32:20x30 int64:20x1@20x30 -> float32:3x30", SCATTER (0, ADD) },
  { "scatter/maximum", "int32:4x20 int32:4x1@4x20 -> int32:4x9", SCATTER (1, MAX), .range = 9 },

  { "resample/nearest", "float32:2x3x5x4 -> float32:2x3x13x4",
    .kernel = RESAMPLE (2, NEAREST, .rounding = HR_ROUND_HALF_DOWN, HALF_PIXEL (5, 13), .stretch = 1) },
  { "resample/integers", "int64:3x4 -> int64:3x8", .range = 1e9,
    .kernel = RESAMPLE (1, NEAREST, .rounding = HR_ROUND_FLOOR, .numerator = 1, .denominator = 2, .extent = 4, .stretch = 1) },
  { "resample/chunk", "float32:4x600 -> float32:4x600",
    .kernel = RESAMPLE (0, LINEAR, HALF_PIXEL (10, 20), .in_origin = 2, .out_origin = 6, .stretch = 1) },
  { "resample/antialiased-cubic", "float32:3x20 -> float32:3x8",
    .kernel = RESAMPLE (1, CUBIC, HALF_PIXEL (20, 8), .cubic_a = -0.75, .stretch = 2.5, .exclude_outside = TRUE) },
  { "resample/extrapolated", "float32:3x5 -> float32:3x12",
    .kernel = RESAMPLE (1, LINEAR, HALF_PIXEL (5, 12), .stretch = 1, .extrapolates = TRUE, .fill = 7) },

  { "scan/integers", "int64:2x600 -> int64:2x600", { HR_KERNEL_SCAN, .scan = { 1 } } },
  { "scan/backwards", "float32:2x9x5 -> float32:2x9x5", { HR_KERNEL_SCAN, .scan = { 1, TRUE, TRUE } } },
  { "sort/top", "float32:5x60 -> float32:5x9 int64:5x9", { HR_KERNEL_SORT, .sort = { 1, TRUE } }, .special = TRUE },
  { "sort/stable", "int32:40x60 -> int32:40x60 int64:40x60", { HR_KERNEL_SORT, .sort = { 0 } } },
};
/* clang-format on */

const guint n_kernel_cases = G_N_ELEMENTS (kernel_cases);
