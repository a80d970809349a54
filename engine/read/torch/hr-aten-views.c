/* Which tensors share memory, and what writing to one does to the others. */
#include "engine/read/torch/hr-aten-scope.h"

/* These keep the order of the elements. */
static const char reshapes[] =
    " view _unsafe_view view_as squeeze unsqueeze unflatten alias detach "
    "lift_fresh atleast_1d atleast_2d atleast_3d positive ";
static const char other_views[] =
    " adjoint as_strided broadcast_to chunk conj diagonal dsplit expand expand_as hsplit imag "
    "linalg_diagonal mH mT matrix_H moveaxis movedim narrow numpy_T permute real select slice "
    "split "
    "split_with_sizes swapaxes swapdims t tensor_split transpose unbind unfold unsafe_chunk "
    "unsafe_split view_as_complex view_as_real vsplit ";
/* These copy only if they have to. */
static const char thrifty_reshapes[] = " reshape reshape_as flatten ravel ";
static const char thrifty_copies[] = " contiguous to type_as resolve_conj resolve_neg ";
static const char dropouts[] = " dropout feature_dropout alpha_dropout feature_alpha_dropout ";

static gboolean
is_among (const HrAtenCall *call, const char *names)
{
  g_autofree char *word = g_strconcat (" ", call->name, " ", NULL);

  return strstr (names, word) != NULL;
}

static double
get_number (const HrAtenCall *call, const char *name)
{
  const HrAtenValue *value = g_hash_table_lookup (call->arguments, name);

  return value != NULL ? value->real : 0;
}

static gboolean
agree_on (const json_t *a, const json_t *b, const char *key)
{
  return json_equal (json_object_get (a, key), json_object_get (b, key));
}

gboolean
hr_aten_call_views (const HrAtenCall *call, const HrAtenTensor *first)
{
  const json_t *result = call->results->pdata[0];

  if (is_among (call, thrifty_reshapes))
    return hr_aten_is_contiguous (first->meta) || !hr_aten_is_contiguous (result);
  if (is_among (call, thrifty_copies))
    return get_number (call, "copy") == 0 && agree_on (first->meta, result, "dtype") &&
           agree_on (first->meta, result, "device") && agree_on (first->meta, result, "strides");
  if (is_among (call, dropouts))
    return get_number (call, "p") == 0 || get_number (call, "train") == 0;
  return is_among (call, reshapes) || is_among (call, other_views);
}

/* The view of @base, which has the sizes of the view's own base. */
static HrAtenValue *
take_again (HrAtenTensor *self, HrAtenValue *base, HrDtype dtype)
{
  HrAtenValue *results;
  HrAtenCall call;

  if (base == NULL || !hr_aten_read_call (self->scope, self->node, base, &call))
    return NULL;
  call.dtype = dtype;
  results = hr_aten_add_call (self->scope, self->node, &call);
  return results != NULL ? results->items->pdata[self->index] : NULL;
}

HrAtenValue *
hr_aten_tensor_read (HrAten *aten, HrAtenTensor *self)
{
  if (self->version != self->root->version)
    {
      HrAtenValue *value;

      self->version = self->root->version;
      value = take_again (self, hr_aten_tensor_read (aten, self->base), self->value->dtype);
      if (value != NULL)
        {
          value->meta = value->meta != NULL ? value->meta : self->meta;
          self->value = value;
        }
    }
  return self->value;
}

/* The base's value, with @part in the view's place. */
static HrAtenValue *
put_back (HrAten *aten, HrAtenTensor *self, HrAtenValue *part)
{
  HrAtenValue *base = hr_aten_tensor_read (aten, self->base), *places;
  const char *recipe = "reshape(ScatterElements(Reshape(base, #-1), Reshape(places, #-1), "
                       "Reshape(part, #-1)))";
  HrAtenCall call;

  if (part->dtype != base->dtype || !hr_aten_read_call (self->scope, self->node, base, &call))
    return NULL;
  call.results->pdata[0] = (gpointer) self->base->meta;
  g_hash_table_insert (call.arguments, "base", base);
  g_hash_table_insert (call.arguments, "part", part);
  if (is_among (&call, reshapes) || is_among (&call, thrifty_reshapes) ||
      is_among (&call, thrifty_copies) || is_among (&call, dropouts))
    recipe = "reshape(part)";
  else if (is_among (&call, " slice ") && agree_on (self->meta, self->base->meta, "sizes"))
    recipe = "part";
  else if (is_among (&call, " slice ") && get_number (&call, "step") <= 1 &&
           g_hash_table_contains (call.arguments, "start"))
    recipe = "front = Slice(base, #0, #either(start, 0), #dim); "
             "end = Add(Gather(Shape(front), #dim), Gather(Shape(part), #dim)); "
             "Concat(front, part, Slice(base, end, #9223372036854775807, #dim), axis=dim)";
  else if (is_among (&call, " select "))
    recipe = "rest = Slice(Slice(base, #index, #9223372036854775807, #dim), #1, "
             "#9223372036854775807, #dim); "
             "Concat(Slice(base, #0, #index, #dim), Unsqueeze(part, #dim), rest, axis=dim)";
  else if ((places = hr_aten_follow (aten, &call, "reshape(Range(0, Size(base), 1))")) != NULL)
    {
      places->meta = self->base->meta;
      g_hash_table_insert (call.arguments, "places", take_again (self, places, HR_I64));
    }
  else
    return NULL;
  return hr_aten_follow (aten, &call, recipe);
}

void
hr_aten_tensor_write (HrAten *aten, HrAtenTensor *self, HrAtenValue *value)
{
  guint version = self->root->version + 1;
  GPtrArray *values = hr_aten_new_array (aten);
  guint i = 0;

  for (HrAtenTensor *tensor = self; tensor != NULL; tensor = tensor->base)
    {
      g_ptr_array_add (values, value);
      value->meta = value->meta != NULL ? value->meta : tensor->meta;
      if (tensor->base != NULL && (value = put_back (aten, tensor, value)) == NULL)
        {
          hr_aten_fail (aten, HR_ERROR_UNSUPPORTED,
                        _ ("“%s” writes into a view that Headroom cannot follow. Call "
                           "run_decompositions({}) on the program before you save it."),
                        aten->stem);
          return;
        }
    }
  for (HrAtenTensor *tensor = self; tensor != NULL; tensor = tensor->base)
    {
      tensor->value = values->pdata[i++];
      tensor->version = version;
    }
}
