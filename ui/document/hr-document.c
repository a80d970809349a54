#include "ui/document/hr-document.h"

#include "engine/program/hr-saved.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"

#define MAX_HISTORY 500

/* One entry of the history. */
typedef struct
{
  HrPlan *plan;           /* its own budget is not used */
  HrPlan *before_preview; /* NULL unless @plan is a preview */
  HrProgramOptions options;
  HrBudgetSetting budget;
} State;

struct _HrDocument
{
  GObject parent_instance;
  HrSelection *selection;
  HrSnapshot *snapshot;
  HrWorker *worker;
  char *problem;
  guint device; /* the mesh's device to show; not a part of the history */

  GPtrArray *history; /* State */
  guint position;
  char *merge_key;

  char *plan_path;
  HrPlan *saved;

  HrSearchResult *search;
  HrSnapshot *searched;
  HrTrial *trial;
  HrProfile *profile;
  gboolean is_exercise;
  HrProgram *comparison;
  char *comparison_name;
};

G_DEFINE_FINAL_TYPE (HrDocument, hr_document, G_TYPE_OBJECT)

static guint replaced_signal, changed_signal, state_changed_signal;

static void
state_free (gpointer data)
{
  State *self = data;

  hr_plan_free (self->plan);
  g_clear_pointer (&self->before_preview, hr_plan_free);
  g_free (self);
}

static State *
get_state (HrDocument *self)
{
  return self->history->pdata[self->position];
}

/* The current state with another plan, which it takes. */
static State *
derive_state (HrDocument *self, HrPlan *plan)
{
  State *state = g_memdup2 (get_state (self), sizeof (State));

  state->plan = plan;
  if (state->before_preview != NULL)
    state->before_preview = hr_plan_dup (state->before_preview);
  return state;
}

static void
announce_state (HrDocument *self)
{
  g_signal_emit (self, state_changed_signal, 0);
}

typedef struct
{
  HrSnapshot *previous;
  HrPlan *plan;
  HrProgramOptions options;
} Refresh;

static void
refresh_free (gpointer data)
{
  Refresh *self = data;

  hr_snapshot_unref (self->previous);
  hr_plan_free (self->plan);
  g_free (self);
}

static gpointer
refresh_work (gpointer input, const HrProgress *progress, GError **error)
{
  Refresh *self = input;

  return hr_snapshot_new (hr_graph_get_model (self->previous->graph), self->plan, &self->options,
                          self->previous, error);
}

static gboolean
have_same_ids (const HrGraph *a, const HrGraph *b)
{
  return hr_graph_get_n_nodes (a) == hr_graph_get_n_nodes (b) &&
         hr_graph_get_n_tensors (a) == hr_graph_get_n_tensors (b);
}

/* Each sharding and each device numbers the nodes anew. */
static void
carry_through_whole (HrSelection *selection, const HrGraph *old, const HrGraph *now)
{
  guint count, tensor = hr_graph_get_whole_tensor (old, hr_selection_get_tensor (selection));
  const guint *selected = hr_selection_get_nodes (selection, &count);
  g_autofree guint *nodes = g_new (guint, count + 1);

  for (guint i = 0; i < count; i++)
    nodes[i] = hr_graph_find_own_node (now, hr_graph_get_whole_node (old, selected[i]));
  if (tensor != HR_NONE)
    {
      nodes[0] = hr_graph_get_tensor (now, tensor)->producer;
      count = nodes[0] != HR_NONE;
    }
  hr_selection_clear (selection);
  hr_selection_select (selection, nodes, count, tensor);
}

/* Keeps what of the selection still means the same in the new snapshot. */
static void
carry_selection (HrDocument *self, const HrSnapshot *old)
{
  const HrSnapshot *now = self->snapshot;
  guint step = hr_selection_get_step (self->selection),
        region = hr_selection_get_region (self->selection);

  if (step != HR_NONE && hr_snapshot_get_program (old) != hr_snapshot_get_program (now))
    {
      guint n_steps,
          node = hr_program_get_steps (hr_snapshot_get_program (old), &n_steps)[step].node;

      step = node < hr_graph_get_n_nodes (now->graph)
                 ? hr_program_find_step (hr_snapshot_get_program (now), node)
                 : HR_NONE;
    }
  if (region != HR_NONE)
    region = hr_plan_find_region (now->plan, hr_plan_get_region (old->plan, region));
  if (!have_same_ids (hr_graph_get_whole (old->graph), hr_graph_get_whole (now->graph)))
    hr_selection_clear (self->selection);
  else if (old->graph != now->graph && (old->devices != NULL || now->devices != NULL))
    carry_through_whole (self->selection, old->graph, now->graph);
  else
    hr_selection_set_step (self->selection, step);
  hr_selection_set_region (self->selection, region);
}

static void
refresh_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrDocument *self = owner;

  g_clear_pointer (&self->problem, g_free);
  if (result != NULL)
    {
      g_autoptr (HrSnapshot) old = self->snapshot;

      self->snapshot = result;
      hr_selection_freeze (self->selection);
      carry_selection (self, old);
      g_signal_emit (self, replaced_signal, 0);
      g_signal_emit (self, changed_signal, 0);
      hr_selection_thaw (self->selection);
    }
  else if (!hr_worker_is_busy (self->worker))
    self->problem = g_strdup (error->message);
  announce_state (self);
}

static const HrWorkFuncs refresh = { refresh_work, refresh_done, refresh_free,
                                     (GDestroyNotify) hr_snapshot_unref };

static void
show_state (HrDocument *self)
{
  const State *state = get_state (self);

  if (hr_document_is_current (self))
    {
      hr_worker_abandon (self->worker);
      g_clear_pointer (&self->problem, g_free);
    }
  else
    {
      Refresh *input = g_new (Refresh, 1);

      *input =
          (Refresh){ hr_snapshot_ref (self->snapshot), hr_plan_dup (state->plan), state->options };
      input->plan->sharding.device = self->device;
      hr_worker_submit (self->worker, &refresh, input);
    }
  announce_state (self);
}

static void
push_state (HrDocument *self, State *state, const char *merge_key)
{
  gboolean merges = merge_key != NULL && g_strcmp0 (merge_key, self->merge_key) == 0;

  g_ptr_array_set_size (self->history, (int) self->position + (merges ? 0 : 1));
  if (self->history->len == MAX_HISTORY)
    g_ptr_array_remove_index (self->history, 0);
  self->position = self->history->len;
  g_ptr_array_add (self->history, state);
  g_free (self->merge_key);
  self->merge_key = g_strdup (merge_key);
  show_state (self);
}

static void
hr_document_finalize (GObject *object)
{
  HrDocument *self = HR_DOCUMENT (object);

  hr_worker_free (self->worker);
  g_object_unref (self->selection);
  hr_snapshot_unref (self->snapshot);
  g_ptr_array_unref (self->history);
  g_free (self->problem);
  g_free (self->merge_key);
  g_free (self->plan_path);
  g_clear_pointer (&self->profile, hr_profile_unref);
  g_free (self->comparison_name);
  g_clear_pointer (&self->saved, hr_plan_free);
  g_clear_pointer (&self->search, hr_search_result_free);
  g_clear_pointer (&self->searched, hr_snapshot_unref);
  g_clear_pointer (&self->trial, hr_trial_unref);
  g_clear_pointer (&self->comparison, hr_program_unref);
  G_OBJECT_CLASS (hr_document_parent_class)->finalize (object);
}

static void
hr_document_class_init (HrDocumentClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_document_finalize;
  replaced_signal = g_signal_new ("replaced", HR_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                  NULL, G_TYPE_NONE, 0);
  changed_signal = g_signal_new ("changed", HR_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 0);
  g_signal_new ("explained", HR_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE,
                0);
  state_changed_signal = g_signal_new ("state-changed", HR_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0,
                                       NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
hr_document_init (HrDocument *self)
{
  self->selection = hr_selection_new ();
  self->worker = hr_worker_new (self);
  self->history = g_ptr_array_new_with_free_func (state_free);
}

HrDocument *
hr_document_new (HrSnapshot *snapshot)
{
  HrDocument *self = g_object_new (HR_TYPE_DOCUMENT, NULL);
  State *state = g_new (State, 1);

  *state =
      (State){ hr_plan_dup (snapshot->plan), NULL, snapshot->options, { snapshot->plan->budget } };
  self->snapshot = hr_snapshot_ref (snapshot);
  g_ptr_array_add (self->history, state);
  return self;
}

HrSnapshot *
hr_document_get_snapshot (HrDocument *self)
{
  return self->snapshot;
}

HrSelection *
hr_document_get_selection (HrDocument *self)
{
  return self->selection;
}

void
hr_document_select_range (HrDocument *self, guint first, guint last)
{
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint node = first; node <= last && node < hr_graph_get_n_nodes (self->snapshot->graph);
       node++)
    if (hr_graph_get_node (self->snapshot->graph, node)->role == HR_NODE_DATA)
      g_array_append_val (nodes, node);
  hr_selection_select (self->selection, (guint *) (gpointer) nodes->data, nodes->len, HR_NONE);
}

void
hr_document_select_region (HrDocument *self, guint region)
{
  hr_selection_freeze (self->selection);
  hr_document_select_range (self, self->snapshot->regions[region].first,
                            self->snapshot->regions[region].last);
  hr_selection_set_region (self->selection, region);
  hr_selection_thaw (self->selection);
  hr_selection_reveal (self->selection);
}

HrModel *
hr_document_get_model (HrDocument *self)
{
  return hr_graph_get_model (self->snapshot->graph);
}

const HrPlan *
hr_document_get_plan (HrDocument *self)
{
  return get_state (self)->plan;
}

void
hr_document_edit (HrDocument *self, HrPlan *plan, const char *merge_key)
{
  hr_plan_aim_at (plan, plan->runtime);
  push_state (self, derive_state (self, plan), merge_key);
}

gboolean
hr_document_is_current (HrDocument *self)
{
  const State *state = get_state (self);

  return hr_plan_same_regions (state->plan, self->snapshot->plan) &&
         self->snapshot->plan->sharding.device == self->device &&
         hr_program_options_equal (&state->options, &self->snapshot->options);
}

void
hr_document_show_device (HrDocument *self, guint device)
{
  self->device = device;
  show_state (self);
}

const char *
hr_document_get_problem (HrDocument *self)
{
  return self->problem;
}

const HrProgramOptions *
hr_document_get_options (HrDocument *self)
{
  return &get_state (self)->options;
}

void
hr_document_set_options (HrDocument *self, const HrProgramOptions *options)
{
  State *state = derive_state (self, hr_plan_dup (hr_document_get_plan (self)));

  state->options = *options;
  push_state (self, state, NULL);
}

HrBudgetSetting
hr_document_get_budget (HrDocument *self)
{
  return get_state (self)->budget;
}

void
hr_document_set_budget (HrDocument *self, HrBudgetSetting budget, const char *merge_key)
{
  State *state = derive_state (self, hr_plan_dup (hr_document_get_plan (self)));

  state->budget = budget;
  push_state (self, state, merge_key);
}

guint64
hr_document_get_arena_budget (HrDocument *self)
{
  HrBudgetSetting budget = hr_document_get_budget (self);
  const HrProgram *program = hr_snapshot_get_program (self->snapshot);
  guint64 beside =
      hr_program_get_resting_bytes (program) + hr_program_get_held_input_bytes (program);

  if (budget.bytes == 0 || !budget.counts_weights)
    return budget.bytes;
  return budget.bytes > beside ? budget.bytes - beside : 1;
}

HrPlan *
hr_document_dup_plan (HrDocument *self)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (self));

  plan->budget = hr_document_get_arena_budget (self);
  plan->sharding.device = self->device;
  return plan;
}

gboolean
hr_document_can_undo (HrDocument *self)
{
  return self->position > 0;
}

gboolean
hr_document_can_redo (HrDocument *self)
{
  return self->position + 1 < self->history->len;
}

void
hr_document_end_merging (HrDocument *self)
{
  g_clear_pointer (&self->merge_key, g_free);
}

void
hr_document_forget_history (HrDocument *self)
{
  g_ptr_array_set_size (self->history, (int) self->position + 1);
  g_ptr_array_remove_range (self->history, 0, self->position);
  self->position = 0;
  announce_state (self);
}

void
hr_document_take_history (HrDocument *self, HrDocument *other)
{
  GPtrArray *history = self->history;
  guint position = self->position;

  self->history = other->history;
  self->position = other->position;
  other->history = history;
  other->position = position;
  show_state (self);
}

void
hr_document_undo (HrDocument *self)
{
  g_return_if_fail (hr_document_can_undo (self));
  hr_document_end_merging (self);
  self->position--;
  show_state (self);
}

void
hr_document_redo (HrDocument *self)
{
  g_return_if_fail (hr_document_can_redo (self));
  self->position++;
  show_state (self);
}

void
hr_document_preview (HrDocument *self, HrPlan *plan)
{
  State *state = derive_state (self, plan);

  if (state->before_preview == NULL)
    state->before_preview = hr_plan_dup (hr_document_get_plan (self));
  push_state (self, state, NULL);
}

gboolean
hr_document_has_preview (HrDocument *self)
{
  return get_state (self)->before_preview != NULL;
}

void
hr_document_accept_preview (HrDocument *self)
{
  State *state;

  g_return_if_fail (hr_document_has_preview (self));
  state = derive_state (self, hr_plan_dup (hr_document_get_plan (self)));
  for (guint i = state->plan->regions->len; i-- > 0;)
    {
      const HrRegion *region = hr_plan_get_region (state->plan, i);

      if (region->disabled && hr_plan_find_region (state->before_preview, region) == HR_NONE)
        g_array_remove_index (state->plan->regions, i);
    }
  g_clear_pointer (&state->before_preview, hr_plan_free);
  /* One undo takes back the whole search. */
  while (self->position > 0 && hr_document_has_preview (self))
    self->position--;
  push_state (self, state, NULL);
}

void
hr_document_discard_preview (HrDocument *self)
{
  State *state;

  g_return_if_fail (hr_document_has_preview (self));
  state = derive_state (self, hr_plan_dup_sizes (hr_document_get_plan (self)));
  state->plan->gathers = state->before_preview->gathers;
  state->plan->streams = state->before_preview->streams;
  for (guint i = 0; i < state->before_preview->regions->len; i++)
    hr_plan_add_region (state->plan, hr_plan_get_region (state->before_preview, i));
  for (guint i = 0; i < state->before_preview->rebuilt->len; i++)
    hr_plan_set_rebuilt (state->plan, state->before_preview->rebuilt->pdata[i], TRUE);
  for (guint i = 0; i < state->before_preview->recomputed->len; i++)
    hr_plan_add_recompute (state->plan, hr_plan_get_recompute (state->before_preview, i));
  /* Without training, a saved plan would lose its ranges. */
  state->plan->training.enabled |= state->plan->recomputed->len > 0;
  g_clear_pointer (&state->before_preview, hr_plan_free);
  push_state (self, state, NULL);
}

const char *
hr_document_get_plan_path (HrDocument *self)
{
  return self->plan_path;
}

void
hr_document_set_saved (HrDocument *self, const char *path, const HrPlan *plan)
{
  g_autofree char *old_path = self->plan_path;

  self->plan_path = g_strdup (path);
  g_clear_pointer (&self->saved, hr_plan_free);
  self->saved = plan != NULL ? hr_plan_dup (plan) : NULL;
  announce_state (self);
}

gboolean
hr_document_is_modified (HrDocument *self)
{
  const HrPlan *plan = hr_document_get_plan (self);

  if (self->is_exercise && self->plan_path == NULL)
    return FALSE;
  /* Sizes alone are not worth a question when closing. */
  if (self->saved == NULL)
    return self->plan_path != NULL || plan->regions->len > 0 || plan->rebuilt->len > 0 ||
           plan->recomputed->len > 0 || hr_shard_plan_is_enabled (&plan->sharding);
  return !hr_plan_same_regions (plan, self->saved) ||
         hr_document_get_arena_budget (self) != self->saved->budget;
}

void
hr_document_set_exercise (HrDocument *self, gboolean is_exercise)
{
  self->is_exercise = is_exercise;
  announce_state (self);
}

void
hr_document_set_search (HrDocument *self, HrSnapshot *snapshot, HrSearchResult *result)
{
  g_clear_pointer (&self->search, hr_search_result_free);
  g_clear_pointer (&self->searched, hr_snapshot_unref);
  self->search = result;
  self->searched = hr_snapshot_ref (snapshot);
  announce_state (self);
}

const HrSearchResult *
hr_document_get_search (HrDocument *self)
{
  if (self->search == NULL || !hr_plan_same_problem (self->searched->plan, self->snapshot->plan) ||
      !hr_program_options_equal (&self->searched->options, &self->snapshot->options))
    return NULL;
  return self->search;
}

HrTrial *
hr_trial_ref (const HrTrial *self)
{
  return g_atomic_rc_box_acquire ((HrTrial *) self);
}

static void
trial_clear (gpointer data)
{
  g_clear_pointer (&((HrTrial *) data)->confirmation, hr_confirmation_free);
  hr_plan_free (((HrTrial *) data)->plan);
}

void
hr_trial_unref (HrTrial *self)
{
  g_atomic_rc_box_release_full (self, trial_clear);
}

void
hr_document_set_trial (HrDocument *self, HrTrial *trial)
{
  g_clear_pointer (&self->trial, hr_trial_unref);
  self->trial = trial;
  announce_state (self);
}

const HrTrial *
hr_document_get_trial (HrDocument *self)
{
  if (self->trial == NULL || !hr_plan_same_program (self->trial->plan, self->snapshot->plan) ||
      !hr_program_options_equal (&self->trial->options, &self->snapshot->options))
    return NULL;
  return self->trial;
}

void
hr_document_set_comparison (HrDocument *self, HrProgram *program, const char *name)
{
  g_clear_pointer (&self->comparison, hr_program_unref);
  g_free (self->comparison_name);
  self->comparison = program != NULL ? hr_program_ref (program) : NULL;
  self->comparison_name = g_strdup (name);
  announce_state (self);
}

void
hr_document_set_profile (HrDocument *self, HrProfile *profile)
{
  g_clear_pointer (&self->profile, hr_profile_unref);
  self->profile = profile != NULL ? hr_profile_ref (profile) : NULL;
  announce_state (self);
}

HrProfile *
hr_document_get_profile (HrDocument *self)
{
  return self->profile;
}

HrProgram *
hr_document_get_comparison (HrDocument *self, const char **name)
{
  if (name != NULL)
    *name = self->comparison_name;
  return self->comparison;
}
