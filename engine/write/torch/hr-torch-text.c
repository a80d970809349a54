#include "engine/write/torch/hr-torch-writer.h"

#include "engine/base/hr-scalar.h"

#include <math.h>

#define MAX_NAME_LENGTH 72
#define MAX_SIZE_TEXT 32   /* a longer expression gets a variable */
#define MAX_WRITTEN_OUT 16 /* elements of a constant list that go in the code */

const char *
hr_torch_format (HrTorchWriter *self, const char *format, ...)
{
  va_list arguments;
  char *text;

  va_start (arguments, format);
  text = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return hr_pool_adopt (self->pool, text, g_free);
}

void
hr_torch_add_line (HrTorchWriter *self, const char *format, ...)
{
  va_list arguments;

  g_string_append_printf (self->code, "%*s", (int) self->indent * 4, "");
  va_start (arguments, format);
  g_string_append_vprintf (self->code, format, arguments);
  va_end (arguments);
  g_string_append_c (self->code, '\n');
}

const char *
hr_torch_defuse (HrTorchWriter *self, const char *text)
{
  return g_strcanon (hr_pool_strdup (self->pool, text),
                     G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " _./:,+->", '_');
}

static const char *
make_identifier (HrTorchWriter *self, const char *hint)
{
  g_autofree char *name = hr_to_snake_case (hint);
  const char *end = name + (strlen (name) > MAX_NAME_LENGTH ? strlen (name) - MAX_NAME_LENGTH : 0);

  return hr_torch_format (self, "%s%s", g_ascii_isalpha (end[0]) ? "" : "x", end);
}

static const char *
take_from (HrTorchWriter *self, GHashTable *taken, const char *stem, gboolean is_lasting)
{
  guint number = is_lasting ? GPOINTER_TO_UINT (g_hash_table_lookup (self->counts, stem)) : 0;
  const char *name = stem;

  while (g_hash_table_contains (taken, name))
    name = hr_torch_format (self, "%s_%u", stem, ++number + 1);
  if (is_lasting)
    g_hash_table_insert (self->counts, (gpointer) stem, GUINT_TO_POINTER (number));
  g_hash_table_add (taken, (gpointer) name);
  return name;
}

const char *
hr_torch_take_name (HrTorchWriter *self, const char *hint, gboolean is_lasting)
{
  return take_from (self, self->taken, make_identifier (self, hint), is_lasting);
}

const char *
hr_torch_get_stem (HrTorchWriter *self, const char *module)
{
  const char *start = module + strlen (module);

  do
    for (start -= start > module; start > module && start[-1] != '/';)
      start--;
  while (start > module && (!g_ascii_isalpha (start[0]) || g_str_equal (start, "self")));
  return start[0] != '\0' ? make_identifier (self, start) : "x";
}

HrDtype
hr_torch_get_stored_dtype (HrDtype dtype)
{
  if (hr_dtype_get_bits (dtype) == 0 || dtype == HR_C64 || dtype == HR_C128)
    return HR_DTYPE_UNKNOWN;
  if (hr_dtype_is_float (dtype))
    return hr_dtype_get_bits (dtype) > 8 ? dtype : HR_F32;
  return hr_dtype_get_bits (dtype) < 8 ? HR_I8 : dtype;
}

const char *
hr_torch_dtype (HrTorchWriter *self, HrDtype dtype)
{
  return hr_torch_format (self, "torch.%s", hr_dtype_get_name (hr_torch_get_stored_dtype (dtype)));
}

/* The fewest digits that give the same value in @dtype. */
const char *
hr_torch_real (HrTorchWriter *self, HrDtype dtype, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE], format[8];

  if (!isfinite (value))
    return isnan (value) ? "math.nan" : value > 0 ? "math.inf" : "-math.inf";
  for (int digits = 6; digits <= 17; digits++)
    {
      double read;

      g_snprintf (format, sizeof format, "%%.%dg", digits);
      read = g_ascii_strtod (g_ascii_formatd (text, sizeof text, format, value), NULL);
      if (read == value || (dtype == HR_F32 && fabs (read) <= G_MAXFLOAT && (float) read == value))
        break;
    }
  return hr_torch_format (self, "%s%s", text, strpbrk (text, ".e") != NULL ? "" : ".0");
}

const char *
hr_torch_element (HrTorchWriter *self, const HrArray *array, gint64 index)
{
  if (hr_dtype_is_float (array->dtype))
    return hr_torch_real (self, array->dtype,
                          hr_scalar_get_real (array->dtype, array->data, index));
  if (array->dtype == HR_BOOL)
    return hr_scalar_get_int (array->dtype, array->data, index) != 0 ? "True" : "False";
  return hr_torch_format (self, "%" G_GINT64_FORMAT,
                          hr_scalar_get_int (array->dtype, array->data, index));
}

/* How an op is written, and how tightly that binds. */
static const struct
{
  const char *sign;
  int precedence;
} notations[] = {
  [HR_SIZE_CHOOSE] = { "if", 1 },  [HR_SIZE_AND] = { "and", 2 },   [HR_SIZE_LESS] = { "<", 3 },
  [HR_SIZE_EQUAL] = { "==", 3 },   [HR_SIZE_ADD] = { "+", 4 },     [HR_SIZE_SUBTRACT] = { "-", 4 },
  [HR_SIZE_MULTIPLY] = { "*", 5 }, [HR_SIZE_DIVIDE] = { "//", 5 }, [HR_SIZE_MODULO] = { "%", 5 },
  [HR_SIZE_MIN] = { "min" },       [HR_SIZE_MAX] = { "max" },
};

#define TIGHTEST 6

static const char *
write_side (HrTorchWriter *self, const HrSize *size, int least)
{
  const char *text = hr_torch_size (self, size);
  int own = notations[size->op].precedence;

  return own > 0 && own < least && !g_hash_table_contains (self->names, size)
             ? hr_torch_format (self, "(%s)", text)
             : text;
}

static const char *
write_expression (HrTorchWriter *self, const HrSize *size)
{
  int precedence = notations[size->op].precedence;
  const char *sign = notations[size->op].sign,
             *left = write_side (self, size->a, precedence + (precedence <= 3));
  const char *right = size->op == HR_SIZE_AND && size->b->op == HR_SIZE_AND &&
                              !g_hash_table_contains (self->names, size->b)
                          ? write_expression (self, size->b)
                          : write_side (self, size->b, precedence + 1);

  if (size->op == HR_SIZE_CHOOSE)
    return hr_torch_format (self, "%s if %s else %s", right, left, hr_torch_size (self, size->c));
  if (size->op == HR_SIZE_LESS && size->a->op == HR_SIZE_NUMBER)
    return hr_torch_format (self, "%s > %s", right, left);
  if (size->op == HR_SIZE_SUBTRACT && hr_size_is (size->a, 0))
    return hr_torch_format (self, "-%s", write_side (self, size->b, TIGHTEST));
  return precedence == 0 ? hr_torch_format (self, "%s(%s, %s)", sign, left, right)
                         : hr_torch_format (self, "%s %s %s", left, sign, right);
}

const char *
hr_torch_size (HrTorchWriter *self, const HrSize *size)
{
  const char *text = g_hash_table_lookup (self->names, size), *name;

  if (text != NULL || size->op == HR_SIZE_NUMBER)
    return text != NULL ? text : hr_torch_format (self, "%" G_GINT64_FORMAT, size->number);
  text = write_expression (self, size);
  if (strlen (text) <=
      (size->op == HR_SIZE_LESS || size->op == HR_SIZE_EQUAL ? 2 : 1) * MAX_SIZE_TEXT)
    return text;
  name = hr_torch_take_name (self,
                             size->op == HR_SIZE_AND ? "holds"
                             : size->depth > 0       ? "edge"
                                                     : "length",
                             TRUE);
  hr_torch_add_line (self, "%s = %s", name, text);
  g_hash_table_insert (self->names, (gpointer) size, (gpointer) name);
  return name;
}

const char *
hr_torch_sizes (HrTorchWriter *self, const HrSizeList *sizes)
{
  const char *text = "";

  for (guint i = 0; i < sizes->count; i++)
    text = hr_torch_format (self, "%s%s%s", text, i > 0 ? ", " : "",
                            hr_torch_size (self, sizes->items[i]));
  return text;
}

/* The operand's values, if it is a constant of at most @limit. */
static const HrArray *
peek (HrTorchWriter *self, const HrOperand *operand, gint64 limit)
{
  HrArray *array;

  if (operand->kind == HR_OPERAND_ARRAY)
    return hr_shape_get_count (&operand->array->shape) <= limit ? operand->array : NULL;
  if (operand->kind != HR_OPERAND_STORED || hr_shape_get_count (&operand->tensor->shape) > limit ||
      operand->tensor->stored->origin == HR_ORIGIN_FROZEN ||
      g_hash_table_contains (self->trained, operand->tensor->stored) ||
      (array = hr_stored_load (operand->tensor->stored, NULL)) == NULL)
    return NULL;
  return hr_pool_adopt (self->pool, array, (GDestroyNotify) hr_array_unref);
}

static const char *
write_elements (HrTorchWriter *self, const HrArray *array)
{
  GString *text = g_string_new ("[");

  for (gint64 i = 0; i < hr_shape_get_count (&array->shape); i++)
    g_string_append_printf (text, "%s%s", i > 0 ? ", " : "", hr_torch_element (self, array, i));
  return hr_pool_adopt (self->pool, g_string_free (g_string_append_c (text, ']'), FALSE), g_free);
}

const char *
hr_torch_literal (HrTorchWriter *self, const HrOperand *operand)
{
  const HrArray *array = operand->rank == 0 ? peek (self, operand, 1) : NULL;

  if (operand->kind == HR_OPERAND_SIZES && operand->rank == 0)
    return write_side (self, operand->sizes.items[0], TIGHTEST);
  if (array != NULL && operand->kind == HR_OPERAND_STORED &&
      operand->tensor->stored->unrounded != 0)
    return hr_torch_real (self, HR_F64, operand->tensor->stored->unrounded);
  return array != NULL ? hr_torch_element (self, array, 0) : NULL;
}

/* Exporters give many weights a serial number for a name, and those take their reader's module. */
static const char *
name_weight (HrTorchWriter *self, const HrTensor *tensor)
{
  gboolean is_anonymous = strchr (tensor->name, '.') == NULL || strchr (tensor->name, '/') != NULL;
  const char *stem =
      make_identifier (self, is_anonymous && self->module[0] != '\0' ? self->module : tensor->name);
  HrTorchWeight weight = { .stored = tensor->stored };

  for (guint i = 0; i < self->weights->len; i++)
    if (g_array_index (self->weights, HrTorchWeight, i).stored == tensor->stored)
      return hr_torch_format (self, "self.%s",
                              g_array_index (self->weights, HrTorchWeight, i).name);
  /* No attribute of torch.nn.Module ends so. */
  if (!g_str_has_suffix (stem, "weight") && !g_str_has_suffix (stem, "bias"))
    stem = hr_torch_format (self, "%s_weight", stem);
  weight.name = take_from (self, self->weight_names, stem, TRUE);
  weight.key = g_regex_match_simple ("^\\w+(\\.\\w+)*\\z", tensor->name, G_REGEX_RAW, 0)
                   ? tensor->name
                   : weight.name;
  weight.key = take_from (self, self->keys, weight.key, FALSE);
  g_array_append_val (self->weights, weight);
  return hr_torch_format (self, "self.%s", weight.name);
}

const char *
hr_torch_tensor (HrTorchWriter *self, const HrOperand *operand)
{
  const char *text = g_hash_table_lookup (self->names, operand);
  const char *literal = text == NULL ? hr_torch_literal (self, operand) : NULL;

  if (text != NULL)
    return text;
  if (operand->kind == HR_OPERAND_STORED && literal == NULL)
    {
      g_hash_table_insert (self->names, (gpointer) operand,
                           (gpointer) (text = name_weight (self, operand->tensor)));
      return text;
    }
  text = literal != NULL                     ? literal
         : operand->kind == HR_OPERAND_SIZES ? hr_torch_list (self, operand)
                                             : write_elements (self, operand->array);
  text = hr_torch_format (self, "torch.tensor(%s, dtype=%s, device=device)", text,
                          hr_torch_dtype (self, operand->dtype));
  if (operand->rank > 1)
    text = hr_torch_format (
        self, "%s.reshape(%s)", text,
        hr_torch_sizes (self, &self->script->guarded->tensors[operand->tensor->id].dims));
  return text;
}

const char *
hr_torch_list (HrTorchWriter *self, const HrOperand *operand)
{
  const HrArray *array = peek (self, operand, MAX_WRITTEN_OUT);

  if (operand->kind == HR_OPERAND_SIZES)
    return hr_torch_format (self, "[%s]", hr_torch_sizes (self, &operand->sizes));
  return array != NULL
             ? write_elements (self, array)
             : hr_torch_format (self, "%s.flatten().tolist()", hr_torch_tensor (self, operand));
}

const char *
hr_torch_number (HrTorchWriter *self, const HrOperand *operand)
{
  const HrArray *array = peek (self, operand, 1);

  if (operand->kind == HR_OPERAND_SIZES && operand->sizes.count == 1)
    return hr_torch_size (self, operand->sizes.items[0]);
  if (array != NULL)
    return array->size > 0 ? hr_torch_element (self, array, 0) : "None";
  return hr_torch_format (self, "%s(%s)", hr_dtype_is_float (operand->dtype) ? "float" : "int",
                          hr_torch_tensor (self, operand));
}
