/* Ops that the table lacks. They keep their call, in the form that hr-ops-foreign.c describes. */
#include "engine/read/torch/hr-aten.h"

#include "engine/graph/hr-model.h"

#include <math.h>

static void
spell_number (const HrAtenValue *value, GString *text)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (value->dtype == HR_BOOL)
    g_string_append (text, value->integer != 0 ? "True" : "False");
  else if (value->dtype == HR_I64)
    g_string_append_printf (text, "%" G_GINT64_FORMAT, value->integer);
  else if (!isfinite (value->real))
    g_string_append (text, isnan (value->real) ? "math.nan"
                           : value->real > 0   ? "math.inf"
                                               : "-math.inf");
  else
    {
      g_string_append (text, g_ascii_dtostr (digits, sizeof digits, value->real));
      g_string_append (text, strpbrk (digits, ".e") != NULL ? "" : ".0");
    }
}

gboolean
hr_aten_spell (HrAten *self, const HrAtenValue *value, GString *text, GPtrArray *tensors)
{
  gboolean can = TRUE;

  switch (value->kind)
    {
    case HR_ATEN_NONE:
      g_string_append (text, "None");
      return TRUE;
    case HR_ATEN_TENSOR:
      g_string_append_printf (text, "%c%u", value->is_size ? '#' : '$', tensors->len);
      g_ptr_array_add (tensors, (gpointer) value);
      return TRUE;
    case HR_ATEN_NUMBER:
      spell_number (value, text);
      return TRUE;
    case HR_ATEN_TEXT:
      g_string_append_printf (text, "\"%s\"", value->text);
      return strchr (value->text, '"') == NULL;
    case HR_ATEN_LIST:
      g_string_append_c (text, '[');
      for (guint i = 0; i < value->items->len; i++)
        can &= hr_aten_spell (self, value->items->pdata[i],
                              g_string_append (text, i > 0 ? ", " : ""), tensors);
      g_string_append_c (text, ']');
      return can;
    default:
      g_string_append (text, value->text != NULL ? value->text : "");
      return value->text != NULL;
    }
}

HrAtenValue *
hr_aten_add_foreign (HrAten *self, const char *target, const char *arguments, GPtrArray *tensors,
                     const HrAtenValue *shapes, const HrAtenValue *dtypes)
{
  HrAtenValue *results = hr_aten_list (self), *first;

  g_ptr_array_extend (tensors, shapes->items, NULL, NULL);
  first = hr_aten_set (hr_aten_add (self, target, (HrAtenValue **) tensors->pdata, tensors->len),
                       "types", dtypes);
  if (first == NULL)
    return NULL;
  first->producer->domain = HR_FOREIGN_DOMAIN;
  if (arguments != NULL)
    hr_aten_set (first, "arguments", hr_aten_text (self, arguments));
  for (guint i = 0; i < dtypes->items->len; i++)
    {
      HrAtenValue *result = i == 0 ? first : hr_aten_add_output (self, first, HR_DTYPE_UNKNOWN);

      result->dtype = (HrDtype) ((const HrAtenValue *) dtypes->items->pdata[i])->integer;
      g_ptr_array_add (results->items, result);
    }
  return results;
}
