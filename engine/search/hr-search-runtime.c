/* The search for a runtime other than the engine. */
#include "engine/search/hr-search-private.h"

#include "engine/search/hr-frames.h"

/* An allocator's luck parts plans of like estimates, so this many on each side of a choice are
 * built. */
#define NEIGHBOURS 2
#define THINNINGS 4
#define MOST_OF_CURVE 0.98

/* Whether the runtime has a kernel of its own for an attention op. */
static gboolean
fuses_attention (const HrSearch *self)
{
  for (guint id = 0; id < hr_graph_get_n_nodes (self->graph); id++)
    if (hr_graph_get_node (self->graph, id)->expanded &&
        hr_graph_get_node (self->graph, id)->def->op_class == HR_OP_CLASS_SOFTMAX)
      return hr_runtime_get_table (self->start->runtime)->keeps_whole != NULL;
  return FALSE;
}

/* With its true figures for estimates. A plan that lowers the curve neither with nor without the
 * outputs, which lie apart, gains only by the allocator's luck, and loses at other sizes. */
static void
keep_built (HrSearch *self, HrSearchOption option)
{
  option.estimate = (HrFrontPoint){ (double) option.built.arena_bytes, option.built.time_ratio };
  if (option.built.plan != NULL &&
      ((double) option.built.peak_bytes <= MOST_OF_CURVE * (double) self->plain.built.peak_bytes ||
       (double) option.inner_peak_bytes <= MOST_OF_CURVE * (double) self->plain.inner_peak_bytes))
    g_array_append_val (self->built, option);
}

void
hr_search_build_likely (HrSearch *self)
{
  const HrSearchOption *minimum = hr_search_find_minimum (self),
                       *chosen = hr_search_choose (self, minimum);
  guint index =
      chosen != &self->plain ? (guint) (chosen - hr_search_get_option (self, 0)) : self->found->len;

  for (guint i = index - MIN (index, NEIGHBOURS); i <= index + NEIGHBOURS && i < self->found->len;
       i++)
    hr_search_try_option (self, hr_search_get_option (self, i), NULL);
  if (self->options->want_frontier)
    hr_search_sample_frontier (self, minimum);
  for (guint i = 0; i < self->found->len; i++)
    keep_built (self, *hr_search_get_option (self, i));
  g_array_set_size (self->found, 0);
}

/* Builds and keeps @plan, which it takes. NULL if the compiler refuses it. */
static HrProgram *
try_plan (HrSearch *self, HrPlan *plan, HrChoice *built)
{
  HrProgram *program = hr_search_build (self, plan, &self->options->program, NULL);
  HrSearchOption option = { .tried = TRUE };

  if (program == NULL)
    {
      hr_plan_free (plan);
      return NULL;
    }
  hr_search_note_built (self, &option, plan, program);
  keep_built (self, option);
  *built = option.built;
  return program;
}

/* Frames share what lies beside the whole tensors, so the largest count even where the curve is
 * low. */
static void
thin_frames (HrSearch *self, const HrPlan *from)
{
  g_autoptr (HrProgram) program = hr_search_build (self, from, &self->options->program, NULL);
  HrChoice built;

  for (guint round = 0; round < THINNINGS && program != NULL; round++, from = built.plan)
    {
      g_autoptr (HrPlan) plan = hr_plan_dup (from);

      if (!hr_plan_thin_frames (plan, program))
        return;
      hr_program_unref (program);
      if ((program = try_plan (self, g_steal_pointer (&plan), &built)) == NULL ||
          (self->options->goal == HR_GOAL_DEFAULT &&
           built.time_ratio > MAX (GENEROUS_TIME_RATIO, self->options->time_ratio)))
        return;
    }
}

/* The solver may take chunks that fit the cache for the quickest, where starting ops costs more. */
static void
thicken (HrSearch *self, HrChoice built)
{
  for (guint round = 0; round < THINNINGS && built.time_ratio > 1; round++)
    {
      HrPlan *plan = hr_plan_dup (built.plan);
      g_autoptr (HrProgram) program = NULL;

      for (guint i = 0; i < plan->regions->len; i++)
        hr_plan_get_region (plan, i)->size *= hr_plan_get_region (plan, i)->pinned ? 1 : 2;
      if ((program = try_plan (self, plan, &built)) == NULL)
        return;
    }
}

/* Of the plans that are about as quick as @chosen, the one with the lowest curve. */
static const HrPlan *
find_lowest (const HrSearch *self, const HrSearchOption *chosen)
{
  const HrChoice *lowest = &chosen->built;

  for (guint i = 0; i < self->built->len; i++)
    {
      const HrChoice *other = &g_array_index (self->built, HrSearchOption, i).built;

      if (other->time_ratio <=
              MAX (chosen->built.time_ratio * DEFAULT_TIME_RATIO, DEFAULT_TIME_RATIO) &&
          other->peak_bytes < lowest->peak_bytes)
        lowest = other;
    }
  return lowest->plan;
}

static void
take_built (HrSearch *self)
{
  g_array_set_size (self->found, 0);
  g_array_append_vals (self->found, self->built->data, self->built->len);
  hr_search_keep_front (self);
}

void
hr_search_for_runtime (HrSearch *self)
{
  gboolean is_dense = hr_runtime_get_table (self->start->runtime)->is_dense,
           has_attention = fuses_attention (self);
  const HrSearchOption *chosen;
  const HrPlan *plans[2];

  self->built = hr_pool_new_array (self->pool, sizeof (HrSearchOption));
  for (self->takes_apart = FALSE; self->takes_apart <= has_attention; self->takes_apart++)
    for (self->counts_pieces = FALSE;
         self->counts_pieces <= is_dense && !hr_progress_is_cancelled (self->progress, NULL);
         self->counts_pieces++)
      hr_search_variants (self);
  take_built (self);
  for (guint i = self->found->len; i-- > 0;)
    if (hr_search_get_option (self, i)->built.plan->regions->len > self->start->regions->len)
      {
        if (hr_search_get_option (self, i)->built.time_ratio > EXPORT_TIME_RATIO)
          thicken (self, hr_search_get_option (self, i)->built);
        break;
      }
  take_built (self);
  chosen = hr_search_choose (self, hr_search_find_minimum (self));
  plans[0] = chosen->built.plan;
  plans[1] = find_lowest (self, chosen);
  for (guint i = 0;
       i < 1U + (plans[1] != plans[0]) && !hr_progress_is_cancelled (self->progress, NULL); i++)
    thin_frames (self, plans[i]);
  take_built (self);
}
