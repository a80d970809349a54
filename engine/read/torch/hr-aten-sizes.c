/* The file's sizes, which are numbers or SymPy's text, such as
 * "Mul(Integer(2), Symbol('s0', positive=True, integer=True))". */
#include "engine/read/torch/hr-aten.h"

#define MAX_FORMULA_BYTES (256 << 10)
#define MAX_FORMULA_DEPTH 128
#define MAX_SOLVED_BYTES 512

HrDtype
hr_aten_read_dtype (const json_t *code)
{
  static const HrDtype dtypes[] = {
    [1] = HR_U8,          [2] = HR_I8,          [3] = HR_I16,  [4] = HR_I32,       [5] = HR_I64,
    [6] = HR_F16,         [7] = HR_F32,         [8] = HR_F64,  [10] = HR_C64,      [11] = HR_C128,
    [12] = HR_BOOL,       [13] = HR_BF16,       [28] = HR_U16, [29] = HR_F8E4M3FN, [30] = HR_F8E5M2,
    [31] = HR_F8E4M3FNUZ, [32] = HR_F8E5M2FNUZ,
  };
  guint64 index = (guint64) json_integer_value (code);

  return index < G_N_ELEMENTS (dtypes) ? dtypes[index] : HR_DTYPE_UNKNOWN;
}

int
hr_aten_get_rank (const HrAtenValue *value)
{
  return hr_aten_is (value, HR_ATEN_TENSOR) && value->meta != NULL
             ? (int) json_array_size (json_object_get (value->meta, "sizes"))
             : -1;
}

const char *
hr_aten_get_formula (const json_t *size)
{
  const json_t *expression = json_object_get (size, "as_expr");

  return expression != NULL ? hr_json_get_text (expression, "expr_str") : NULL;
}

gint64
hr_aten_get_hint (const json_t *size)
{
  const json_t *hint = json_object_get (json_object_get (size, "as_expr"), "hint");
  const json_t *number = json_object_get (hint != NULL ? hint : size, "as_int");

  return json_is_integer (number) ? json_integer_value (number) : -1;
}

/* Past the bracket that closes the first one of @text. NULL if there is none. */
static const char *
skip_call (const char *text)
{
  for (int depth = 0; *text != '\0'; text++)
    if (*text == '(')
      depth++;
    else if (*text == ')' && --depth <= 0)
      return text + 1;
  return NULL;
}

static HrAtenValue *
apply (HrAten *self, const char *op_type, HrAtenValue *a, HrAtenValue *b)
{
  return hr_aten_op (self, op_type, a, b);
}

/* ONNX's Div rounds towards 0, and Python's downwards. */
static HrAtenValue *
divide (HrAten *self, HrAtenValue *a, HrAtenValue *b, gboolean may_be_negative)
{
  return apply (self, "Div",
                may_be_negative ? apply (self, "Sub", a, apply (self, "Mod", a, b)) : a, b);
}

static HrAtenValue *
combine (HrAten *self, const char *text, HrAtenValue *a, HrAtenValue *b)
{
  static const char *const same[] = { "Add", "Mul", "Max", "Min", "Mod" };
  gboolean may_be_negative = strchr (text, '-') != NULL;
  HrAtenValue *power = a;

  for (gsize i = 0; i < G_N_ELEMENTS (same); i++)
    if (g_str_has_prefix (text, same[i]) && text[3] == '(')
      return apply (self, same[i], a, b);
  if (g_str_has_prefix (text, "PythonMod("))
    return apply (self, "Mod", a, b);
  if (g_str_has_prefix (text, "FloorDiv(") || g_str_has_prefix (text, "CleanDiv("))
    return divide (self, a, b, may_be_negative);
  if ((!g_str_has_prefix (text, "Pow(") && !g_str_has_prefix (text, "PowByNatural(")) ||
      !hr_aten_is_int (b) || b->integer < 1 || b->integer > HR_MAX_RANK)
    return NULL;
  for (gint64 i = 1; i < b->integer; i++)
    power = apply (self, "Mul", power, a);
  return power;
}

/* The calls in @text's brackets, each as its own text. */
static GPtrArray *
list_operands (HrAten *self, const char *text)
{
  GPtrArray *operands = hr_aten_new_array (self);

  for (const char *at = strchr (text, '('), *end; at != NULL && (*at == '(' || *at == ',');
       at = end)
    {
      at += 1 + (at[1] == ' ');
      if ((end = skip_call (at)) != NULL)
        g_ptr_array_add (operands, (gpointer) hr_pool_strndup (self->pool, at, (gsize) (end - at)));
    }
  return operands;
}

static HrAtenValue *evaluate (HrAten *self, const char *text, guint depth);

/* int (a / b), math.floor (a / b) and math.ceil (a / b). */
static HrAtenValue *
round_ratio (HrAten *self, const char *text, const char *ratio, guint depth)
{
  GPtrArray *operands = list_operands (self, ratio);
  HrAtenValue *a, *b;

  if (!g_str_has_prefix (ratio, "IntTrueDiv(") || operands->len != 2)
    return NULL;
  a = evaluate (self, operands->pdata[0], depth);
  b = evaluate (self, operands->pdata[1], depth);
  if (g_str_has_prefix (text, "CeilToInt("))
    return hr_aten_op (self, "Neg", divide (self, hr_aten_op (self, "Neg", a), b, TRUE));
  return g_str_has_prefix (text, "TruncToInt(") || g_str_has_prefix (text, "FloorToInt(")
             ? divide (self, a, b, text[0] == 'F')
             : NULL;
}

static HrAtenValue *
evaluate (HrAten *self, const char *text, guint depth)
{
  HrAtenValue *value = g_hash_table_lookup (self->sizes, text);
  GPtrArray *operands;

  if (g_str_has_prefix (text, "Integer("))
    return hr_aten_int (self, g_ascii_strtoll (text + strlen ("Integer("), NULL, 10));
  if (value != NULL || g_str_has_prefix (text, "Symbol(") || depth > MAX_FORMULA_DEPTH ||
      strlen (text) > MAX_FORMULA_BYTES || (operands = list_operands (self, text))->len == 0)
    return value;
  value = operands->len == 1 ? round_ratio (self, text, operands->pdata[0], depth + 1)
                             : evaluate (self, operands->pdata[0], depth + 1);
  for (guint i = 1; i < operands->len; i++)
    value = combine (self, text, value, evaluate (self, operands->pdata[i], depth + 1));
  if (hr_aten_is (value, HR_ATEN_TENSOR))
    {
      value->is_size = TRUE;
      g_hash_table_insert (self->sizes, (gpointer) text, value);
    }
  return value;
}

HrAtenValue *
hr_aten_size (HrAten *self, const json_t *size)
{
  const char *formula = hr_aten_get_formula (size);
  const json_t *number = json_object_get (size, "as_int");

  return formula != NULL            ? evaluate (self, formula, 0)
         : json_is_integer (number) ? hr_aten_int (self, json_integer_value (number))
                                    : NULL;
}

HrAtenValue *
hr_aten_sizes (HrAten *self, const json_t *meta)
{
  const json_t *sizes = json_object_get (meta, "sizes");
  HrAtenValue *list = hr_aten_list (self);

  for (gsize i = 0; i < json_array_size (sizes); i++)
    {
      g_ptr_array_add (list->items, hr_aten_size (self, json_array_get (sizes, i)));
      if (list->items->pdata[i] == NULL)
        return NULL;
    }
  return sizes != NULL ? list : NULL;
}

static void
learn (HrAten *self, const char *formula, HrAtenValue *value)
{
  if (value == NULL || g_hash_table_contains (self->sizes, formula))
    return;
  value->is_size = TRUE;
  g_hash_table_insert (self->sizes, (gpointer) formula, value);
}

void
hr_aten_learn_size (HrAten *self, const json_t *size, HrAtenValue *value)
{
  if (hr_aten_get_formula (size) != NULL && hr_aten_size (self, size) == NULL)
    learn (self, hr_aten_get_formula (size), value);
}

void
hr_aten_learn_sizes (HrAten *self, HrAtenValue *tensor)
{
  const json_t *sizes = json_object_get (tensor->meta, "sizes");

  for (gsize axis = 0; axis < json_array_size (sizes); axis++)
    if (hr_aten_size (self, json_array_get (sizes, axis)) == NULL)
      hr_aten_learn_size (self, json_array_get (sizes, axis),
                          apply (self, "Gather", hr_aten_op (self, "Shape", tensor),
                                 hr_aten_int (self, (gint64) axis)));
}

/* Takes a known term or factor off @formula, whose value is @value, until a symbol is left. */
static void
solve (HrAten *self, const char *formula, HrAtenValue *value)
{
  GPtrArray *operands = list_operands (self, formula);
  gboolean is_sum = g_str_has_prefix (formula, "Add(");

  if (g_str_has_prefix (formula, "Symbol("))
    learn (self, formula, value);
  for (guint i = 0; operands->len == 2 && (is_sum || g_str_has_prefix (formula, "Mul(")) && i < 2;
       i++)
    {
      HrAtenValue *known = evaluate (self, operands->pdata[i], 0);

      if (known != NULL && evaluate (self, operands->pdata[1 - i], 0) == NULL)
        solve (self, operands->pdata[1 - i], apply (self, is_sum ? "Sub" : "Div", value, known));
    }
}

void
hr_aten_solve_sizes (HrAten *self, const HrAtenValue *input)
{
  const json_t *sizes = json_object_get (input->meta, "sizes");

  for (gsize axis = 0; axis < json_array_size (sizes); axis++)
    {
      const char *formula = hr_aten_get_formula (json_array_get (sizes, axis));

      if (formula != NULL && strlen (formula) <= MAX_SOLVED_BYTES)
        solve (self, formula, hr_aten_size (self, json_array_get (sizes, axis)));
    }
}

gboolean
hr_aten_is_contiguous (const json_t *meta)
{
  const json_t *sizes = json_object_get (meta, "sizes"),
               *strides = json_object_get (meta, "strides");
  double next = 1;

  for (gsize axis = json_array_size (sizes); axis-- > 0;)
    {
      gint64 size = hr_aten_get_hint (json_array_get (sizes, axis));

      if (size > 1 && next > 0 &&
          (double) hr_aten_get_hint (json_array_get (strides, axis)) != next)
        return FALSE;
      next *= (double) MAX (size, 0);
    }
  return TRUE;
}
