#include "engine/rules/hr-rule-builder.h"

#include "engine/base/hr-error.h"

const HrAxisRule *
hr_rule_build (const HrGraph *graph, const HrNode *node, HrPool *pool)
{
  HrFactor factors[HR_MAX_FACTORS];
  HrAxisRule *rule = hr_pool_new0 (pool, HrAxisRule, 1);
  HrRuleBuilder builder = { graph, node, pool, rule };

  rule->factors = factors;
  rule->inputs = hr_pool_new0 (pool, HrOperandAxes, node->n_inputs + node->n_outputs);
  rule->outputs = rule->inputs + node->n_inputs;
  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    memset (rule->inputs[i].factors, HR_NO_FACTOR, sizeof rule->inputs[i].factors);
  node->def->axes (&builder);
  rule->factors = hr_pool_dup (pool, factors, rule->n_factors, sizeof (HrFactor));
  return rule;
}

const HrShape *
hr_rule_input_shape (const HrRuleBuilder *self, guint input)
{
  return &hr_node_get_input (self->graph, self->node, input)->shape;
}

const HrShape *
hr_rule_output_shape (const HrRuleBuilder *self, guint output)
{
  return &hr_node_get_output (self->graph, self->node, output)->shape;
}

static int
add_factor (HrRuleBuilder *self, HrFactor factor)
{
  g_assert (self->rule->n_factors < HR_MAX_FACTORS);
  self->rule->factors[self->rule->n_factors] = factor;
  return (int) self->rule->n_factors++;
}

int
hr_rule_add (HrRuleBuilder *self, HrFactorKind kind, const char *name)
{
  return add_factor (self, (HrFactor){ kind, .name = name });
}

int
hr_rule_add_reduced (HrRuleBuilder *self, HrCombiner combiner, const char *name)
{
  return add_factor (self, (HrFactor){ HR_FACTOR_REDUCED, combiner, .name = name });
}

int
hr_rule_add_whole (HrRuleBuilder *self, const char *why, const char *name)
{
  return add_factor (self, (HrFactor){ HR_FACTOR_WHOLE, HR_COMBINE_NONE, why, name });
}

static gboolean
is_read (const HrRuleBuilder *self, guint input)
{
  return input < self->node->n_inputs && hr_node_reads (self->node, input);
}

void
hr_rule_set_input (HrRuleBuilder *self, guint input, int axis, int factor)
{
  if (is_read (self, input))
    self->rule->inputs[input].factors[axis] = (gint8) factor;
}

void
hr_rule_set_output (HrRuleBuilder *self, guint output, int axis, int factor)
{
  if (hr_node_get_output (self->graph, self->node, output) != NULL)
    self->rule->outputs[output].factors[axis] = (gint8) factor;
}

void
hr_rule_set_window (HrRuleBuilder *self, guint input, int axis, int factor, HrWindow window)
{
  HrOperandAxes *operand;

  if (!is_read (self, input))
    return;
  operand = &self->rule->inputs[input];
  if (operand->windows == NULL)
    operand->windows = hr_pool_new0 (self->pool, HrWindow, hr_rule_input_shape (self, input)->rank);
  operand->factors[axis] = (gint8) factor;
  operand->windows[axis] = window;
}

void
hr_rule_link (HrRuleBuilder *self, int input_axis, int output_axis, int factor)
{
  hr_rule_set_input (self, 0, input_axis, factor);
  for (guint i = 0; i < self->node->n_outputs; i++)
    hr_rule_set_output (self, i, output_axis, factor);
}

void
hr_rule_add_outputs (HrRuleBuilder *self, guint32 whole, const char *why)
{
  for (int axis = 0; axis < hr_rule_output_shape (self, 0)->rank; axis++)
    {
      int factor = whole >> axis & 1 ? hr_rule_add_whole (self, why, NULL)
                                     : hr_rule_add (self, HR_FACTOR_FREE, NULL);

      for (guint i = 0; i < self->node->n_outputs; i++)
        hr_rule_set_output (self, i, axis, factor);
    }
}

void
hr_rule_follow_output (HrRuleBuilder *self, guint input)
{
  const HrShape *out = hr_rule_output_shape (self, 0);
  const HrShape *in = is_read (self, input) ? hr_rule_input_shape (self, input) : NULL;

  for (int i = 1; in != NULL && i <= MIN (in->rank, out->rank); i++)
    {
      gint8 factor = self->rule->outputs[0].factors[out->rank - i];

      if (in->dims[in->rank - i] == out->dims[out->rank - i] ||
          (in->dims[in->rank - i] != 1 && self->rule->factors[factor].kind == HR_FACTOR_WHOLE))
        hr_rule_set_input (self, input, in->rank - i, factor);
    }
}

void
hr_rule_broadcast (HrRuleBuilder *self, guint32 whole, const char *why)
{
  hr_rule_add_outputs (self, whole, why);
  for (guint i = 0; i < self->node->n_inputs; i++)
    hr_rule_follow_output (self, i);
}

void
hr_rule_elementwise (HrRuleBuilder *self)
{
  hr_rule_broadcast (self, 0, NULL);
}

void
hr_rule_regroup (HrRuleBuilder *self)
{
  self->rule->regroups = TRUE;
}

const char *
hr_image_axis_name (int rank, int axis)
{
  static const char *const spatial[] = { N_ ("width"), N_ ("height"), N_ ("depth") };

  if (axis < 2)
    return axis == 0 ? N_ ("batch") : N_ ("channels");
  if (rank == 3)
    return N_ ("length");
  return rank <= 5 ? spatial[rank - 1 - axis] : NULL;
}

void
hr_rule_positional (HrRuleBuilder *self)
{
  hr_rule_elementwise (self);
  for (guint i = 0; i < self->rule->n_factors; i++)
    self->rule->factors[i].kind = HR_FACTOR_POSITIONAL;
}
