/* Gradient rules at given shapes. The first op of a kind has its rule worked out through the
 * binder; every repeat copies those nodes. */
#pragma once

#include "engine/ops/hr-gradient.h"

typedef struct _HrRuleCache HrRuleCache;

/* It serves one graph, and counts its hits and misses in @counts. */
HrRuleCache *hr_rule_cache_new (HrTrainingInfo *counts);
void hr_rule_cache_free (HrRuleCache *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrRuleCache, hr_rule_cache_free)

/* Adds a node's backward ops. @results gets the gradient of each input that @wanted marks, and
 * HR_NONE for the others. A failure is left in the expansion. */
void hr_rule_cache_apply (HrRuleCache *self, const HrGradientRule *rule, HrGradient *gradient,
                          const guint8 *wanted, guint *results);
