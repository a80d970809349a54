/* Following a recipe, which writes an ATen op as ONNX nodes:
 *
 *   arguments: "self dim=-1 weight? sparse!"
 *   recipe:    "real(); s = Softmax(@self, axis=dim); Mul(s, @weight)"
 *
 * An argument must be given, unless it has a default, may be None (?), or must be 0 or false if it
 * is given at all (!). A call with any other argument does not fit.
 *
 * A capitalised call is an ONNX op, and gives its first input where a second to add or to multiply
 * by is None. A list among its inputs stands for its items. The others are in hr-aten-steps.c.
 * `shape` is the result's sizes. These signs convert a value: @ to the result's type, % to the type
 * that PyTorch promotes all arguments with that sign to, ? to bool, # to an int64 vector, and ~ to
 * a real attribute. The last statement, in the result's type, is the result. */
#include "engine/read/torch/hr-aten.h"

#include <math.h>

#define WORD G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* They change no value, or the result's type tells them. */
static const char *const idle_arguments[] = {
  "copy",   "cudnn_enable",  "cudnn_enabled", "device",     "dtype", "implicit",
  "layout", "memory_format", "non_blocking",  "pin_memory", NULL
};

typedef struct
{
  HrAten *aten;
  const HrAtenCall *call;
  GHashTable *variables;
  HrDtype promoted;
  const char *at;
} Cook;

static HrAtenValue *read_value (Cook *self);

static gboolean
accept (Cook *self, char sign)
{
  self->at += strspn (self->at, " ");
  return *self->at == sign && *self->at++ != '\0';
}

static const char *
read_word (Cook *self)
{
  const char *start = self->at += strspn (self->at, " ");

  self->at += strspn (start, WORD);
  return hr_pool_strndup (self->aten->pool, start, (gsize) (self->at - start));
}

/* The word before a "=", if one comes next. */
static const char *
read_label (Cook *self)
{
  const char *start = self->at, *word = read_word (self);

  if (accept (self, '='))
    return word;
  self->at = start;
  return NULL;
}

static HrAtenValue *
add_op (Cook *self, const char *name, const GPtrArray *operands)
{
  GPtrArray *inputs = hr_aten_new_array (self->aten);

  if (operands->len == 2 && hr_aten_is (operands->pdata[1], HR_ATEN_NONE) &&
      (g_str_equal (name, "Add") || g_str_equal (name, "Mul")))
    return operands->pdata[0];
  for (guint i = 0; i < operands->len; i++)
    if (hr_aten_is (operands->pdata[i], HR_ATEN_LIST))
      g_ptr_array_extend (inputs, ((HrAtenValue *) operands->pdata[i])->items, NULL, NULL);
    else
      g_ptr_array_add (inputs, operands->pdata[i]);
  return hr_aten_add (self->aten, name, (HrAtenValue **) inputs->pdata, inputs->len);
}

static HrAtenValue *
read_call (Cook *self, const char *name)
{
  GPtrArray *operands = hr_aten_new_array (self->aten), *attrs = hr_aten_new_array (self->aten);
  const HrAtenStep *step = hr_aten_steps;
  HrAtenValue *made;

  for (; !accept (self, ')'); accept (self, ','))
    {
      const char *label = read_label (self);

      if (label != NULL)
        g_ptr_array_add (attrs, (gpointer) label);
      g_ptr_array_add (label != NULL ? attrs : operands, read_value (self));
    }
  if (g_ptr_array_find (operands, NULL, NULL))
    return NULL;
  if (g_ascii_isupper (name[0]))
    {
      made = add_op (self, name, operands);
      for (guint i = 0; i < attrs->len; i += 2)
        made = hr_aten_set (made, attrs->pdata[i], attrs->pdata[i + 1]);
      return made;
    }
  while (step->name != NULL && !g_str_equal (step->name, name))
    step++;
  if (step->name == NULL || step->n_operands != operands->len)
    g_error ("A recipe calls “%s” wrongly", name);
  return step->run (self->aten, self->call, (HrAtenValue **) operands->pdata);
}

static HrAtenValue *
convert (HrAten *aten, HrAtenValue *value, HrDtype dtype)
{
  HrAtenValue *list;

  if (!hr_aten_is (value, HR_ATEN_LIST))
    return dtype != HR_DTYPE_UNKNOWN ? hr_aten_convert (aten, value, dtype) : NULL;
  list = hr_aten_list (aten);
  for (guint i = 0; i < value->items->len; i++)
    g_ptr_array_add (list->items, hr_aten_convert (aten, value->items->pdata[i], dtype));
  return g_ptr_array_find (list->items, NULL, NULL) ? NULL : list;
}

static HrAtenValue *
read_literal (Cook *self)
{
  const char *start = self->at;
  HrAtenValue *list;
  double number;

  if (accept (self, '\''))
    {
      start = read_word (self);
      accept (self, '\'');
      return hr_aten_text (self->aten, start);
    }
  if (accept (self, '['))
    {
      for (list = hr_aten_list (self->aten); !accept (self, ']'); accept (self, ','))
        g_ptr_array_add (list->items, read_value (self));
      return g_ptr_array_find (list->items, NULL, NULL) ? NULL : list;
    }
  number = g_ascii_strtod (start, (char **) &self->at);
  if (self->at == start)
    g_error ("A recipe lacks a value before “%s”", start);
  return isinf (number) || memchr (start, '.', (gsize) (self->at - start)) != NULL
             ? hr_aten_real (self->aten, number)
             : hr_aten_int (self->aten, g_ascii_strtoll (start, NULL, 10));
}

static HrAtenValue *
read_value (Cook *self)
{
  HrAtenValue *value;
  const char *name;

  if (accept (self, '@'))
    return convert (self->aten, read_value (self), self->call->dtype);
  if (accept (self, '%'))
    return convert (self->aten, read_value (self), self->promoted);
  if (accept (self, '?'))
    return convert (self->aten, read_value (self), HR_BOOL);
  if (accept (self, '#'))
    return hr_aten_vector (self->aten, read_value (self));
  if (accept (self, '~'))
    return hr_aten_is (value = read_value (self), HR_ATEN_NUMBER)
               ? hr_aten_real (self->aten, value->real)
               : value;
  if (!g_ascii_isalpha (*self->at))
    return read_literal (self);
  name = read_word (self);
  if (accept (self, '('))
    return read_call (self, name);
  if (g_str_equal (name, "none"))
    return hr_aten_new (self->aten, HR_ATEN_NONE, HR_DTYPE_UNKNOWN);
  if (g_str_equal (name, "shape") && !g_hash_table_contains (self->variables, name))
    return hr_aten_sizes (self->aten, self->call->results->pdata[0]);
  if (!g_hash_table_contains (self->variables, name))
    g_error ("A recipe names “%s”, which it lacks", name);
  return g_hash_table_lookup (self->variables, name);
}

static int
get_category (HrDtype dtype)
{
  return hr_dtype_is_float (dtype) ? 2 : dtype != HR_BOOL;
}

/* Within a category, tensors with axes outrank those without, and those outrank Python's numbers.
 */
static HrDtype
promote (Cook *self)
{
  HrDtype best = HR_DTYPE_UNKNOWN;
  int best_rank = -1;
  Cook scan = *self;

  while ((scan.at = strchr (scan.at, '%')) != NULL && *scan.at++ != '\0')
    {
      const HrAtenValue *value = g_hash_table_lookup (self->variables, read_word (&scan));
      gboolean is_weak = value != NULL && (value->kind == HR_ATEN_NUMBER || value->is_size);
      HrDtype dtype;
      int rank;

      if (!is_weak && !hr_aten_is (value, HR_ATEN_TENSOR))
        continue;
      dtype = is_weak && value->dtype == HR_F64 ? HR_F32 : value->dtype;
      rank = 3 * get_category (dtype) + !is_weak + (hr_aten_get_rank (value) > 0);
      if (dtype == HR_C64 || dtype == HR_C128 ||
          (rank == best_rank && dtype != best &&
           hr_dtype_get_bits (dtype) == hr_dtype_get_bits (best)))
        return HR_DTYPE_UNKNOWN;
      if (rank > best_rank ||
          (rank == best_rank && hr_dtype_get_bits (dtype) > hr_dtype_get_bits (best)))
        best = dtype;
      best_rank = MAX (best_rank, rank);
    }
  return best;
}

static HrAtenValue *
cook (Cook *self, const char *recipe)
{
  HrAtenValue *value;

  self->at = recipe;
  self->promoted = promote (self);
  do
    {
      const char *label = read_label (self);

      if ((value = read_value (self)) != NULL && label != NULL)
        g_hash_table_insert (self->variables, (gpointer) label, value);
    }
  while (value != NULL && accept (self, ';'));
  return value;
}

HrAtenValue *
hr_aten_follow (HrAten *self, const HrAtenCall *call, const char *recipe)
{
  return cook (&(Cook){ self, call, call->arguments }, recipe);
}

static gboolean
take_arguments (Cook *self, const char *list)
{
  GHashTableIter iter;
  gpointer given;

  for (self->at = list; *self->at != '\0';)
    {
      const char *name = read_word (self);
      HrAtenValue *value = g_hash_table_lookup (self->call->arguments, name), *fallback = NULL;
      gboolean is_given = value != NULL && value->kind != HR_ATEN_NONE;
      char sign = *self->at;

      self->at += sign != '\0';
      if (sign == '=')
        fallback = read_literal (self);
      else if (sign == '?' || sign == '!')
        fallback = hr_aten_new (self->aten, HR_ATEN_NONE, HR_DTYPE_UNKNOWN);
      if (is_given ? sign == '!' && (value->kind != HR_ATEN_NUMBER || value->real != 0)
                   : fallback == NULL)
        return FALSE;
      g_hash_table_insert (self->variables, (gpointer) name, is_given ? value : fallback);
    }
  for (g_hash_table_iter_init (&iter, self->call->arguments);
       g_hash_table_iter_next (&iter, &given, NULL);)
    if (!g_hash_table_contains (self->variables, given) && !g_strv_contains (idle_arguments, given))
      return FALSE;
  return TRUE;
}

/* PyTorch takes a scalar for a vector where an op names an axis, and ONNX does not. */
static gboolean
names_axis_of_scalar (const HrAtenCall *call)
{
  static const char *const axes[] = { "dim", "dims", "dim0", "start_dim" };

  for (gsize i = 0; i < G_N_ELEMENTS (axes); i++)
    if (g_hash_table_contains (call->arguments, axes[i]))
      return hr_aten_get_rank (g_hash_table_lookup (call->arguments, "self")) == 0 &&
             !g_str_equal (call->name, "unsqueeze");
  return FALSE;
}

static gboolean
is_complex (gpointer name, gpointer value, gpointer unused)
{
  return ((HrAtenValue *) value)->dtype == HR_C64 || ((HrAtenValue *) value)->dtype == HR_C128;
}

HrAtenValue *
hr_aten_translate (HrAten *self, const HrAtenCall *call)
{
  const char *word = hr_aten_format (self, " %s ", call->name);

  if (names_axis_of_scalar (call) || g_hash_table_find (call->arguments, is_complex, NULL) ||
      is_complex (NULL, &(HrAtenValue){ .dtype = call->dtype }, NULL))
    return NULL;
  for (const HrAtenRecipe *entry = hr_aten_table; entry->names != NULL; entry++)
    if (strstr (entry->names, word) != NULL)
      {
        g_autoptr (GHashTable) variables = g_hash_table_new (g_str_hash, g_str_equal);
        Cook cooking = { self, call, variables };
        HrAtenValue *value =
            take_arguments (&cooking, entry->arguments) ? cook (&cooking, entry->recipe) : NULL;

        if (value != NULL && value->kind != HR_ATEN_LIST)
          value = hr_aten_convert (self, value, call->dtype);
        if (hr_aten_is (value, HR_ATEN_LIST)
                ? value->items->len == call->results->len
                : hr_aten_is (value, HR_ATEN_TENSOR) && call->results->len == 1)
          return value;
      }
  return NULL;
}
