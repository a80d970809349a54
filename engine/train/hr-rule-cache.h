/* Gradient rules at given shapes. The first op of a kind has its rule worked out through the
 * binder; every repeat copies those nodes. */
#pragma once

#include "engine/ops/hr-gradient.h"

/* It serves one graph. */
GHashTable *hr_rule_cache_new (void);

/* Adds a node's backward ops. @results gets the gradient of each input that @wanted marks, and
 * HR_NONE for the others. A failure is left in the expansion. TRUE if they were in @cache. */
gboolean hr_rule_cache_apply (GHashTable *cache, const HrGradientRule *rule, HrGradient *gradient,
                              const guint8 *wanted, guint *results);
