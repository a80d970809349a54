/* The lower-case functions of recipes. A check gives something if it holds, and NULL if not. */
#include "engine/read/torch/hr-aten.h"

#include <math.h>

/* Its operands are in[0], in[1] and so on. */
#define STEP(name) static HrAtenValue *name (HrAten *self, const HrAtenCall *call, HrAtenValue **in)
#define CHECK(name, condition)                                                                     \
  STEP (name) { return (condition) ? hr_aten_int (self, TRUE) : NULL; }
#define ITEM(list, i) ((HrAtenValue *) (list)->items->pdata[i])

static int
get_result_rank (const HrAtenCall *call)
{
  return (int) json_array_size (json_object_get (call->results->pdata[0], "sizes"));
}

/* -1 unless @value names one of @rank axes. */
static int
get_axis (const HrAtenValue *value, int rank)
{
  return hr_aten_is_int (value) && value->integer >= -rank && value->integer < rank
             ? (int) (value->integer + rank) % rank
             : -1;
}

static const json_t *
get_size (const json_t *meta, int axis)
{
  return json_array_get (json_object_get (meta, "sizes"), (gsize) axis);
}

/* -1 if it is not a number. */
static gint64
get_fixed_size (const json_t *meta, int axis)
{
  return hr_aten_get_formula (get_size (meta, axis)) == NULL
             ? hr_aten_get_hint (get_size (meta, axis))
             : -1;
}

static gboolean
is_number (const HrAtenValue *value, double number)
{
  return value->kind == HR_ATEN_NUMBER && value->real == number;
}

static guint
count_items (const HrAtenValue *value)
{
  return value->kind == HR_ATEN_LIST ? value->items->len : 0;
}

static gboolean
are_integers (const HrAtenValue *list)
{
  for (guint i = 0; i < count_items (list); i++)
    if (!hr_aten_is_int (ITEM (list, i)) && !ITEM (list, i)->is_size)
      return FALSE;
  return list->kind == HR_ATEN_LIST;
}

static gboolean
is_index (const HrAtenValue *value)
{
  return value->kind == HR_ATEN_TENSOR && (value->dtype == HR_I64 || value->dtype == HR_I32);
}

static HrAtenValue *
whole_list (HrAtenValue *list)
{
  return g_ptr_array_find (list->items, NULL, NULL) ? NULL : list;
}

/* Follows @recipe, in which the operands are a, b, c and d. */
static HrAtenValue *
follow (HrAten *self, const HrAtenCall *call, HrAtenValue **in, guint count, const char *recipe)
{
  static const char *const names[] = { "a", "b", "c", "d" };
  HrAtenCall inner = *call;

  inner.arguments = hr_aten_new_table (self);
  for (guint i = 0; i < count; i++)
    g_hash_table_insert (inner.arguments, (gpointer) names[i], in[i]);
  return hr_aten_follow (self, &inner, recipe);
}

CHECK (real, hr_dtype_is_float (call->dtype))
CHECK (float32, call->dtype == HR_F32 || call->dtype == HR_F64)
CHECK (truth, call->dtype == HR_BOOL)
CHECK (number, call->dtype != HR_BOOL)
CHECK (integer, call->dtype == HR_I64 || call->dtype == HR_I32)
CHECK (is_signed, hr_dtype_is_float (call->dtype) || hr_dtype_is_signed (call->dtype))
CHECK (on_cpu,
       g_str_equal (hr_json_get_text (json_object_get (call->results->pdata[0], "device"), "type"),
                    "cpu"))
CHECK (has_reals, hr_dtype_is_float (in[0]->dtype))
CHECK (whole, are_integers (in[0]))
CHECK (has_rank, is_number (in[1], hr_aten_get_rank (in[0])))
CHECK (is, in[1]->kind == HR_ATEN_TEXT ? g_strcmp0 (in[0]->text, in[1]->text) == 0
                                       : is_number (in[0], in[1]->real))
CHECK (same, json_equal (get_size (in[0]->meta, (int) in[2]->integer),
                         get_size (in[1]->meta, (int) in[2]->integer)))
CHECK (fewer_heads, get_fixed_size (in[0]->meta, 1) > 0 &&
                        get_fixed_size (in[0]->meta, 1) <= get_fixed_size (in[1]->meta, 1))
CHECK (classes, hr_aten_get_rank (in[0]) >= 2 && is_index (in[1]))

STEP (rank_of) { return hr_aten_int (self, hr_aten_get_rank (in[0])); }

STEP (count) { return hr_aten_int (self, count_items (in[0])); }

/* The first of as many last axes as the list is long. */
STEP (last) { return hr_aten_int (self, -(gint64) count_items (in[0])); }

STEP (channels) { return hr_aten_size (self, get_size (call->results->pdata[0], 1)); }

STEP (detach) { return hr_aten_detach (self, in[0]); }

STEP (nonzero) { return is_number (in[0], 0) ? NULL : in[0]; }

STEP (bound) { return hr_aten_get_rank (in[0]) < 0 ? in[0] : NULL; }

/* An empty list of axes means none to some ops, and all to ONNX. */
STEP (some) { return in[0]->kind == HR_ATEN_LIST && count_items (in[0]) == 0 ? NULL : in[0]; }

STEP (either)
{
  return in[0]->kind == HR_ATEN_NONE || some (self, call, in) == NULL ? in[1] : in[0];
}

/* A weight, or else a number spread over a shape. */
STEP (or_else)
{
  return in[0]->kind != HR_ATEN_NONE ? in[0] : hr_aten_op (self, "Expand", in[1], in[2]);
}

static gboolean
has_result_sizes (const HrAtenCall *call, const HrAtenValue *value)
{
  return json_equal (json_object_get (value->meta, "sizes"),
                     json_object_get (call->results->pdata[0], "sizes"));
}

static HrAtenValue *
get_shape (HrAten *self, const HrAtenCall *call)
{
  return hr_aten_vector (self, hr_aten_sizes (self, call->results->pdata[0]));
}

STEP (reshape)
{
  return has_result_sizes (call, in[0])
             ? in[0]
             : hr_aten_set (hr_aten_op (self, "Reshape", in[0], get_shape (self, call)),
                            "allowzero", hr_aten_int (self, 1));
}

STEP (spread)
{
  return has_result_sizes (call, in[0])
             ? in[0]
             : hr_aten_op (self, "Expand", in[0], get_shape (self, call));
}

STEP (spread_each)
{
  HrAtenValue *list = hr_aten_list (self);

  for (guint i = 0; i < count_items (in[0]); i++)
    g_ptr_array_add (list->items, spread (self, call, (HrAtenValue **) &in[0]->items->pdata[i]));
  return whole_list (list);
}

static HrAtenValue *
list_axes (HrAten *self, int rank)
{
  HrAtenValue *list = hr_aten_list (self);

  for (int axis = 0; axis < rank; axis++)
    g_ptr_array_add (list->items, hr_aten_int (self, axis));
  return list;
}

STEP (swap)
{
  int rank = hr_aten_get_rank (in[0]), a = get_axis (in[1], rank), b = get_axis (in[2], rank);
  HrAtenValue *order = list_axes (self, rank);

  if (a < 0 || b < 0 || a == b)
    return a == b && a >= 0 ? in[0] : NULL;
  ITEM (order, a)->integer = b;
  ITEM (order, b)->integer = a;
  return hr_aten_set (hr_aten_op (self, "Transpose", in[0]), "perm", order);
}

STEP (order)
{
  HrAtenValue *list = list_axes (self, (int) count_items (in[0]));

  for (guint i = 0; i < list->items->len; i++)
    ITEM (list, i)->integer = get_axis (ITEM (in[0], i), (int) list->items->len);
  return list;
}

STEP (moved)
{
  int rank = get_result_rank (call), from = get_axis (in[0], rank), to = get_axis (in[1], rank);
  HrAtenValue *list = list_axes (self, rank);

  if (from < 0 || to < 0)
    return NULL;
  g_ptr_array_insert (list->items, to, g_ptr_array_steal_index (list->items, (guint) from));
  return list;
}

STEP (slice)
{
  if (has_result_sizes (call, in[0]))
    return in[0];
  return hr_aten_op (self, "Slice", in[0], hr_aten_vector (self, in[2]),
                     hr_aten_vector (self, in[3]), hr_aten_vector (self, in[1]),
                     hr_aten_vector (self, in[4]));
}

STEP (split)
{
  HrAtenValue *lengths = hr_aten_list (self), *parts = hr_aten_list (self);
  int axis = get_axis (in[1], hr_aten_get_rank (in[0]));

  for (guint i = 0; i < call->results->len; i++)
    g_ptr_array_add (lengths->items, hr_aten_size (self, get_size (call->results->pdata[i], axis)));
  g_ptr_array_add (parts->items,
                   hr_aten_set (hr_aten_op (self, "Split", in[0], hr_aten_vector (self, lengths)),
                                "axis", in[1]));
  while (parts->items->len < call->results->len)
    g_ptr_array_add (parts->items, hr_aten_add_output (self, ITEM (parts, 0), call->dtype));
  return whole_list (parts);
}

STEP (unbind)
{
  HrAtenValue *parts = hr_aten_list (self);

  for (guint i = 0; i < call->results->len; i++)
    g_ptr_array_add (
        parts->items,
        hr_aten_set (hr_aten_op (self, "Gather", in[0], hr_aten_int (self, i)), "axis", in[1]));
  return whole_list (parts);
}

/* PyTorch passes over an empty vector among tensors of any rank. */
STEP (filled)
{
  HrAtenValue *list = hr_aten_list (self);

  for (guint i = 0; i < count_items (in[0]); i++)
    if (hr_aten_get_rank (ITEM (in[0], i)) != 1 || get_fixed_size (ITEM (in[0], i)->meta, 0) != 0)
      g_ptr_array_add (list->items, ITEM (in[0], i));
  return list;
}

STEP (raised)
{
  HrAtenValue *list = hr_aten_list (self);

  for (guint i = 0; i < count_items (in[0]); i++)
    g_ptr_array_add (list->items,
                     hr_aten_op (self, "Unsqueeze", ITEM (in[0], i), hr_aten_vector (self, in[1])));
  return whole_list (list);
}

STEP (join)
{
  if (count_items (in[0]) < 2)
    return count_items (in[0]) == 1 ? ITEM (in[0], 0) : NULL;
  return follow (self, call, in, 2, "Concat(a, axis=b)");
}

STEP (interleave)
{
  int rank = hr_aten_get_rank (in[0]), axis = get_axis (in[2], rank);
  HrAtenValue *repeats = hr_aten_list (self);

  if (axis < 0 || rank >= HR_MAX_RANK || (!hr_aten_is_int (in[1]) && !in[1]->is_size))
    return NULL;
  for (int i = axis; i < rank; i++)
    g_ptr_array_add (repeats->items, i == axis ? in[1] : hr_aten_int (self, 1));
  return follow (self, call, (HrAtenValue *[]){ in[0], hr_aten_int (self, axis + 1), repeats }, 3,
                 "reshape(Expand(Unsqueeze(a, #b), #c))");
}

STEP (flip)
{
  HrAtenValue *value = in[0];

  for (guint i = 0; i < count_items (in[1]) && value != NULL; i++)
    value = follow (self, call, (HrAtenValue *[]){ value, ITEM (in[1], i) }, 2,
                    "Slice(a, #-1, #-9223372036854775807, #b, #-1)");
  return value;
}

STEP (roll)
{
  HrAtenValue *value = count_items (in[1]) == count_items (in[2]) ? in[0] : NULL;

  for (guint i = 0; i < count_items (in[1]) && value != NULL; i++)
    {
      int axis = get_axis (ITEM (in[2], i), hr_aten_get_rank (in[0]));
      HrAtenValue *length = hr_aten_size (self, get_size (in[0]->meta, axis)),
                  *shift = ITEM (in[1], i);
      HrAtenValue *seam =
          hr_aten_is_int (length) && hr_aten_is_int (shift) && length->integer > 0
              ? hr_aten_int (self, -(shift->integer % length->integer))
              : hr_aten_op (self, "Mod", hr_aten_op (self, "Neg", shift),
                            hr_aten_op (self, "Max", length, hr_aten_int (self, 1)));

      if (seam == NULL)
        return NULL;
      seam->is_size = seam->kind == HR_ATEN_TENSOR;
      value =
          follow (self, call, (HrAtenValue *[]){ value, seam, ITEM (in[2], i) }, 3,
                  "Concat(Slice(a, #b, #9223372036854775807, #c), Slice(a, #0, #b, #c), axis=c)");
    }
  return value;
}

/* PyTorch lists both ends of each axis from the last on, and ONNX all starts and then all ends. */
STEP (padding)
{
  guint rank = (guint) get_result_rank (call);
  HrAtenValue *list = hr_aten_list (self);

  for (guint i = 0; i < 2 * rank; i++)
    {
      guint place = 2 * (rank - 1 - i % rank) + i / rank;

      g_ptr_array_add (list->items,
                       place < count_items (in[0]) ? ITEM (in[0], place) : hr_aten_int (self, 0));
      /* The two crop and pad in different orders. */
      if (ITEM (list, i)->integer < 0)
        return NULL;
    }
  return rank > 0 ? list : NULL;
}

STEP (pad_mode)
{
  const char *mode = in[0]->kind == HR_ATEN_TEXT ? in[0]->text : "";

  return g_str_equal (mode, "replicate") ? hr_aten_text (self, "edge")
         : g_str_equal (mode, "constant") || g_str_equal (mode, "reflect") ? in[0]
                                                                           : NULL;
}

/* An embedding's padding row is not trained. */
STEP (spare)
{
  return in[0]->varies && !is_number (in[2], -1)
             ? follow (self, call, in, 3, "Where(Unsqueeze(Equal(%b, %c), #-1), detach(a), a)")
             : in[0];
}

/* With one tensor of indices, or with one for each of the first axes. */
STEP (look_up)
{
  HrAtenValue *tuples = hr_aten_list (self), *shape = hr_aten_sizes (self, call->results->pdata[0]);
  guint first = 0, end = count_items (in[1]);
  int kept;

  while (end > 0 && ITEM (in[1], end - 1)->kind == HR_ATEN_NONE)
    end--;
  while (first < end && ITEM (in[1], first)->kind == HR_ATEN_NONE)
    first++;
  if (end == first + 1 && is_index (ITEM (in[1], first)))
    return hr_aten_set (hr_aten_op (self, "Gather", in[0], ITEM (in[1], first)), "axis",
                        hr_aten_int (self, first));
  kept = get_result_rank (call) - (hr_aten_get_rank (in[0]) - (int) end);
  if (shape == NULL || end == 0 || kept < 0 || kept > get_result_rank (call))
    return NULL;
  g_ptr_array_set_size (shape->items, kept);
  for (guint i = 0; i < end; i++)
    g_ptr_array_add (tuples->items,
                     is_index (ITEM (in[1], i))
                         ? hr_aten_op (self, "Expand",
                                       hr_aten_convert (self, ITEM (in[1], i), HR_I64),
                                       hr_aten_vector (self, shape))
                         : NULL);
  return follow (self, call, (HrAtenValue *[]){ in[0], whole_list (tuples) }, 2,
                 "GatherND(a, join(raised(b, -1), -1))");
}

/* The values at the places b along the axis c, and those places. */
STEP (pick)
{
  if (in[0]->dtype == HR_BOOL)
    return NULL;
  return follow (self, call, in, 3,
                 is_number (in[3], 0)
                     ? "[Squeeze(GatherElements(a, b, axis=c), #c), Squeeze(b, #c)]"
                     : "[GatherElements(a, b, axis=c), b]");
}

STEP (spelt)
{
  GString *text = g_string_new (in[0]->kind == HR_ATEN_TEXT ? in[0]->text : "");

  g_string_replace (text, " ", "", 0);
  return hr_aten_text (self, hr_pool_adopt (self->pool, g_string_free (text, FALSE), g_free));
}

/* A number for each axis of a picture, from one for all. */
STEP (sides)
{
  guint n_sides = (guint) MAX (get_result_rank (call) - 2, 0);
  HrAtenValue *list = hr_aten_list (self);

  if (count_items (in[0]) > 1)
    return count_items (in[0]) == n_sides ? in[0] : NULL;
  for (guint i = 0; i < n_sides; i++)
    g_ptr_array_add (list->items, count_items (in[0]) == 1 ? ITEM (in[0], 0) : in[0]);
  return list;
}

STEP (twice)
{
  HrAtenValue *list = hr_aten_list (self);

  g_ptr_array_extend (list->items, in[0]->items, NULL, NULL);
  g_ptr_array_extend (list->items, in[0]->items, NULL, NULL);
  return list;
}

/* To a single position, or by windows that divide each side. */
STEP (adapt)
{
  HrAtenValue *window = hr_aten_list (self);
  gboolean is_global = TRUE;

  for (guint i = 0; i < count_items (in[1]); i++)
    {
      gint64 from = get_fixed_size (in[0]->meta, (int) i + 2), to = ITEM (in[1], i)->integer;

      is_global &= to == 1;
      g_ptr_array_add (window->items,
                       from > 0 && to > 0 && from % to == 0 ? hr_aten_int (self, from / to) : NULL);
    }
  return follow (self, call, (HrAtenValue *[]){ in[0], whole_list (window) }, 2,
                 is_global ? "GlobalAveragePool(a)" : "AveragePool(a, kernel_shape=b, strides=b)");
}

/* Only whole factors place every sample where PyTorch does. */
STEP (factors)
{
  float data[HR_MAX_RANK] = { 1, 1 };
  guint rank = count_items (in[0]) + 2;
  HrAtenValue *stored;

  if (rank != (guint) get_result_rank (call))
    return NULL;
  for (guint i = 2; i < rank; i++)
    {
      double factor = ITEM (in[0], i - 2)->real;

      if (!(factor >= 1 && factor <= 1024) || factor != floor (factor))
        return NULL;
      data[i] = (float) factor;
    }
  stored = hr_aten_store (self, HR_F32, &(HrShape){ 1, { rank } }, "CONSTANT_TENSOR");
  hr_wire_put_bytes (stored->stored, HR_TENSOR_PROTO_RAW, data, rank * sizeof (float));
  return stored;
}

STEP (corners)
{
  return hr_aten_text (self, is_number (in[0], 0) ? "half_pixel" : "align_corners");
}

STEP (reduction)
{
  static const char *const names[] = { "none", "mean", "sum" };

  return get_axis (in[0], 3) >= 0 ? hr_aten_text (self, names[get_axis (in[0], 3)]) : NULL;
}

/* ONNX's Attention does not broadcast a mask along the queries, or along the keys b. */
STEP (mask)
{
  int rank = hr_aten_get_rank (in[0]);
  const json_t *sizes[] = { get_size (call->results->pdata[0], 2), get_size (in[1]->meta, 2) };
  HrAtenValue *value = in[0]->dtype == HR_BOOL ? in[0] : hr_aten_convert (self, in[0], call->dtype),
              *shape = hr_aten_list (self);

  if (in[0]->kind == HR_ATEN_NONE || (json_equal (get_size (in[0]->meta, rank - 2), sizes[0]) &&
                                      json_equal (get_size (in[0]->meta, rank - 1), sizes[1])))
    return value;
  for (guint i = 0; i < 2; i++)
    g_ptr_array_add (shape->items, hr_aten_size (self, sizes[i]));
  return hr_aten_op (self, "Expand", value, hr_aten_vector (self, shape));
}

STEP (scale)
{
  gint64 width = get_fixed_size (in[0]->meta, hr_aten_get_rank (in[0]) - 1);

  return in[1]->kind != HR_ATEN_NONE ? in[1]
         : width > 0                 ? hr_aten_real (self, 1 / sqrt ((double) width))
                                     : NULL;
}

/* What a mask, or else causality, adds to the scores c. */
STEP (bias)
{
  if (in[0]->kind == HR_ATEN_NONE)
    return follow (self, call, in, 3, "Trilu(Expand(@-inf, Shape(c, start=-2)), 1)");
  return follow (self, call, in, 2,
                 in[0]->dtype == HR_BOOL ? "is(b, 0); Where(a, @0, @-inf)" : "is(b, 0); @a");
}

STEP (dropout)
{
  g_autoptr (GString) text = g_string_new (NULL);
  GPtrArray *tensors = hr_aten_new_array (self);
  HrAtenValue *results, *kinds = follow (self, call, in, 1, "[[Shape(a)], [0]]");

  if (kinds == NULL || !hr_aten_spell (self, in[0], text, tensors) ||
      !hr_aten_spell (self, in[1], g_string_append (text, ", "), tensors))
    return NULL;
  ITEM (ITEM (kinds, 1), 0)->integer = call->dtype;
  results = hr_aten_add_foreign (self, "aten.dropout", g_string_append (text, ", True")->str,
                                 tensors, ITEM (kinds, 0), ITEM (kinds, 1));
  return results != NULL ? ITEM (results, 0) : NULL;
}

#define NAMED(name, n_operands)                                                                    \
  {                                                                                                \
#name, n_operands, name                                                                        \
  }

const HrAtenStep hr_aten_steps[] = {
  NAMED (adapt, 2),
  NAMED (bias, 3),
  NAMED (bound, 1),
  NAMED (channels, 0),
  NAMED (classes, 2),
  NAMED (corners, 1),
  NAMED (count, 1),
  NAMED (detach, 1),
  NAMED (dropout, 2),
  NAMED (either, 2),
  NAMED (factors, 1),
  NAMED (fewer_heads, 2),
  NAMED (filled, 1),
  NAMED (flip, 2),
  NAMED (float32, 0),
  NAMED (has_reals, 1),
  NAMED (integer, 0),
  NAMED (interleave, 3),
  NAMED (is, 2),
  NAMED (join, 2),
  NAMED (last, 1),
  NAMED (mask, 2),
  NAMED (moved, 2),
  NAMED (nonzero, 1),
  NAMED (number, 0),
  NAMED (on_cpu, 0),
  NAMED (or_else, 3),
  NAMED (order, 1),
  NAMED (pad_mode, 1),
  NAMED (padding, 1),
  NAMED (pick, 4),
  NAMED (raised, 2),
  NAMED (rank_of, 1),
  NAMED (real, 0),
  NAMED (reduction, 1),
  NAMED (reshape, 1),
  NAMED (roll, 3),
  NAMED (same, 3),
  NAMED (scale, 2),
  NAMED (sides, 1),
  NAMED (slice, 5),
  NAMED (some, 1),
  NAMED (spare, 3),
  NAMED (spelt, 1),
  NAMED (split, 2),
  NAMED (spread, 1),
  NAMED (spread_each, 1),
  NAMED (swap, 3),
  NAMED (truth, 0),
  NAMED (twice, 1),
  NAMED (unbind, 2),
  NAMED (whole, 1),
  { "index", 2, look_up },
  { "rank", 2, has_rank },
  { "signed", 0, is_signed },
  { NULL },
};
