#include "engine/export/script/hr-proof.h"

#include "engine/base/hr-error.h"
#include "engine/ops/hr-node.h"
#include "engine/ops/hr-op.h"

#define MAX_PERIOD 1024

typedef struct
{
  const HrShapes *shapes;
  const HrGraph *graph;
  const HrLoop *loop;
  HrProvenMember *members;
  gboolean changed;
} Prover;

static gboolean
is_one_of (const HrNode *node, const char *const *op_types)
{
  return g_strv_contains (op_types, node->op_type);
}

#define IS_ONE_OF(node, ...) is_one_of (node, (const char *const[]){ __VA_ARGS__, NULL })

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

static gboolean
refuse_op (const HrNode *node, GError **error)
{
  return hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("%s cannot be exported in chunks along that axis."), node->op_type);
}

static gboolean
refuse_sizes (const HrNode *node, GError **error)
{
  return hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("The split through %s holds at the plan’s sizes, but not at every size."),
                  node->op_type);
}

static gboolean
has_only_padding (const Prover *self, const HrNode *node)
{
  HrSizeList pads = hr_shapes_get_list (self->shapes, self->graph, node, "pads", 1);

  for (guint i = 0; i < pads.count; i++)
    if (pads.items[i]->op != HR_SIZE_NUMBER || pads.items[i]->number < 0)
      return FALSE;
  return pads.items != NULL;
}

static gboolean
scales_evenly (const Prover *self, const HrProvenMember *member)
{
  const char *mode =
      hr_node_get_string (member->node, "coordinate_transformation_mode", "half_pixel");

  return !g_str_equal (mode, "align_corners") && !g_str_equal (mode, "tf_crop_and_resize") &&
         hr_size_matches (hr_size_times (get_length (self, member, 0), member->output_period),
                          hr_size_times (get_length (self, member, member->node->n_inputs),
                                         member->input_period));
}

/* Only with sizes is the scale the ratio of the two lengths. */
static gboolean
set_stretch (const Prover *self, HrProvenMember *member)
{
  const HrTensor *sizes = hr_node_get_input (self->graph, member->node, 3);

  member->reach = HR_REACH_STRETCH;
  return sizes != NULL && hr_shape_get_count (&sizes->shape) > 0 &&
         hr_node_get_input (self->graph, member->node, 0)->dtype == HR_F32 &&
         hr_node_get_int (member->node, "antialias", 0) == 0;
}

/* A wider window is always safe, and spares the special cases at a part's edges. */
static gboolean
set_sliding (const Prover *self, HrProvenMember *member)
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
  if (IS_ONE_OF (node, "Resize") && !scales_evenly (self, member))
    return set_stretch (self, member);
  if (MAX (member->input_period, member->output_period) > MAX_PERIOD)
    return FALSE;
  if (IS_ONE_OF (node, "Conv", "ConvInteger", "MaxPool", "AveragePool", "LpPool"))
    {
      member->aligns_end = pads_to_fit && member->input_period > 1;
      window->first -= member->aligns_end ? window->step : 0;
      window->last += member->aligns_end ? window->step : 0;
      if (window->step == window->divisor && window->first == 0 && window->last == 0 &&
          hr_size_matches (get_length (self, member, 0), get_length (self, member, node->n_inputs)))
        member->reach = HR_REACH_SAME;
      return TRUE;
    }
  if (IS_ONE_OF (node, "ConvTranspose"))
    {
      window->last += window->last - window->first + window->divisor;
      return !pads_to_fit && !hr_node_get_ints (node, "output_shape").given;
    }
  if (IS_ONE_OF (node, "Resize", "Upsample"))
    {
      member->aligns_end = member->input_period > 1;
      window->first -= member->aligns_end ? window->step : 0;
      window->last = MAX (window->last, window->step - 1) + (member->aligns_end ? window->step : 0);
      return scales_evenly (self, member);
    }
  /* A part must be longer than what is mirrored. */
  if (g_str_equal (hr_node_get_string (node, "mode", ""), "reflect"))
    *window =
        (HrWindow){ 1, 2 * window->first - window->last, 2 * window->last - window->first, 1 };
  return IS_ONE_OF (node, "Pad") && has_only_padding (self, node);
}

static gboolean
set_slice (const Prover *self, HrProvenMember *member)
{
  const HrOpenCut *cut = &member->cuts[0];
  HrSliceAxis axes[HR_MAX_RANK];

  if (cut->axis < 0 || !hr_shapes_get_slice (self->shapes, self->graph, member->node, axes))
    return FALSE;
  if (axes[cut->axis].start == NULL)
    return TRUE;
  member->offset = hr_slice_resolve (axes[cut->axis].start, get_length (self, member, 0));
  member->window.step = axes[cut->axis].step;
  if (member->offset == NULL || member->window.step < 1 || member->window.step > G_MAXINT32)
    return FALSE;
  if (cut->outer == 1 && cut->inner != NULL)
    member->reach = HR_REACH_SLICE;
  return member->reach == HR_REACH_SLICE ||
         (hr_size_is (member->offset, 0) && member->window.step == 1);
}

/* Whether the node can be given chunks as it stands, or with the changes that hr-chunk.c makes: an
 * attribute, or an input that is only read while binding, may hold the axis's length. */
static gboolean
takes_chunks (HrProvenMember *member)
{
  const HrNode *node = member->node;
  gboolean cuts_channels = member->cuts[node->n_inputs].axis == 1 || member->cuts[0].axis == 1;
  gboolean cuts_input = FALSE;

  member->cuts_groups = cuts_channels && hr_node_get_int (node, "group", 1) != 1;

  for (guint i = 0; i < node->n_inputs; i++)
    cuts_input |= member->cuts[i].axis >= 0;
  if (!cuts_input)
    return IS_ONE_OF (node, "ConstantOfShape", "Expand", "Range", "Tile");
  if (IS_ONE_OF (node, "Resize"))
    return g_str_equal (hr_node_get_string (node, "keep_aspect_ratio_policy", "stretch"),
                        "stretch");
  return node->shape_inputs == 0 || node->rule->regroups ||
         node->def->op_class == HR_OP_CLASS_MAP || node->def->op_class == HR_OP_CLASS_REDUCE ||
         IS_ONE_OF (node, "ConstantOfShape", "CumSum", "Dropout", "Expand", "Gather", "OneHot",
                    "Pad", "Range", "Slice", "Split", "Tile", "TopK", "Trilu", "Upsample",
                    "CastLike");
}

static gboolean
set_reach (const Prover *self, HrProvenMember *member)
{
  const HrNode *node = member->node;
  guint anchor = get_anchor (member);
  HrFactorKind kind =
      node->rule->regroups
          ? HR_FACTOR_FREE
          : node->rule->factors[get_axes (node, anchor)->factors[member->cuts[anchor].axis]].kind;

  if (!takes_chunks (member))
    return FALSE;
  if (IS_ONE_OF (node, "Slice"))
    return set_slice (self, member);
  if (kind == HR_FACTOR_POSITIONAL)
    return IS_ONE_OF (node, "Range", "Trilu");
  if (kind != HR_FACTOR_WINDOW)
    return TRUE;
  if (!IS_ONE_OF (node, "Concat"))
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
        learn (self, &cut->inner, hr_size_cancel (get_length (self, member, i), cut->extent));
      if (member->reach != HR_REACH_SAME)
        continue;
      equate (self, &cut->extent, &lead->extent);
      if (!node->rule->regroups)
        equate (self, &cut->inner, &lead->inner);
      else if (cut->inner == NULL)
        learn (self, &cut->inner,
               hr_size_cancel (hr_size_multiply (lead->inner, get_stride (self, member, anchor)),
                               get_stride (self, member, i)));
      else if (lead->inner == NULL)
        learn (self, &lead->inner,
               hr_size_cancel (hr_size_multiply (cut->inner, get_stride (self, member, i)),
                               get_stride (self, member, anchor)));
    }
}

static gboolean
check_sizes (const Prover *self, const HrProvenMember *member)
{
  const HrNode *node = member->node;
  guint anchor = get_anchor (member);
  const HrOpenCut *lead = &member->cuts[anchor];

  for (guint i = 0; i < count_operands (node); i++)
    {
      const HrOpenCut *cut = &member->cuts[i], *made = cut->axis >= 0 && i < node->n_inputs
                                                           ? find_made_cut (self, node, i)
                                                           : NULL;
      const HrSize *block = hr_size_multiply (cut->extent, cut->inner), *length;

      if (cut->axis < 0)
        continue;
      length = get_length (self, member, i);
      if (!hr_size_matches (
              cut->outer == 1 ? block : hr_size_multiply (hr_size_divide (length, block), block),
              length) ||
          (made != NULL && (!hr_size_matches (cut->extent, made->extent) ||
                            !hr_size_matches (cut->inner, made->inner))))
        return FALSE;
      if (member->reach != HR_REACH_SAME)
        continue;
      if (!hr_size_matches (cut->extent, lead->extent) ||
          (node->rule->regroups
               ? !hr_size_matches (
                     hr_size_multiply (cut->inner, get_stride (self, member, i)),
                     hr_size_multiply (lead->inner, get_stride (self, member, anchor)))
               : !hr_size_matches (cut->inner, lead->inner) ||
                     !hr_size_matches (length, get_length (self, member, anchor))))
        return FALSE;
    }
  return TRUE;
}

/* Whether the node's rule in another probe cuts the same operands in the same way. An axis of
 * length 1 tells nothing, since a rule may take it for a broadcast. */
static gboolean
check_rule (const Prover *self, const HrProvenMember *member, guint probe)
{
  const HrGraph *graph = self->shapes->probes->graphs[probe];
  const HrNode *node = member->node,
               *other = hr_probes_find_node (self->shapes->probes, probe, self->graph, node);
  guint anchor = get_anchor (member);
  int axis = member->cuts[anchor].axis, factor;
  HrFactorKind kind;

  if (other == NULL)
    return FALSE;
  /* A Pad's amounts are numbers, so it is the same op in every probe. */
  if (other->rule == NULL || (member->reach == HR_REACH_SLIDING && IS_ONE_OF (node, "Pad")) ||
      other->rule->regroups || node->rule->regroups ||
      get_length (self, member, anchor)->values[probe] < 2)
    return other->def != &hr_op_opaque;
  factor = (int) get_axes (other, anchor)->factors[axis];
  if (factor == HR_NO_FACTOR)
    return FALSE;
  kind = other->rule->factors[factor].kind;
  if (kind != node->rule->factors[get_axes (node, anchor)->factors[axis]].kind &&
      member->reach < HR_REACH_SLICE)
    return FALSE;
  for (guint i = 0; i < node->n_inputs; i++)
    for (int k = 0; hr_node_reads (other, i) && k < hr_node_get_input (graph, other, i)->shape.rank;
         k++)
      if (other->rule->inputs[i].factors[k] == factor &&
          hr_node_get_input (graph, other, i)->shape.dims[k] > 1 && member->cuts[i].axis != k)
        return FALSE;
  if (member->reach != HR_REACH_SLIDING || member->aligns_end ||
      IS_ONE_OF (node, "Resize", "Upsample"))
    return TRUE;
  axis = member->cuts[0].axis;
  return memcmp (&other->rule->inputs[0].windows[axis], &node->rule->inputs[0].windows[axis],
                 sizeof (HrWindow)) == 0;
}

const HrProof *
hr_prove_loop (const HrShapes *shapes, const HrGraph *graph, const HrLoop *loop, GError **error)
{
  HrProof *proof = hr_pool_new0 (shapes->pool, HrProof, 1);
  Prover self = { shapes, graph, loop, hr_pool_new0 (shapes->pool, HrProvenMember, loop->n_members),
                  TRUE };
  const HrProvenMember *last = &self.members[loop->n_members - 1]; /* it has the loop's own range */

  for (guint m = 0; m < loop->n_members; m++)
    {
      init_member (&self, &loop->members[m], &self.members[m]);
      if (!set_reach (&self, &self.members[m]) && !refuse_op (self.members[m].node, error))
        return NULL;
    }
  while (self.changed)
    {
      self.changed = FALSE;
      for (guint m = 0; m < 2 * loop->n_members; m++)
        spread_sizes (&self, &self.members[m < loop->n_members ? m : 2 * loop->n_members - 1 - m]);
    }
  for (guint m = 0; m < loop->n_members; m++)
    {
      gboolean holds = check_sizes (&self, &self.members[m]);

      for (guint probe = 1; holds && probe < shapes->probes->count; probe++)
        holds = check_rule (&self, &self.members[m], probe);
      if (!holds && !refuse_sizes (self.members[m].node, error))
        return NULL;
    }
  *proof = (HrProof){ last->cuts[get_anchor (last)].extent, self.members };
  return proof;
}

static gboolean
have_same_numbers (const HrAttr *a, const HrAttr *b)
{
  if (a->type != b->type || a->count != b->count)
    return FALSE;
  if (a->count > 0 && (a->type == HR_ATTR_INT || a->type == HR_ATTR_INTS))
    return memcmp (a->ints, b->ints, a->count * sizeof (gint64)) == 0;
  for (guint i = 0; (a->type == HR_ATTR_FLOAT || a->type == HR_ATTR_FLOATS) && i < a->count; i++)
    if (a->floats[i] < b->floats[i] || a->floats[i] > b->floats[i])
      return FALSE;
  return TRUE;
}

gboolean
hr_prove_part (const HrShapes *shapes, const HrGraph *graph, const HrNode *node)
{
  for (guint probe = 1; probe < shapes->probes->count; probe++)
    {
      const HrNode *other = hr_probes_find_node (shapes->probes, probe, graph, node);

      if (other == NULL || other->n_attrs != node->n_attrs)
        return FALSE;
      for (guint i = 0; i < node->n_attrs; i++)
        if (!have_same_numbers (&node->attrs[i], &other->attrs[i]))
          return FALSE;
      for (guint i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] != HR_NONE &&
            hr_probes_find_tensor (shapes->probes, probe, hr_node_get_input (graph, node, i)) !=
                hr_node_get_input (shapes->probes->graphs[probe], other, i))
          return FALSE;
    }
  return TRUE;
}
