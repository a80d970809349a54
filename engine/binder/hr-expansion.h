/* Writing a composite op as simpler ones, at the newest opset. Each is sized as it is added:
 *
 *   guint square = hr_emit (x, "Mul", in, in);
 *   guint mean = hr_emit (x, "ReduceMean", square, HR_LIST (x, -1));
 *   guint turned = hr_emit_with (x, "Transpose", HR_ATTRS (HR_INTS ("perm", 1, 0)), mean);
 *   return hr_expansion_set_output (x, 0, turned);
 *
 * Values are tensor ids, and HR_NONE leaves an operand out. A failure sticks: every later call does
 * nothing and gives HR_NONE, and the binder reports it, so a rule need not check each step.
 *
 * An export uses the parts at other sizes too. So a rule takes sizes as expressions where it can.
 * Any size or value that it takes as a number, and any decision, leaves a guard. */
#pragma once

#include "engine/binder/hr-infer.h"

typedef struct _HrScope HrScope;

/* Plans name parts by their numbers, so a step is numbered alike at every size. Each series is
 * numbered apart. */
typedef enum
{
  HR_SERIES_MAIN,
  HR_SERIES_WIDE,  /* steps that only narrow types need */
  HR_SERIES_EXTRA, /* steps for unusual operands */
  HR_SERIES_SIZE,  /* arithmetic on sizes, which only an export needs */
  HR_N_SERIES,
} HrSeries;

/* A shape as expressions, with room to split an axis. */
typedef struct
{
  int rank;
  const HrSize *dims[HR_MAX_RANK + 1];
} HrExtents;

#define HR_EXTENTS(...) (&(HrExtents){ HR_COUNT (const HrSize *, __VA_ARGS__), { __VA_ARGS__ } })

struct _HrExpansion
{
  const HrGraph *graph;
  const HrNode *node; /* the composite, for its attributes, opset and counts */

  HrBinder *binder;
  HrScope *scope;
  const char *const *names;
  const char *prefix;
  guint *outputs;
  guint first_tensor, n_names[HR_N_SERIES], n_constants, n_former;
  HrSeries series;      /* of the next steps */
  gboolean is_new;      /* a former plan lacks them */
  const char *formerly; /* the next step's op in such a plan, if it is another */
  gboolean kept;
  gboolean assumed; /* its outputs rest on a value that is not known yet */
  HrSizeKind assumed_kind;
  HrInferred bound;    /* of output 0, if its type is known, should a value be awaited */
  HrComposite *record; /* NULL unless the binder keeps them */
  GError *error;
};

/* HR_NONE for one that is left out, or past the end. */
guint hr_expansion_input (const HrExpansion *self, guint index);
gboolean hr_expansion_has_output (const HrExpansion *self, guint index);
/* Does nothing for an output that the node lacks. Returns TRUE. */
gboolean hr_expansion_set_output (HrExpansion *self, guint index, guint value);
/* Says that this node needs no expansion, and follows its op's other rules. Returns TRUE. */
gboolean hr_expansion_keep (HrExpansion *self);

/* Sets the series of the next steps. A former plan, one in version 1 of the format, numbers
 * only the steps that its own sizes need: @is_former says whether these are among them. */
void hr_expansion_name_steps (HrExpansion *self, HrSeries series, gboolean is_former);
#define hr_expansion_name_as_usual(x) hr_expansion_name_steps (x, HR_SERIES_MAIN, TRUE)

/* HR_NONE is a float32 scalar to these. */
HrDtype hr_expansion_dtype (const HrExpansion *self, guint value);
int hr_expansion_rank (const HrExpansion *self, guint value);
/* A negative @axis counts from the end. 1 if there is no such axis. Its value is for checking the
 * operands alone: nothing that is emitted may depend on that. */
const HrSize *hr_expansion_size (const HrExpansion *self, guint value, int axis);
HrExtents hr_expansion_extents (const HrExpansion *self, guint value);
/* Of the axes from @first up to, but without, @end or the rank. */
const HrSize *hr_expansion_product (const HrExpansion *self, guint value, int first, int end);
#define hr_expansion_count(x, value) hr_expansion_product (x, value, 0, HR_MAX_RANK)
const HrSize *hr_expansion_number (const HrExpansion *self, gint64 number);
/* The value of a size or a condition. The parts then hold only where it has that value. */
gint64 hr_expansion_fix (const HrExpansion *self, const HrSize *size);
/* These fix one size, and all of them. */
gint64 hr_expansion_dim (const HrExpansion *self, guint value, int axis);
const HrShape *hr_expansion_shape (const HrExpansion *self, guint value);
/* A tensor's elements. They fail if those are not known until the model runs. The last two want
 * exactly one, and the last fixes it. */
gboolean hr_expansion_get_sizes (HrExpansion *self, guint value, HrSizeList *sizes, GError **error);
gboolean hr_expansion_get_size (HrExpansion *self, guint value, const HrSize **size,
                                GError **error);
gboolean hr_expansion_get_int (HrExpansion *self, guint value, gint64 *result, GError **error);
/* The only element, which is taken to be @guess until a run can tell. */
const HrSize *hr_expansion_guess_size (HrExpansion *self, guint value, gint64 guess);

/* Adds a node. @op is a standard op, or "DOMAIN:NAME". @attrs, which are copied, may be NULL, and
 * end with one that has no name. Returns output 0; @outputs, which may be NULL, gets them all. */
guint hr_expansion_add (HrExpansion *self, const char *op, const HrAttr *attrs, const guint *inputs,
                        guint n_inputs, guint *outputs, guint n_outputs);

#define HR_COUNT(Type, ...) ((guint) (sizeof ((Type[]){ __VA_ARGS__ }) / sizeof (Type)))
#define HR_ARRAY(Type, ...) ((const Type[]){ __VA_ARGS__ })

/* The operands are evaluated in no set order, so nest at most one call among them: the names of
 * the tensors, which plans hold, follow the order of the calls. */
#define hr_emit_many(x, op, attrs, outputs, n_outputs, ...)                                        \
  hr_expansion_add (x, op, attrs, HR_ARRAY (guint, __VA_ARGS__), HR_COUNT (guint, __VA_ARGS__),    \
                    outputs, n_outputs)
#define hr_emit_with(x, op, attrs, ...) hr_emit_many (x, op, attrs, NULL, 1, __VA_ARGS__)
#define hr_emit(x, op, ...) hr_emit_with (x, op, NULL, __VA_ARGS__)
/* An op whose only attribute is "axis", and a reduction that drops its axes. */
#define hr_emit_on_axis(x, op, axis, ...)                                                          \
  hr_emit_with (x, op, HR_ATTRS (HR_INT ("axis", axis)), __VA_ARGS__)
#define hr_emit_total(x, op, ...)                                                                  \
  hr_emit_with (x, op, HR_ATTRS (HR_INT ("keepdims", 0)), __VA_ARGS__)

#define HR_ATTRS(...) ((const HrAttr[]){ __VA_ARGS__, { NULL } })
#define HR_INT(key, value)                                                                         \
  {                                                                                                \
    .name = (key), .type = HR_ATTR_INT, .count = 1, .ints = HR_ARRAY (gint64, value)               \
  }
#define HR_FLOAT(key, value)                                                                       \
  {                                                                                                \
    .name = (key), .type = HR_ATTR_FLOAT, .count = 1, .floats = HR_ARRAY (float, (float) (value))  \
  }
#define HR_TEXT(key, value)                                                                        \
  {                                                                                                \
    .name = (key), .type = HR_ATTR_STRING, .count = 1, .strings = (const char *const[]) { value }  \
  }
#define HR_INTS_N(key, values, n)                                                                  \
  {                                                                                                \
    .name = (key), .type = HR_ATTR_INTS, .count = (guint) (n), .ints = (values)                    \
  }
#define HR_INTS(key, ...)                                                                          \
  HR_INTS_N (key, HR_ARRAY (gint64, __VA_ARGS__), HR_COUNT (gint64, __VA_ARGS__))

/* Constants. They take no part in the naming, so they nest freely. */
guint hr_emit_scalar (HrExpansion *self, HrDtype dtype, double value);
/* A scalar of @like's type. */
guint hr_emit_like (HrExpansion *self, guint like, double value);
/* An int64 vector. */
guint hr_emit_list (HrExpansion *self, const gint64 *values, guint count);
#define HR_LIST(x, ...)                                                                            \
  hr_emit_list (x, HR_ARRAY (gint64, __VA_ARGS__), HR_COUNT (gint64, __VA_ARGS__))
/* The same of sizes, and an int64 scalar. */
guint hr_emit_sizes (HrExpansion *self, const HrSize *const *sizes, guint count);
#define HR_SIZES(x, ...)                                                                           \
  hr_emit_sizes (x, (const HrSize *const[]){ __VA_ARGS__ }, HR_COUNT (const HrSize *, __VA_ARGS__))
guint hr_emit_size (HrExpansion *self, const HrSize *size);
/* A scalar of @like's type: @factor × @above / @below. Either may be NULL for 1, and a divisor
 * under 1 counts as 1. */
guint hr_emit_ratio (HrExpansion *self, guint like, double factor, const HrSize *above,
                     const HrSize *below);
/* Takes a reference to @array. */
guint hr_emit_array (HrExpansion *self, HrArray *array);

/* Common steps. The first three add nothing where they would change nothing. */
guint hr_emit_cast (HrExpansion *self, guint value, HrDtype dtype);
/* To float32 from a narrower float, for sums and squares. Like a constant, it leaves the names of
 * the other tensors as they are in float32. */
guint hr_emit_widen (HrExpansion *self, guint value);
/* It fixes @value's sizes. One size may be −1, and 0 means 0. Write HR_SHAPE (2, -1). */
guint hr_emit_reshape (HrExpansion *self, guint value, const HrShape *shape);
guint hr_emit_reshape_to (HrExpansion *self, guint value, const HrExtents *shape);
guint hr_emit_expand_to (HrExpansion *self, guint value, const HrExtents *shape);
#define hr_emit_transpose(x, value, ...)                                                           \
  hr_emit_with (x, "Transpose", HR_ATTRS (HR_INTS ("perm", __VA_ARGS__)), value)
guint hr_emit_slice (HrExpansion *self, guint value, int axis, gint64 start, gint64 end);
guint hr_emit_slice_at (HrExpansion *self, guint value, int axis, const HrSize *start,
                        const HrSize *end);
/* One position of an axis, which goes. */
guint hr_emit_select (HrExpansion *self, guint value, int axis, gint64 position);
guint hr_emit_unsqueeze (HrExpansion *self, guint value, int axis);
guint hr_emit_concat (HrExpansion *self, int axis, const guint *values, guint count);
/* The same along a new axis. */
guint hr_emit_stack (HrExpansion *self, int axis, const guint *values, guint count);
guint hr_emit_full (HrExpansion *self, HrDtype dtype, const HrShape *shape, double value);
/* 0, 1, … @count − 1, as int64. */
guint hr_emit_range_to (HrExpansion *self, const HrSize *count);
#define hr_emit_range(x, count) hr_emit_range_to (x, hr_expansion_number (x, count))
