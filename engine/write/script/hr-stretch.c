/* A chunk of a Resize whose scale is uneven, so that no part of its input lines up with the whole.
 * The op itself says where each position comes from, by resizing two probes. So a runtime rounds
 * as it does for the whole tensor. */
#include "engine/write/script/hr-scripter.h"

static HrOperand *
cast (HrScripter *self, guint depth, const HrOperand *operand, HrDtype dtype)
{
  HrOperand *result =
      hr_scripter_op_at (self, depth, "Cast", HR_ATTRS (HR_INT ("to", dtype)), operand);

  result->dtype = dtype;
  return result;
}

/* 0, 1, 2… as floats, down a column or along a row. */
static const HrOperand *
count_up (HrScripter *self, const HrSize *count, gboolean is_column)
{
  const HrSize *one = hr_scripter_number (self, 1);
  HrOperand *end = hr_scripter_list (self, &count, 1);

  end->rank = 0;
  end = hr_scripter_op_at (self, 0, "Range", NULL, hr_scripter_scalar (self, HR_I64, 0), end,
                           hr_scripter_scalar (self, HR_I64, 1));
  end->rank = 1;
  return hr_scripter_reshape (
      self, 0, cast (self, 0, end, HR_F32),
      (const HrSize *[]){ is_column ? count : one, is_column ? one : count }, 2);
}

/* The rows @made of what the op makes of a matrix, whose rows are the positions of the axis. */
static const HrOperand *
resize (HrScripter *self, const HrProvenMember *member, const HrOperand *probe, const HrSize *width,
        HrOpenRange made)
{
  const HrNode *node = member->node;
  const HrOpenCut *cut = &member->cuts[node->n_inputs];
  double scale = hr_node_get_scale (node, cut->axis);
  const HrOperand *inputs[4] = { probe };
  HrOperand *result = hr_scripter_new_operand (self, HR_F32, 2, NULL, "weights");

  /* Before opset 13 the region and the scales must be given, though empty. */
  for (guint i = 1; i < 3 && node->opset < 13; i++)
    inputs[i] = hr_scripter_floats (self, &scale, 0);
  if (scale != 0)
    inputs[2] = hr_scripter_floats (self, (const double[]){ scale, 1 }, 2);
  else
    inputs[3] = hr_scripter_list (
        self, (const HrSize *[]){ hr_size_multiply (cut->extent, cut->inner), width }, 2);
  hr_scripter_add (self, 0, hr_scripter_replace_attr (self, node, (HrAttr){ "axes" }), inputs, 4, 1)
      ->outputs[0] = result;
  return hr_scripter_slice_axis (self, self->depth, result, 0, made.start, made.end);
}

static const HrOperand *
apply_size (HrScripter *self, const char *op_type, const HrOperand *operand, const HrSize *size)
{
  return hr_scripter_op (self, op_type, NULL, operand, hr_scripter_cast_size (self, size, HR_F32));
}

/* Positions as indices into the part @read. One outside it has no weight, so any will do. */
static const HrOperand *
localise (HrScripter *self, const HrOperand *places, HrOpenRange read)
{
  places = apply_size (self, "Min", places, hr_size_plus (read.end, -1));
  places = apply_size (self, "Sub", apply_size (self, "Max", places, read.start), read.start);
  return cast (self, self->depth, places, HR_I64);
}

/* One probe counts the positions, and so gives each result's centre. The other has a 1 in the
 * column of each position's remainder by the filter's width, and so gives the weights around that
 * centre. */
const HrOperand *
hr_scripter_stretch (HrScripter *self, const HrProvenMember *member, HrOpenRange read,
                     HrOpenRange made, const HrOperand *operand)
{
  int axis = member->cuts[0].axis, rank = operand->rank;
  const HrSize *one = hr_scripter_number (self, 1), *length = hr_open_range_get_length (made),
               *width = hr_size_plus (hr_size_times (member->margin, 2), 2), *dims[HR_MAX_RANK + 1];
  const HrOperand *positions = count_up (self, member->cuts[0].extent, TRUE),
                  *places = resize (self, member, positions, one, made), *taps, *weights, *zero;
  HrOperand *matrix, *sum;

  if (hr_size_is (member->margin, 0))
    return hr_scripter_op (
        self, "Gather", HR_ATTRS (HR_INT ("axis", axis)), operand,
        hr_scripter_reshape (self, self->depth, localise (self, places, read), &length, 1));
  taps = count_up (self, width, FALSE);
  matrix = hr_scripter_list (self, &width, 1);
  matrix = hr_scripter_op_at (self, 0, "Mod", NULL, cast (self, 0, positions, HR_I64), matrix);
  matrix = hr_scripter_op_at (self, 0, "Equal", NULL, matrix, cast (self, 0, taps, HR_I64));
  matrix->dtype = HR_BOOL;
  weights = resize (self, member, cast (self, 0, matrix, HR_F32), width, made);

  /* The first position with each remainder, from the filter's start on. */
  places = apply_size (self, "Sub", hr_scripter_op (self, "Floor", NULL, places), member->margin);
  places = apply_size (self, "Div", hr_scripter_op (self, "Sub", NULL, places, taps), width);
  places = apply_size (self, "Mul", hr_scripter_op (self, "Ceil", NULL, places), width);
  places = hr_scripter_op (self, "Add", NULL, places, taps);
  matrix =
      hr_scripter_op (self, "Gather", HR_ATTRS (HR_INT ("axis", axis)),
                      cast (self, self->depth, operand, HR_F32), localise (self, places, read));
  matrix->rank++;

  for (int i = 0; i < rank + 1 - axis; i++)
    dims[i] = i == 0 ? length : i == 1 ? width : one;
  weights = hr_scripter_reshape (self, self->depth, weights, dims, rank + 1 - axis);
  /* An infinity outside the filter must not count. */
  zero = hr_scripter_scalar (self, HR_F32, 0);
  sum = hr_scripter_op (self, "Equal", NULL, weights, zero);
  sum->dtype = HR_BOOL;
  sum = hr_scripter_op (self, "Where", NULL, sum, zero,
                        hr_scripter_op (self, "Mul", NULL, matrix, weights));
  *sum = *matrix;
  sum = hr_scripter_op (self, "ReduceSum",
                        HR_ATTRS (HR_INTS ("axes", axis + 1), HR_INT ("keepdims", 0)), sum);
  sum->rank = rank;
  return cast (self, self->depth, sum, operand->dtype);
}
