/* Writing an op's axis rule. Every axis starts with HR_NO_FACTOR. */
#pragma once

#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

struct _HrRuleBuilder
{
  const HrGraph *graph;
  const HrNode *node;
  HrPool *pool;
  HrAxisRule *rule; /* for regroups, linear and addends */
};

/* The rule of a node whose op has one. */
const HrAxisRule *hr_rule_build (const HrGraph *graph, const HrNode *node, HrPool *pool);

const HrShape *hr_rule_input_shape (const HrRuleBuilder *self, guint input);
const HrShape *hr_rule_output_shape (const HrRuleBuilder *self, guint output);

/* These return the new factor. @name and @why are as in HrFactor. */
int hr_rule_add (HrRuleBuilder *self, HrFactorKind kind, const char *name);
int hr_rule_add_reduced (HrRuleBuilder *self, HrCombiner combiner, const char *name);
int hr_rule_add_whole (HrRuleBuilder *self, const char *why, const char *name);

/* These do nothing for an operand that is left out or not read. */
void hr_rule_set_input (HrRuleBuilder *self, guint input, int axis, int factor);
void hr_rule_set_output (HrRuleBuilder *self, guint output, int axis, int factor);
void hr_rule_set_window (HrRuleBuilder *self, guint input, int axis, int factor, HrWindow window);
/* Gives @factor to an axis of input 0 and to an axis of every output. */
void hr_rule_link (HrRuleBuilder *self, int input_axis, int output_axis, int factor);

/* Gives each axis of every output a factor: a whole one for those in @whole, and else a free one.
 * Factor i is axis i's. */
void hr_rule_add_outputs (HrRuleBuilder *self, guint32 whole, const char *why);
/* Gives an input the factors of the axes of output 0 that it broadcasts to, aligned at the end. */
void hr_rule_follow_output (HrRuleBuilder *self, guint input);
/* Both of those, for every input. */
void hr_rule_broadcast (HrRuleBuilder *self, guint32 whole, const char *why);

/* Rules for HrOpDef.axes. */
void hr_rule_elementwise (HrRuleBuilder *self);
void hr_rule_positional (HrRuleBuilder *self);
void hr_rule_regroup (HrRuleBuilder *self);

/* "batch", "channels", "height" and so on, for an axis of (n, c, spatial…). */
const char *hr_image_axis_name (int rank, int axis);
