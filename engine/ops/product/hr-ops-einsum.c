/* Einsum: of one operand a sum, of two a strided matrix product, and of more a chain of those. */
#include "engine/ops/hr-composite.h"

#include "engine/binder/hr-binder.h"

/* A label is a letter's code, or the place of an axis under "...", counted from 1 at its end. */
#define N_LABELS 128

typedef struct
{
  int rank;
  guint8 labels[HR_MAX_RANK];
} Term;

typedef struct
{
  guint n_inputs;
  Term *terms; /* the inputs', and then the output's */
  gint64 sizes[N_LABELS];
  Term summed;
} Equation;

static int
find_label (const Term *term, guint8 label)
{
  const guint8 *found = memchr (term->labels, label, (gsize) term->rank);

  return found != NULL ? (int) (found - term->labels) : -1;
}

static gboolean
append_label (Term *term, guint8 label)
{
  if (term->rank == HR_MAX_RANK)
    return FALSE;
  term->labels[term->rank++] = label;
  return TRUE;
}

/* Reads up to a comma or an arrow. "..." stands for @n_hidden axes, or for what @rank leaves over.
 */
static gboolean
parse_term (const char **text, int rank, int n_hidden, Term *term)
{
  const char *end = *text + strcspn (*text, ",-");
  gboolean ok = TRUE;

  if (rank >= 0)
    {
      n_hidden = rank;
      for (const char *at = *text; at < end; at++)
        n_hidden -= g_ascii_isalpha (*at) != 0;
    }
  for (; ok && *text < end; ++*text)
    if (g_str_has_prefix (*text, "..."))
      {
        for (; ok && n_hidden > 0; n_hidden--)
          ok = append_label (term, (guint8) n_hidden);
        *text += 2;
      }
    else if (**text != ' ')
      ok = g_ascii_isalpha (**text) && append_label (term, (guint8) * *text);
  return ok && (rank < 0 || term->rank == rank);
}

static gboolean
parse_output (Equation *self, const char *text, const guint *uses)
{
  Term *output = &self->terms[self->n_inputs];
  int n_hidden = 0;
  gboolean ok = TRUE;

  while (uses[n_hidden + 1] > 0)
    n_hidden++;
  if (*text != '\0')
    {
      if (!g_str_has_prefix (text, "->"))
        return FALSE;
      text += 2;
      ok = parse_term (&text, -1, n_hidden, output) && *text == '\0';
    }
  else
    {
      for (; n_hidden > 0; n_hidden--)
        append_label (output, (guint8) n_hidden);
      for (guint8 label = 'A'; ok && label <= 'z'; label++)
        ok = uses[label] != 1 || append_label (output, label);
    }
  for (int i = 0; ok && i < output->rank; i++)
    ok = uses[output->labels[i]] > 0 && find_label (output, output->labels[i]) == i;
  return ok;
}

static Equation *
parse_equation (const HrGraph *graph, const HrNode *node, HrPool *pool, GError **error)
{
  const char *equation = hr_node_get_string (node, "equation", "");
  const char *text = equation;
  Equation *self = hr_pool_new0 (pool, Equation, 1);
  guint uses[N_LABELS] = { 0 };
  gboolean ok = TRUE;

  self->n_inputs = node->n_inputs;
  self->terms = hr_pool_new0 (pool, Term, node->n_inputs + 1);
  for (guint i = 0; ok && i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (graph, node, i);

      ok = input != NULL && (i == 0 || *text++ == ',') &&
           parse_term (&text, input->shape.rank, 0, &self->terms[i]);
      for (int axis = 0; ok && axis < input->shape.rank; axis++)
        {
          guint8 label = self->terms[i].labels[axis];
          gint64 size = input->shape.dims[axis];

          if (uses[label]++ == 0 || self->sizes[label] == 1)
            self->sizes[label] = size;
          ok = (size == self->sizes[label] || size == 1) &&
               size == input->shape.dims[find_label (&self->terms[i], label)];
        }
    }
  if (ok && parse_output (self, text, uses))
    return self;
  hr_fail (error, HR_ERROR_INVALID, _ ("they do not match the equation “%s”"), equation);
  return NULL;
}

/* Spells the axes under "..." with letters that the equation does not use. */
static gboolean
append_term (GString *text, const char *equation, const Term *term)
{
  for (int i = 0; i < term->rank; i++)
    {
      guint8 label = term->labels[i];
      int letter = label;

      if (label <= HR_MAX_RANK)
        for (letter = 'A'; letter <= 'z'; letter++)
          if (g_ascii_isalpha (letter) && strchr (equation, letter) == NULL && --label == 0)
            break;
      if (letter > 'z')
        return FALSE;
      g_string_append_c (text, (char) letter);
    }
  return TRUE;
}

static gboolean
einsum_expand (HrExpansion *x, GError **error)
{
  g_autoptr (HrPool) pool = NULL;
  const char *source = hr_node_get_string (x->node, "equation", "");
  guint count = x->node->n_inputs;
  guint result = hr_expansion_input (x, 0);
  guint last_use[N_LABELS] = { 0 };
  const Equation *equation;
  Term so_far;

  if (count <= 2)
    return hr_expansion_keep (x);
  /* The steps follow from the ranks alone. */
  for (guint i = 0; i < count; i++)
    hr_expansion_rank (x, hr_expansion_input (x, i));
  pool = hr_pool_new ();
  equation = parse_equation (x->graph, x->node, pool, error);
  if (equation == NULL)
    return FALSE;
  for (guint i = 0; i <= count; i++)
    for (int k = 0; k < equation->terms[i].rank; k++)
      last_use[equation->terms[i].labels[k]] = i;
  so_far = equation->terms[0];
  result = hr_emit_widen (x, result);
  for (guint i = 1; i < count; i++)
    {
      g_autoptr (GString) text = g_string_new (NULL);
      const Term *next = &equation->terms[i];
      Term kept = i == count - 1 ? equation->terms[count] : (Term){ 0 };
      gboolean ok = TRUE;

      for (guint8 label = 1; ok && i < count - 1 && label < N_LABELS; label++)
        if (last_use[label] > i &&
            (find_label (&so_far, label) >= 0 || find_label (next, label) >= 0))
          ok = append_label (&kept, label);
      if (!ok || !append_term (text, source, &so_far) ||
          !append_term (g_string_append (text, ","), source, next) ||
          !append_term (g_string_append (text, "->"), source, &kept))
        return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("its equation has too many axes"));
      result = hr_emit_with (x, "Einsum", HR_ATTRS (HR_TEXT ("equation", text->str)), result,
                             hr_emit_widen (x, hr_expansion_input (x, i)));
      so_far = kept;
    }
  return hr_composite_set_narrowed (x, result);
}

static gboolean
einsum_infer (HrInfer *infer, GError **error)
{
  Equation *equation = parse_equation (infer->graph, infer->node, infer->pool, error);
  const Term *output;
  HrShape shape = { 0 };
  HrShape all = { 0 };
  gboolean fits = TRUE;

  if (equation == NULL || !hr_infer_check_types (infer, 1, 2, error))
    return FALSE;
  infer->node->params = equation;
  output = &equation->terms[equation->n_inputs];
  for (; shape.rank < output->rank; shape.rank++)
    shape.dims[shape.rank] = equation->sizes[output->labels[shape.rank]];
  for (guint i = 0; i < equation->n_inputs; i++)
    for (int k = 0; fits && k < equation->terms[i].rank; k++)
      {
        guint8 label = equation->terms[i].labels[k];

        if (find_label (output, label) < 0 && find_label (&equation->summed, label) < 0)
          fits = append_label (&equation->summed, label);
      }
  for (; all.rank < equation->summed.rank; all.rank++)
    all.dims[all.rank] = equation->sizes[equation->summed.labels[all.rank]];
  /* The lowering adds axes for the rows and the columns. */
  if (!fits || output->rank + equation->summed.rank > HR_MAX_RANK - 2 || !hr_shape_is_valid (&all))
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, &shape);
}

static void
einsum_axes (HrRuleBuilder *rule)
{
  const Equation *equation = rule->node->params;
  const Term *output = &equation->terms[equation->n_inputs];

  hr_rule_add_outputs (rule, 0, NULL);
  for (int i = 0; i < equation->summed.rank; i++)
    hr_rule_add_reduced (rule, HR_COMBINE_SUM, NULL);
  rule->rule->linear = TRUE;
  for (guint i = 0; i < equation->n_inputs; i++)
    for (int axis = 0; axis < equation->terms[i].rank; axis++)
      {
        guint8 label = equation->terms[i].labels[axis];
        int factor = find_label (output, label) >= 0
                         ? find_label (output, label)
                         : output->rank + find_label (&equation->summed, label);

        if (hr_rule_input_shape (rule, i)->dims[axis] == equation->sizes[label])
          hr_rule_set_input (rule, i, axis, factor);
        if (find_label (&equation->terms[i], label) != axis)
          rule->rule->factors[factor] =
              (HrFactor){ HR_FACTOR_WHOLE, .why = N_ ("%s takes a diagonal along this axis.") };
      }
}

static double
einsum_flops (const HrGraph *graph, const HrNode *node)
{
  const Equation *equation = node->params;
  double flops = equation->n_inputs *
                 (double) hr_shape_get_count (&hr_node_get_output (graph, node, 0)->shape);

  for (int i = 0; i < equation->summed.rank; i++)
    flops *= (double) equation->sizes[equation->summed.labels[i]];
  return flops;
}

/* An input with the output's axes and then the summed ones. It has size 1 on an output's axis that
 * it lacks. */
static HrView
align_input (const HrLowering *lowering, guint index)
{
  const Equation *equation = lowering->node->params;
  const Term *output = &equation->terms[equation->n_inputs];
  HrView view = lowering->in[index];

  view.shape.rank = output->rank + equation->summed.rank;
  for (int i = 0; i < view.shape.rank; i++)
    {
      guint8 label =
          i < output->rank ? output->labels[i] : equation->summed.labels[i - output->rank];

      view.shape.dims[i] = 1;
      view.strides[i] = 0;
      for (guint k = 0; k < equation->n_inputs; k++)
        for (int axis = 0; axis < equation->terms[k].rank; axis++)
          {
            const HrView *in = &lowering->in[k];

            if (equation->terms[k].labels[axis] != label || in->shape.dims[axis] == 1)
              continue;
            if (k == index)
              view.strides[i] += in->strides[axis];
            if (k == index || i >= output->rank)
              view.shape.dims[i] = in->shape.dims[axis];
          }
    }
  return view;
}

/* Makes one axis of the summed ones. Several can be joined only in a row-major copy. */
static HrView
join_summed (HrLowering *lowering, guint index, int rank)
{
  HrView view = align_input (lowering, index);

  if (view.shape.rank == rank)
    hr_view_insert_axis (&view, rank, 1);
  if (view.shape.rank > rank + 1)
    {
      HrView copy = hr_lowering_take_scratch (lowering, view.dtype, &view.shape);

      hr_lowering_copy (lowering, &view, &copy);
      copy.shape.dims[rank] = hr_shape_get_product (&view.shape, rank, view.shape.rank);
      copy.shape.rank = rank + 1;
      copy.strides[rank] = 1;
      view = copy;
    }
  return view;
}

/* Moves the longest axis that only @own has behind the others, in it and in @out, as axis @place.
 */
static void
move_outer_axis (HrView *own, const HrView *other, HrView *out, int rank, int place)
{
  int best = -1;

  for (int i = 0; i < rank; i++)
    if (other->shape.dims[i] == 1 && own->shape.dims[i] > 1 &&
        (best < 0 || own->shape.dims[i] >= own->shape.dims[best]))
      best = i;
  for (HrView *view = own; view != NULL; view = view == own ? out : NULL)
    {
      hr_view_insert_axis (view, place, best >= 0 ? view->shape.dims[best] : 1);
      if (best < 0)
        continue;
      view->strides[place] = view->strides[best];
      view->shape.dims[best] = 1;
    }
}

static void
einsum_lower (HrLowering *lowering)
{
  HrView out = lowering->out[0];
  int rank = out.shape.rank;
  HrView a, b;

  if (lowering->node->n_inputs == 1)
    {
      a = align_input (lowering, 0);
      out = hr_view_along (&out, rank - 1, a.shape.rank);
      if (a.shape.rank > rank)
        hr_lowering_reduce (lowering, HR_REDUCE_SUM, hr_axis_range (rank, a.shape.rank), &a, &out);
      else
        hr_lowering_copy (lowering, &a, &out);
      return;
    }
  a = join_summed (lowering, 0, rank);
  b = join_summed (lowering, 1, rank);
  move_outer_axis (&a, &b, &out, rank, rank);
  move_outer_axis (&b, &a, &out, rank, rank + 1);
  hr_lowering_multiply (lowering, &a, &b, NULL, &out, 1, 1);
}

/* Names each axis by its factor. An axis with none has size 1, and is dropped. */
static guint
label_axes (HrGradient *self, guint value, const HrOperandAxes *axes, GString *text)
{
  const HrShape *shape = hr_gradient_shape (self, value);
  HrShape kept = { 0 };

  for (int axis = 0; axis < shape->rank; axis++)
    if (axes->factors[axis] != HR_NO_FACTOR)
      {
        kept.dims[kept.rank++] = shape->dims[axis];
        g_string_append_c (text, (char) ('a' + axes->factors[axis]));
      }
  return hr_emit_reshape (self->x, value, &kept);
}

static guint
einsum_gradient (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  const HrAxisRule *rule =
      node->rule != NULL ? node->rule : hr_rule_build (self->x->graph, node, self->x->binder->pool);
  g_autoptr (GString) equation = g_string_new (NULL);
  g_autoptr (GString) result = g_string_new ("->");
  HrShape shape = *hr_gradient_shape (self, node->inputs[input]);
  guint operands[2] = { label_axes (self, self->gradients[0], &rule->outputs[0], equation) };
  guint32 seen = 0;

  if (node->n_inputs == 2)
    operands[1] = label_axes (self, node->inputs[!input], &rule->inputs[!input],
                              g_string_append_c (equation, ','));
  for (int axis = 0; axis < shape.rank; axis++)
    {
      int factor = (int) rule->inputs[input].factors[axis];

      if (factor == HR_NO_FACTOR ? shape.dims[axis] != 1 : seen >> factor & 1)
        return hr_gradient_refuse (self); /* a diagonal */
      seen |= factor != HR_NO_FACTOR ? 1U << factor : 0;
      /* Along an axis that this operand alone has, the gradient is constant. */
      if (factor != HR_NO_FACTOR && strchr (equation->str, 'a' + factor) != NULL)
        g_string_append_c (result, (char) ('a' + factor));
      else
        shape.dims[axis] = 1;
    }
  g_string_append (equation, result->str);
  return hr_emit_reshape (self->x,
                          hr_expansion_add (self->x, "Einsum",
                                            HR_ATTRS (HR_TEXT ("equation", equation->str)),
                                            operands, node->n_inputs, NULL, 1),
                          &shape);
}

const HrOpDef hr_ops_einsum[] = {
  {
      .name = "Einsum",
      .op_class = HR_OP_CLASS_PRODUCT,
      .layout = HR_LAYOUT_ROWS,
      .min_inputs = 1,
      .infer = einsum_infer,
      .expand = einsum_expand,
      .axes = einsum_axes,
      .flops = einsum_flops,
      .lower = einsum_lower,
      HR_GRADIENT ("dxi = own", einsum_gradient),
      HR_EXAMPLES ("a: f32[2, 4, 5, 3]; y = Einsum(a, a, equation='bikc,bjkc->bijc')",
                   "a: f32[2, 3, 4, 5]; b: f32[5, 4, 3]; y = Einsum(a, b, equation='...hd,dhe')",
                   "a: f32[3, 4]; b: f32[4, 5]; y = Einsum(a, b, equation='ij,jk->ki')",
                   "a: f32[3, 4, 4, 2]; y = Einsum(a, equation='biik->ib')",
                   "a: f32[3, 4]; c: f32[2]; y = Einsum(a, a, c, equation='ij,kj,l->lik')"),
  },
  { NULL },
};
