#include "engine/devices/gpu/hr-gpu-source.h"

#include "engine/devices/gpu/hr-kernel-resources.h"
#include "engine/devices/hr-device-private.h"
#include "engine/devices/hr-walk.h"

static const struct
{
  const char *file, *name;
  gboolean takes_integers;
} functions[HR_GPU_N_FUNCTIONS] = {
  [HR_GPU_MAP] = { "map" },
  [HR_GPU_ROWS] = { "team", "ROWS", TRUE },
  [HR_GPU_PRODUCT] = { "product", "PRODUCT", TRUE },
  [HR_GPU_CONV] = { "window", "CONV", TRUE },
  [HR_GPU_UNFOLD] = { "window", "UNFOLD", TRUE },
  [HR_GPU_POOL] = { "window", "POOL", TRUE },
  [HR_GPU_INDEX] = { "index", "INDEX", TRUE },
  [HR_GPU_LONG_SCATTER] = { "index", "LONG_SCATTER", TRUE },
  [HR_GPU_SCAN] = { "lines", "SCAN", TRUE },
  [HR_GPU_SORT] = { "lines", "SORT", TRUE },
  [HR_GPU_RESAMPLE] = { "lines", "RESAMPLE", FALSE },
};

/* Of operands x and y. Where there is none for uint64, that for integers serves. */
static const struct
{
  const char *real, *integer, *uint64;
} expressions[HR_N_MAP_OPS] = {
  [HR_MAP_NEG] = { "-x", "0 - (u64) x" },
  [HR_MAP_ABS] = { "fabs (x)", "INT_MAGNITUDE (x)" },
  [HR_MAP_SIGN] = { "x > 0 ? 1.0f : x < 0 ? -1.0f : x", "(x > 0) - (x < 0)" },
  [HR_MAP_FLOOR] = { "floor (x)", "x" },
  [HR_MAP_CEIL] = { "ceil (x)", "x" },
  [HR_MAP_ROUND] = { "rint (x)", "x" },
  [HR_MAP_SQRT] = { "sqrt (x)" },
  [HR_MAP_EXP] = { "exp (x)" },
  [HR_MAP_LOG] = { "log (x)" },
  [HR_MAP_LOG1P] = { "log1p (x)" },
  [HR_MAP_SIN] = { "sin (x)" },
  [HR_MAP_COS] = { "cos (x)" },
  [HR_MAP_TAN] = { "tan (x)" },
  [HR_MAP_ASIN] = { "asin (x)" },
  [HR_MAP_ACOS] = { "acos (x)" },
  [HR_MAP_ATAN] = { "atan (x)" },
  [HR_MAP_SINH] = { "sinh (x)" },
  [HR_MAP_COSH] = { "cosh (x)" },
  [HR_MAP_TANH] = { "tanh (x)" },
  [HR_MAP_ASINH] = { "asinh (x)" },
  [HR_MAP_ACOSH] = { "acosh (x)" },
  [HR_MAP_ATANH] = { "atanh (x)" },
  [HR_MAP_ERF] = { "erf (x)" },
  [HR_MAP_SIGMOID] = { "1 / (1 + exp (-x))" },
  [HR_MAP_NOT] = { NULL, "~x" },
  [HR_MAP_ADD] = { "x + y", "(u64) x + y" },
  [HR_MAP_SUB] = { "x - y", "(u64) x - y" },
  [HR_MAP_MUL] = { "x * y", "(u64) x * y" },
  [HR_MAP_DIV] = { "x / y", "divide_int (x, y)", "y == 0 ? 0 : x / y" },
  [HR_MAP_POW] = { "raise_real (x, y)", "raise_int (x, y)", "raise_unsigned (x, y)" },
  [HR_MAP_MIN] = { "SMALLER (x, y)", "SMALLER (x, y)" },
  [HR_MAP_MAX] = { "LARGER (x, y)", "LARGER (x, y)" },
  [HR_MAP_MOD] = { "modulo_real (x, y)", "modulo_int (x, y)", "y == 0 ? 0 : x % y" },
  [HR_MAP_FMOD] = { "fmod (x, y)", "remainder_int (x, y)", "y == 0 ? 0 : x % y" },
  [HR_MAP_AND] = { NULL, "x & y" },
  [HR_MAP_OR] = { NULL, "x | y" },
  [HR_MAP_XOR] = { NULL, "x ^ y" },
  [HR_MAP_SHIFT_LEFT] = { NULL, "(u64) y < 64 ? (u64) x << y : 0" },
  [HR_MAP_SHIFT_RIGHT] = { NULL, "x >> ((u64) y < 64 ? y : 63)", "y < 64 ? x >> y : 0" },
  [HR_MAP_EQUAL] = { "x == y", "x == y" },
  [HR_MAP_LESS] = { "x < y", "x < y" },
  [HR_MAP_LESS_EQUAL] = { "x <= y", "x <= y" },
};

static gpointer
register_files (gpointer unused)
{
  hr_kernels_register_resource ();
  return NULL;
}

static void
append_file (GString *text, const char *name)
{
  static GOnce once = G_ONCE_INIT;
  g_autofree char *path = g_strconcat ("/headroom/kernels/", name, ".cl", NULL);
  g_autoptr (GBytes) bytes = NULL;

  g_once (&once, register_files, NULL);
  bytes = g_resources_lookup_data (path, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
  g_string_append_len (text, g_bytes_get_data (bytes, NULL), (gssize) g_bytes_get_size (bytes));
}

static GString *
start_source (guint group_size, guint n_operands)
{
#define NAMED(constant)                                                                            \
  {                                                                                                \
#constant, constant                                                                            \
  }
  static const struct
  {
    const char *name;
    int value;
  } constants[] = {
    NAMED (HR_F32),
    NAMED (HR_F16),
    NAMED (HR_BF16),
    NAMED (HR_BOOL),
    NAMED (HR_U8),
    NAMED (HR_I8),
    NAMED (HR_U16),
    NAMED (HR_I16),
    NAMED (HR_U32),
    NAMED (HR_I32),
    NAMED (HR_MAP_INPUT),
    NAMED (HR_MAP_ADD),
    NAMED (HR_MAP_MUL),
    NAMED (HR_MAP_MIN),
    NAMED (HR_MAP_MAX),
    NAMED (HR_REDUCE_MEAN),
    NAMED (HR_REDUCE_MAX),
    NAMED (HR_REDUCE_MIN),
    NAMED (HR_REDUCE_PRODUCT),
    NAMED (HR_REDUCE_SUM_ABS),
    NAMED (HR_REDUCE_SUM_SQUARE),
    NAMED (HR_REDUCE_LOG_SUM_EXP),
    NAMED (HR_REDUCE_ARG_MAX),
  };
  GString *text = g_string_new (NULL);

  g_string_append_printf (text, "#define GROUP %u\n#define N_OPERANDS %u\n", group_size,
                          n_operands);
  for (guint i = 0; i < G_N_ELEMENTS (constants); i++)
    g_string_append_printf (text, "#define %s %d\n", constants[i].name, constants[i].value);
  append_file (text, "prelude");
  append_file (text, "axis");
  append_file (text, "args");
  append_file (text, "walk");
  return text;
}

gboolean
hr_gpu_function_takes_integers (HrGpuFunction function)
{
  return functions[function].takes_integers;
}

gboolean
hr_gpu_has_dtype (HrDtype dtype)
{
  if (hr_dtype_is_float (dtype))
    return dtype == HR_F32 || dtype == HR_F16 || dtype == HR_BF16;
  return hr_dtype_get_bits (dtype) >= 8 && dtype != HR_C64 && dtype != HR_C128;
}

static HrDtype
get_operand_dtype (const HrMap *map, guint i)
{
  return hr_map_op_compares (map->code[i].op) ? hr_map_get_dtype (map, map->code[i].a)
                                              : map->code[i].dtype;
}

static const char *
get_expression (const HrMap *map, guint i)
{
  HrDtype dtype = get_operand_dtype (map, i);
  HrMapOp op = map->code[i].op;

  if (hr_dtype_is_float (dtype))
    return expressions[op].real;
  if (dtype == HR_BOOL && op == HR_MAP_NOT)
    return "!x";
  return dtype == HR_U64 && expressions[op].uint64 != NULL ? expressions[op].uint64
                                                           : expressions[op].integer;
}

gboolean
hr_gpu_can_write_map (const HrKernel *kernel)
{
  for (guint i = 0; i < kernel->map.length; i++)
    {
      HrMapOp op = kernel->map.code[i].op;

      if (!hr_gpu_has_dtype (get_operand_dtype (&kernel->map, i)) ||
          (op > HR_MAP_CAST && op < HR_MAP_SELECT && get_expression (&kernel->map, i) == NULL))
        return FALSE;
    }
  return TRUE;
}

static const char *
get_c_type (HrDtype dtype)
{
  return hr_dtype_is_float (dtype) ? "float" : dtype == HR_U64 ? "u64" : "i64";
}

static const char *
get_family (HrDtype dtype)
{
  return hr_dtype_is_float (dtype) ? "real" : "int";
}

/* Appends the variable x, of type @from, cast to @to. */
static void
append_cast (GString *text, HrDtype from, HrDtype to)
{
  if (hr_dtype_is_float (to))
    g_string_append_printf (text, "round_real ((float) x, %d)", to);
  else if (to == HR_BOOL)
    g_string_append (text, "x != 0");
  else if (hr_dtype_is_float (from))
    g_string_append_printf (text, "wrap_int (truncate_%s (x), %d)",
                            to == HR_U64 ? "unsigned" : "real", to);
  else
    g_string_append_printf (text, "wrap_int (x, %d)", to);
}

/* Appends "TYPE x = …; …; v<i> = EXPRESSION". */
static void
append_instruction (GString *text, const HrKernel *kernel, guint i, guint operand, guint constant)
{
  const HrMap *map = &kernel->map;
  const HrMapInstruction *code = &map->code[i];
  HrDtype from = code->op == HR_MAP_INPUT  ? kernel->in[code->a].dtype
                 : code->op > HR_MAP_INDEX ? hr_map_get_dtype (map, code->a)
                                           : HR_I64;
  gboolean is_real = hr_dtype_is_float (hr_map_get_dtype (map, i));

  g_string_append_printf (text, "%s x = ", get_c_type (from));
  if (code->op == HR_MAP_INPUT)
    g_string_append_printf (text, "load_%s (START (b%u, %u), %d, OFFSET (%u)); ", get_family (from),
                            operand, operand, from, operand);
  else if (code->op == HR_MAP_INDEX)
    g_string_append_printf (text, "OFFSET (%u) + args.u.rows.constants[%u]; ", operand, constant);
  else if (code->op == HR_MAP_CONSTANT)
    g_string_append_printf (text, "args.u.rows.constants[%u]; ", constant);
  else
    g_string_append_printf (text, "v%u, y = v%u; ", code->a,
                            hr_map_op_get_arity (code->op) == 2 ? code->b : code->a);

  g_string_append_printf (text, "v%u = ", i);
  if (code->op == HR_MAP_CONSTANT)
    g_string_append (text, is_real                  ? "FLOAT_FROM_BITS (x)"
                           : code->dtype == HR_BOOL ? "x != 0"
                                                    : "x");
  else if (code->op <= HR_MAP_CAST)
    append_cast (text, from, code->op == HR_MAP_INDEX && is_real ? HR_F32 : code->dtype);
  else if (code->op == HR_MAP_SELECT)
    g_string_append_printf (text, "x ? v%u : v%u", code->b, code->c);
  else if (is_real)
    g_string_append (text, get_expression (map, i));
  else
    g_string_append_printf (text, "wrap_int (%s, %d)", get_expression (map, i),
                            hr_map_get_dtype (map, i));
}

/* Defines Result, STORE_RESULT and EVALUATE. */
static void
append_map (GString *text, const HrGpuStage *stage)
{
  const HrKernel *kernel = stage->kernel;
  const HrMap *map = &kernel->map;
  HrDtype last = hr_map_get_dtype (map, map->length - 1), stored = kernel->out[0].dtype;
  const gint64 *strides[HR_WALK_MAX_OPERANDS];
  guint8 read[HR_MAP_MAX_INSTRUCTIONS] = { 0 };
  guint constant = stage->first_constant;
  int out = (int) stage->operands[0];

  hr_map_list_strides (kernel, strides, read);
  g_string_append_printf (
      text,
      "typedef %s Result;\n"
      "#define STORE_RESULT(result) store_%s (START (b%d, %d), %d, OFFSET (%d), result)\n"
      "#define EVALUATE(result) \\\n",
      get_c_type (stored), get_family (stored), out, out, stored, out);
  for (guint i = 0; i < map->length; i++)
    {
      g_string_append_printf (text, "  %s v%u; { ", get_c_type (hr_map_get_dtype (map, i)), i);
      append_instruction (text, kernel, i, (guint) stage->operands[read[i]], constant);
      g_string_append (text, "; } \\\n");
      constant += map->code[i].op == HR_MAP_CONSTANT || map->code[i].op == HR_MAP_INDEX;
    }
  g_string_append_printf (text, "  %s x = v%u; result = ", get_c_type (last), map->length - 1);
  append_cast (text, last, hr_dtype_is_float (stored) ? HR_F32 : stored);
  g_string_append_c (text, '\n');
}

static const char *
get_stage_name (const HrKernel *kernel)
{
  if (kernel->kind == HR_KERNEL_REDUCE && kernel->reduce.op != HR_REDUCE_LOG_SUM_EXP)
    return kernel->reduce.op >= HR_REDUCE_ARG_MAX ? "FIND" : "REDUCE";
  return kernel->kind == HR_KERNEL_MAP         ? "MAP"
         : kernel->kind == HR_KERNEL_NORMALISE ? "NORMALISE"
                                               : "SOFTMAX";
}

static void
append_stage (GString *text, const HrGpuStage *stage)
{
  static const char *const names[HR_GPU_ROW_OPERANDS][2] = {
    { "IN", "in" },   { "GAIN", "gain" },   { "BIAS", "bias" },
    { "OUT", "out" }, { "FIRST", "first" }, { "SECOND", "second" }
  };

  g_string_append_printf (
      text, "{\n#define %s\nTeam team = crew;\nenum { CONSTANTS = %u, IS_NARROW = %d };\n",
      get_stage_name (stage->kernel), stage->first_constant, stage->is_narrow);
  if (stage->kernel->kind == HR_KERNEL_MAP)
    append_map (text, stage);
  for (guint i = 0; i < HR_GPU_ROW_OPERANDS && stage->kernel->kind != HR_KERNEL_MAP; i++)
    g_string_append_printf (text, "enum { %s = %d, HAS_%s = %d };\nMemory %s = b%d;\n", names[i][0],
                            MAX (stage->operands[i], 0), names[i][0], stage->operands[i] >= 0,
                            names[i][1], MAX (stage->operands[i], 0));
  append_file (text, "rows");
  g_string_append (text, "}\n");
}

char *
hr_gpu_dup_source (const HrGpuRecipe *recipe, guint group_size)
{
  static const char *const variants[] = { "FLOAT32", "ANY_REAL", "ANY_INTEGER" };
  const HrGpuChain *chain = recipe->chain;
  GString *text = start_source (group_size, chain != NULL ? chain->n_operands : 2 + HR_GPU_INDICES);

  if (chain != NULL)
    {
      append_file (text, "map-ops");
      for (guint i = 0; i < chain->n_operands; i++)
        g_string_append_printf (text, "%s Memory b%u", i == 0 ? "#define BUFFERS" : ",", i);
      g_string_append_c (text, '\n');
    }
  if (chain != NULL && recipe->function == HR_GPU_MAP)
    append_map (text, &chain->stages[0]);
  else
    {
      g_string_append_printf (text, "#define %s\n#define %s\n", functions[recipe->function].name,
                              variants[recipe->variant]);
      append_file (text, "common");
    }
  append_file (text, functions[recipe->function].file);
  for (guint i = 0; chain != NULL && recipe->function == HR_GPU_ROWS && i < chain->n_stages; i++)
    {
      g_string_append (text, i == 0 ? "KERNEL (BUFFERS, const HrGpuArgs args)\n{\nJOIN_CREW ();\n"
                                    : "WAIT_FOR_GROUP ();\n");
      append_stage (text, &chain->stages[i]);
      g_string_append (text, i + 1 == chain->n_stages ? "}\n" : "");
    }
  return g_string_free (text, FALSE);
}

static void
add_to_key (GByteArray *key, const HrGpuStage *stage)
{
  const HrKernel *kernel = stage->kernel;
  guint length = kernel->kind == HR_KERNEL_MAP ? kernel->map.length : 0;
  const guint8 head[] = { *get_stage_name (kernel), stage->is_narrow, length,
                          length > 0 ? kernel->n_inputs : 0 };

  g_byte_array_append (key, head, sizeof head);
  g_byte_array_append (key, (const guint8 *) stage->operands, sizeof stage->operands);
  for (guint i = 0; length > 0 && i <= kernel->n_inputs; i++)
    g_byte_array_append (key, &(guint8){ hr_kernel_get_operand (kernel, i)->dtype }, 1);
  for (const HrMapInstruction *code = kernel->map.code; code < kernel->map.code + length; code++)
    g_byte_array_append (key, (const guint8[]){ code->op, code->dtype, code->a, code->b, code->c },
                         5);
}

GBytes *
hr_gpu_dup_key (const HrGpuRecipe *recipe)
{
  GByteArray *key = g_byte_array_append (g_byte_array_new (),
                                         (const guint8[]){ recipe->function, recipe->variant }, 2);

  for (guint i = 0; recipe->chain != NULL && i < recipe->chain->n_stages; i++)
    add_to_key (key, &recipe->chain->stages[i]);
  return g_byte_array_free_to_bytes (key);
}
