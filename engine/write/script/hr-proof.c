#include "engine/write/script/hr-proof.h"

#include "engine/base/hr-error.h"
#include "engine/ops/hr-families.h"
#include "engine/rules/hr-sizer.h"

#define MAX_PERIOD 1024
/* Positions up to here are worked out in float32 to well within one. */
#define MAX_STRETCHED (1 << 22)
#define MAX_TAPS 64

typedef struct
{
  const HrShapes *shapes;
  const HrGraph *graph;
  const HrLoop *loop;
  HrProvenMember *members;
  const HrSize *guard;
  gboolean changed;
} Prover;

/* FALSE if it cannot be expressed, or is not even so at the reference's sizes. */
static gboolean
assume (Prover *self, const HrSize *condition)
{
  if (condition == NULL || !condition->value)
    return FALSE;
  self->guard = hr_size_and (self->guard, condition);
  return TRUE;
}

static gboolean
assume_equal (Prover *self, const HrSize *a, const HrSize *b)
{
  return assume (self, hr_size_equal (a, b));
}

static HrSizer
get_sizer (const Prover *self, const HrProvenMember *member)
{
  return (HrSizer){ self->shapes,         self->graph,
                    member->node,         0,
                    member->cuts[0].axis, hr_size_number (self->shapes->algebra, TRUE) };
}

static guint
count_operands (const HrNode *node)
{
  return node->n_inputs + node->n_outputs;
}

static const HrTensor *
get_operand (const HrGraph *graph, const HrNode *node, guint operand)
{
  return operand < node->n_inputs ? hr_node_get_input (graph, node, operand)
                                  : hr_node_get_output (graph, node, operand - node->n_inputs);
}

static const HrOperandAxes *
get_axes (const HrNode *node, guint operand)
{
  return operand < node->n_inputs ? &node->rule->inputs[operand]
                                  : &node->rule->outputs[operand - node->n_inputs];
}

static const HrSize *
get_length (const Prover *self, const HrProvenMember *member, guint operand)
{
  return hr_shapes_get_dims (
      self->shapes, get_operand (self->graph, member->node, operand))[member->cuts[operand].axis];
}

/* The elements from one position of the cut axis to the next. */
static const HrSize *
get_stride (const Prover *self, const HrProvenMember *member, guint operand)
{
  const HrTensor *tensor = get_operand (self->graph, member->node, operand);
  int next = member->cuts[operand].axis + 1;

  return hr_size_product (self->shapes->algebra, hr_shapes_get_dims (self->shapes, tensor) + next,
                          tensor->shape.rank - next);
}

/* The operand that the others follow: the first output that is cut, or else an input of a sum. */
static guint
get_anchor (const HrProvenMember *member)
{
  guint n_operands = count_operands (member->node), operand = member->node->n_inputs;

  while (member->cuts[operand].axis < 0)
    operand = (operand + 1) % n_operands;
  return operand;
}

/* How the loop cuts input @operand where it makes it; NULL if it comes from outside. */
static HrOpenCut *
find_made_cut (const Prover *self, const HrNode *reader, guint operand)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, reader, operand);
  const HrMember *maker =
      tensor->producer != HR_NONE ? hr_loop_find_member (self->loop, tensor->producer) : NULL;
  const HrProvenMember *member = maker != NULL ? &self->members[maker - self->loop->members] : NULL;
  guint output = 0;

  if (member == NULL)
    return NULL;
  while (member->node->outputs[output] != tensor->id)
    output++;
  return &member->cuts[member->node->n_inputs + output];
}

/* A chunk is padded with a constant just as far as it reaches. In the other modes the op is given a
 * part that is longer than what it mirrors. */
static gboolean
set_pad (Prover *self, HrProvenMember *member)
{
  const char *mode = hr_node_get_string (member->node, "mode", "constant");
  const HrOpenCut *cut = &member->cuts[0];
  HrSizer sizer = get_sizer (self, member);
  const HrSize *after, *zero = hr_sizer_number (&sizer, 0);

  if (cut->axis < 0 || !hr_sizer_get_padding (&sizer, &member->offset, &after) ||
      !assume (self, sizer.guard))
    return FALSE;
  if ((member->offset == zero && after == zero) || cut->outer != 1 || cut->inner == NULL ||
      g_str_equal (mode, "wrap"))
    return assume_equal (self, member->offset, zero) && assume_equal (self, after, zero);
  member->reach = HR_REACH_PAD;
  member->margin = g_str_equal (mode, "reflect")
                       ? hr_size_plus (hr_size_times (hr_size_max (member->offset, after), 2), 1)
                       : zero;
  return assume (self, hr_size_reaches (cut->extent, 1)) &&
         (g_str_equal (mode, "constant") ||
          assume (self, hr_size_reaches (hr_size_min (member->offset, after), 0)));
}

/* The scale must be exact in binary, or a part's positions could round otherwise than the whole's.
 */
static gboolean
scales_evenly (Prover *self, const HrProvenMember *member)
{
  const char *mode =
      hr_node_get_string (member->node, "coordinate_transformation_mode", "half_pixel");
  double scale = hr_node_get_scale (member->node, member->cuts[0].axis);

  return !g_str_equal (mode, "align_corners") &&
         (member->input_period & (member->input_period - 1)) == 0 &&
         MAX (member->input_period, member->output_period) <= MAX_PERIOD &&
         (scale == 0 || scale * (double) member->input_period == (double) member->output_period) &&
         assume_equal (self, hr_size_times (get_length (self, member, 0), member->output_period),
                       hr_size_times (get_length (self, member, member->node->n_inputs),
                                      member->input_period));
}

/* A runtime may copy a tensor whose shape a scale leaves as it is, so no scale may do that. */
static gboolean
set_stretch (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  const HrTensor *input = hr_node_get_input (self->graph, node, 0),
                 *output = hr_node_get_output (self->graph, node, 0);
  const char *mode = hr_node_get_string (node, "mode", "nearest");
  const HrSize *from = get_length (self, member, 0),
               *to = get_length (self, member, node->n_inputs);
  gint64 sides = g_str_equal (mode, "nearest") ? 0 : g_str_equal (mode, "linear") ? 1 : 2;
  gboolean holds = node->opset >= 11 &&
                   (sides == 0 || (hr_dtype_is_float (input->dtype) && input->dtype != HR_F64));

  member->reach = HR_REACH_STRETCH;
  member->margin = sides > 0 && hr_node_get_int (node, "antialias", 0) != 0
                       ? hr_size_times (hr_size_plus (hr_size_divide (from, to), 1), sides + 1)
                       : hr_size_number (from->algebra, sides);
  holds &= assume (self, hr_size_is_under (hr_size_max (from, to), MAX_STRETCHED)) &&
           assume (self, hr_size_is_under (member->margin, MAX_TAPS));
  for (int axis = 0; axis < input->shape.rank; axis++)
    if (hr_node_get_scale (node, axis) != 0 && hr_node_get_scale (node, axis) != 1)
      holds &= assume (
          self, hr_size_not (hr_size_equal (hr_shapes_get_dims (self->shapes, input)[axis],
                                            hr_shapes_get_dims (self->shapes, output)[axis])));
  return holds;
}

/* An output shape sets the pads, which a part is given in its place. They hold at one size. */
static gboolean
set_pads (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  const HrKernelWindow *window = hr_node_get_window (node);
  const HrTensor *input = hr_node_get_input (self->graph, node, 0);
  HrInts extra = hr_node_get_ints (node, "output_padding");
  guint count = (guint) input->shape.rank - 2;
  gint64 *pads = hr_pool_new0 (self->shapes->pool, gint64, 2 * (gsize) count);
  gboolean holds = TRUE;

  member->pads = (HrInts){ TRUE, 2 * count, pads };
  for (guint i = 0; i < count; i++)
    {
      gint64 size = input->shape.dims[2 + i];

      pads[i] = window->pad[i];
      pads[count + i] = (size - 1) * window->stride[i] +
                        (window->size[i] - 1) * window->dilation[i] + 1 +
                        (i < extra.count ? extra.values[i] : 0) - pads[i] -
                        hr_node_get_output (self->graph, node, 0)->shape.dims[2 + i];
      holds &=
          pads[count + i] >= 0 &&
          assume (self, hr_size_equals (hr_shapes_get_dims (self->shapes, input)[2 + i], size));
    }
  return holds;
}

/* A wider window is always safe, and spares the special cases at a part's edges. */
static gboolean
set_sliding (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  gboolean pads_to_fit = g_str_has_prefix (hr_node_get_string (node, "auto_pad", ""), "SAME");
  HrWindow *window = &member->window;
  gint64 common;

  if (member->cuts[0].axis < 0 || node->n_outputs > 1)
    return FALSE;
  *window = node->rule->inputs[0].windows[member->cuts[0].axis];
  common = window->step;
  for (gint64 rest = window->divisor, next; rest > 0; rest = next)
    {
      next = common % rest;
      common = rest;
    }
  member->input_period = window->step / common;
  member->output_period = window->divisor / common;
  member->reach = HR_REACH_SLIDING;
  window->first = MIN (window->first, 0);
  if (node->def->chunking == HR_CHUNKED_BY_RESAMPLING && !scales_evenly (self, member))
    return set_stretch (self, member);
  if (MAX (member->input_period, member->output_period) > MAX_PERIOD)
    return FALSE;
  if (node->def->chunking == HR_CHUNKED_BY_SLIDING)
    {
      member->aligns_end = pads_to_fit && member->input_period > 1;
      /* A last window may overhang, but some runtimes want one that fits before it. */
      if (member->aligns_end || (window->step > 1 && hr_node_get_int (node, "ceil_mode", 0) != 0))
        window->first -= window->step;
      window->last += member->aligns_end ? window->step : 0;
      if (window->step == window->divisor && window->first == 0 && window->last == 0 &&
          get_length (self, member, 0)->value == get_length (self, member, node->n_inputs)->value)
        member->reach = HR_REACH_SAME;
      return TRUE;
    }
  if (node->def->chunking == HR_CHUNKED_BY_SPREADING)
    {
      /* A part must make more positions than the pads take away. */
      gint64 lost = MAX (get_length (self, member, 0)->value * window->divisor -
                             get_length (self, member, node->n_inputs)->value,
                         0);
      gint64 more = window->last - window->first + window->divisor + lost;

      window->first -= lost > 0 ? more : 0;
      window->last += more;
      return !hr_node_get_ints (node, "output_shape").given || set_pads (self, member);
    }
  member->aligns_end = member->input_period > 1;
  window->first -= member->aligns_end ? window->step : 0;
  window->last = MAX (window->last, window->step - 1) + (member->aligns_end ? window->step : 0);
  return node->def->chunking == HR_CHUNKED_BY_RESAMPLING;
}

static gboolean
set_slice (Prover *self, HrProvenMember *member)
{
  const HrOpenCut *cut = &member->cuts[0];
  HrSizer sizer = get_sizer (self, member);
  HrSliceAxis slice;

  if (cut->axis < 0 || !hr_sizer_get_slice (&sizer, &slice) || !assume (self, sizer.guard))
    return FALSE;
  if (slice.start == NULL)
    return TRUE;
  member->offset = hr_slice_resolve (slice.start, get_length (self, member, 0));
  member->window.step = slice.step;
  if (slice.step < 1 || slice.step > G_MAXINT32)
    return FALSE;
  if (cut->outer == 1 && cut->inner != NULL)
    member->reach = HR_REACH_SLICE;
  return member->reach == HR_REACH_SLICE ||
         (slice.step == 1 && assume (self, hr_size_equals (member->offset, 0)));
}

/* Whether the node can be given chunks as it stands, or with the changes that hr-chunk.c makes: an
 * attribute, or an input that is only read while binding, may hold the axis's length. */
static gboolean
takes_chunks (HrProvenMember *member)
{
  const HrNode *node = member->node;
  gboolean cuts_channels = member->cuts[node->n_inputs].axis == 1 || member->cuts[0].axis == 1;
  gboolean cuts_input = FALSE;
  HrChunking chunking = node->def->chunking;

  member->cuts_groups = cuts_channels && hr_node_get_int (node, "group", 1) != 1;

  for (guint i = 0; i < node->n_inputs; i++)
    cuts_input |= member->cuts[i].axis >= 0;
  if (!cuts_input)
    return chunking == HR_CHUNKED_BY_SHAPE || chunking == HR_CHUNKED_FROM_WHOLE ||
           chunking == HR_CHUNKED_BY_REPEATS;
  if (chunking == HR_CHUNKED_BY_RESAMPLING)
    return g_str_equal (hr_node_get_string (node, "keep_aspect_ratio_policy", "stretch"),
                        "stretch");
  return chunking != HR_CHUNKED_IF_PLAIN || node->shape_inputs == 0 || node->rule->regroups ||
         node->def->op_class == HR_OP_CLASS_MAP || node->def->op_class == HR_OP_CLASS_REDUCE;
}

static gboolean
set_reach (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  guint anchor = get_anchor (member);
  HrFactorKind kind =
      node->rule->regroups
          ? HR_FACTOR_FREE
          : node->rule->factors[get_axes (node, anchor)->factors[member->cuts[anchor].axis]].kind;

  if (!takes_chunks (member))
    return FALSE;
  if (node->def->chunking == HR_CHUNKED_BY_SLICE)
    return set_slice (self, member);
  if (node->def->chunking == HR_CHUNKED_BY_PADDING)
    return set_pad (self, member);
  if (kind == HR_FACTOR_POSITIONAL)
    return node->def->chunking == HR_CHUNKED_FROM_WHOLE ||
           node->def->chunking == HR_CHUNKED_BY_DIAGONAL;
  if (kind != HR_FACTOR_WINDOW)
    return TRUE;
  if (node->def->chunking != HR_CHUNKED_BY_JOINING)
    return set_sliding (self, member);
  member->reach = HR_REACH_CONCAT;
  for (guint i = 0; i < node->n_inputs; i++)
    if (member->cuts[i].axis < 0)
      return FALSE;
  return TRUE;
}

static void
init_member (const Prover *self, const HrMember *closed, HrProvenMember *member)
{
  const HrNode *node = member->node = hr_graph_get_node (self->graph, closed->node);

  member->cuts = hr_pool_new0 (self->shapes->pool, HrOpenCut, count_operands (node));
  for (guint i = 0; i < count_operands (node); i++)
    {
      const HrCut *cut =
          i < node->n_inputs ? &closed->inputs[i] : &closed->outputs[i - node->n_inputs];

      member->cuts[i] = (HrOpenCut){ cut->axis, .outer = cut->outer };
      if (cut->axis >= 0 && cut->inner == 1)
        member->cuts[i].inner = hr_size_number (self->shapes->algebra, 1);
      if (cut->axis >= 0 && cut->inner == 1 && cut->outer == 1)
        member->cuts[i].extent = get_length (self, member, i);
    }
  if (node->rule->regroups && closed->outputs[0].extent != closed->inputs[0].extent)
    {
      member->reach = HR_REACH_BLOCKS;
      member->output_period = closed->outputs[0].extent / closed->inputs[0].extent;
    }
}

static void
learn (Prover *self, const HrSize **unknown, const HrSize *size)
{
  if (*unknown != NULL || size == NULL)
    return;
  *unknown = size;
  self->changed = TRUE;
}

static void
equate (Prover *self, const HrSize **a, const HrSize **b)
{
  learn (self, a, *b);
  learn (self, b, *a);
}

/* A merged axis does not show its parts, so they are passed on from where they stand alone. */
static void
spread_sizes (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  guint anchor = get_anchor (member);
  HrOpenCut *lead = &member->cuts[anchor];

  for (guint i = 0; i < count_operands (node); i++)
    {
      HrOpenCut *cut = &member->cuts[i],
                *made = cut->axis >= 0 && i < node->n_inputs ? find_made_cut (self, node, i) : NULL;

      if (cut->axis < 0)
        continue;
      if (made != NULL)
        {
          equate (self, &cut->extent, &made->extent);
          equate (self, &cut->inner, &made->inner);
        }
      if (cut->outer == 1 && cut->inner == NULL)
        learn (self, &cut->inner, hr_size_divide (get_length (self, member, i), cut->extent));
      if (member->reach != HR_REACH_SAME)
        continue;
      equate (self, &cut->extent, &lead->extent);
      if (!node->rule->regroups)
        equate (self, &cut->inner, &lead->inner);
      else if (cut->inner == NULL)
        learn (self, &cut->inner,
               hr_size_divide (hr_size_multiply (lead->inner, get_stride (self, member, anchor)),
                               get_stride (self, member, i)));
      else if (lead->inner == NULL)
        learn (self, &lead->inner,
               hr_size_divide (hr_size_multiply (cut->inner, get_stride (self, member, i)),
                               get_stride (self, member, anchor)));
    }
}

/* An extent that must equal a weight's becomes that number everywhere. */
static void
fix_extent (Prover *self, const HrProvenMember *member)
{
  const HrSize *open = NULL, *fixed = NULL;

  for (guint i = 0; member->reach == HR_REACH_SAME && i < count_operands (member->node); i++)
    if (member->cuts[i].axis >= 0 && member->cuts[i].extent != NULL)
      *(member->cuts[i].extent->op == HR_SIZE_NUMBER ? &fixed : &open) = member->cuts[i].extent;
  for (guint m = 0; open != NULL && fixed != NULL && m < self->loop->n_members; m++)
    for (guint i = 0; i < count_operands (self->members[m].node); i++)
      if (self->members[m].cuts[i].extent == open)
        self->members[m].cuts[i].extent = fixed;
}

/* Sizes that are assumed to be equal are made one, from the last member back. */
static gboolean
check_sizes (Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  guint anchor = get_anchor (member);
  const HrOpenCut *lead = &member->cuts[anchor];

  for (guint i = 0; i < count_operands (node); i++)
    {
      HrOpenCut *cut = &member->cuts[i],
                *made = cut->axis >= 0 && i < node->n_inputs ? find_made_cut (self, node, i) : NULL;
      const HrSize *block = hr_size_multiply (cut->extent, cut->inner), *length;

      if (cut->axis < 0)
        continue;
      length = get_length (self, member, i);
      if (!assume_equal (self,
                         cut->outer == 1 ? block
                                         : hr_size_multiply (hr_size_divide (length, block), block),
                         length))
        return FALSE;
      if (member->reach != HR_REACH_SAME && i < node->n_inputs && !hr_size_is (cut->inner, 1))
        return FALSE;
      if (member->reach == HR_REACH_BLOCKS && i == 0 &&
          (lead->extent == NULL || lead->inner == NULL ||
           !assume_equal (self, hr_size_times (cut->extent, member->output_period), lead->extent) ||
           !assume_equal (
               self, get_stride (self, member, 0),
               hr_size_times (hr_size_multiply (lead->inner, get_stride (self, member, anchor)),
                              member->output_period))))
        return FALSE;
      if (member->reach == HR_REACH_SAME)
        {
          if (!assume_equal (self, cut->extent, lead->extent) ||
              (node->rule->regroups
                   ? !assume_equal (
                         self, hr_size_multiply (cut->inner, get_stride (self, member, i)),
                         hr_size_multiply (lead->inner, get_stride (self, member, anchor)))
                   : !assume_equal (self, cut->inner, lead->inner) ||
                         !assume_equal (self, length, get_length (self, member, anchor))))
            return FALSE;
          cut->extent = lead->extent;
        }
      if (made != NULL && (!assume_equal (self, cut->extent, made->extent) ||
                           !assume_equal (self, cut->inner, made->inner)))
        return FALSE;
      if (made != NULL)
        made->extent = cut->extent;
    }
  return TRUE;
}

/* The node has the sizes that are known of it and the axis rule that it was bound with. Nothing
 * that it makes is empty, which many ops refuse in a chunk but not as a whole. */
static gboolean
assume_operands (Prover *self, const HrNode *node)
{
  for (guint i = 0; i < count_operands (node); i++)
    {
      const HrTensor *tensor = get_operand (self->graph, node, i);

      if (tensor == NULL)
        continue;
      self->guard = hr_size_and (self->guard, hr_shapes_get_guard (self->shapes, tensor));
      for (int axis = 0; axis < tensor->shape.rank; axis++)
        {
          const HrSize *size = hr_shapes_get_dims (self->shapes, tensor)[axis];

          if (i >= node->n_inputs && hr_size_is (size, 0))
            return FALSE;
          if (i >= node->n_inputs)
            self->guard = hr_size_and (self->guard, hr_size_reaches (size, 1));
          else if (i < node->n_inputs && hr_node_reads (node, i) && !node->rule->regroups &&
                   size->value == 1 && get_axes (node, i)->factors[axis] == HR_NO_FACTOR)
            assume (self, hr_size_equals (size, 1));
        }
    }
  return assume (self, hr_shapes_get_node_guard (self->shapes, self->graph, node));
}

/* A running softmax's rows go with the total's. Any other axis of theirs has one position. */
static void
assume_rows (Prover *self, const HrProvenMember *member)
{
  const HrTensor *rows = hr_node_get_output (self->graph, member->node, 0);

  for (int axis = 0; axis < rows->shape.rank; axis++)
    if (self->loop->softmax_axes[axis] < 0 && axis != member->cuts[0].axis)
      assume (self, hr_size_equals (hr_shapes_get_dims (self->shapes, rows)[axis], 1));
}

const HrProof *
hr_prove_loop (const HrShapes *shapes, const HrGraph *graph, const HrLoop *loop, guint *obstacle,
               GError **error)
{
  HrProof *proof = hr_pool_new0 (shapes->pool, HrProof, 1);
  Prover self = { shapes,
                  graph,
                  loop,
                  hr_pool_new0 (shapes->pool, HrProvenMember, loop->n_members),
                  hr_size_number (shapes->algebra, TRUE),
                  TRUE };
  const HrProvenMember *last = &self.members[loop->n_members - 1]; /* it has the loop's own range */
  const HrNode *refused = NULL;

  for (guint m = loop->n_members; m-- > 0 && refused == NULL;)
    {
      init_member (&self, &loop->members[m], &self.members[m]);
      if (loop->members[m].node == loop->softmax)
        assume_rows (&self, &self.members[m]);
      if (!set_reach (&self, &self.members[m]) || !assume_operands (&self, self.members[m].node))
        refused = self.members[m].node;
    }
  while (self.changed && refused == NULL)
    {
      self.changed = FALSE;
      for (guint m = 0; m < 2 * loop->n_members; m++)
        spread_sizes (&self, &self.members[m < loop->n_members ? m : 2 * loop->n_members - 1 - m]);
    }
  for (guint m = 0; m < loop->n_members && refused == NULL; m++)
    fix_extent (&self, &self.members[m]);
  for (guint m = loop->n_members; m-- > 0 && refused == NULL;)
    if (!check_sizes (&self, &self.members[m]))
      refused = self.members[m].node;
  if (refused != NULL)
    {
      *obstacle = refused->original;
      hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("%s cannot be exported in chunks along that axis."),
               refused->op_type);
      return NULL;
    }
  *proof = (HrProof){ last->cuts[get_anchor (last)].extent, .members = self.members };
  proof->guard = hr_size_and (self.guard, hr_size_reaches (proof->extent, 1));
  return proof;
}
