#include "ui/mesh/hr-op-card.h"

#include "engine/search/hr-marks.h"
#include "engine/shard/hr-exchange.h"
#include "ui/graph/hr-figures.h"
#include "ui/memory/hr-labels.h"
#include "ui/mesh/hr-mesh-notice.h"
#include "ui/mesh/hr-placing-card.h"
#include "ui/mesh/hr-placing-text.h"

#define MAX_INPUTS_LISTED 12

struct _HrOpCard
{
  HrPane pane;
  GtkWidget *heading, *card, *operands, *hint;
  GtkWidget *titles[HR_MAX_RANK], *strategies[HR_MAX_RANK], *strategy_pin;
  GtkWidget *recompute, *recompute_pin;
  HrPlacingCard *placing;
  HrMeshNotice *notice;
  HrSnapshot *shown;
  guint picked;        /* the selection's tensor */
  guint node, operand; /* in the whole graph; HR_NONE if no op that runs is selected */
};

G_DEFINE_FINAL_TYPE (HrOpCard, hr_op_card, HR_TYPE_PANE)

static HrSharding *
get_sharding (HrOpCard *self)
{
  return hr_snapshot_get_share (self->shown)->sharding;
}

static const HrGraph *
get_whole (HrOpCard *self)
{
  return hr_sharding_get_graph (get_sharding (self));
}

static const HrNode *
get_node (HrOpCard *self)
{
  return hr_graph_get_node (get_whole (self), self->node);
}

static char *
describe_strategy (const HrNode *node, const HrStrategy *strategy)
{
  if (strategy->operand >= node->n_inputs)
    return g_strdup_printf (_ ("Output %u by axis %d"), strategy->operand - node->n_inputs,
                            strategy->axis);
  return g_strdup_printf (strategy->sums ? _ ("Input %u by axis %d, summed")
                                         : _ ("Input %u by axis %d"),
                          strategy->operand, strategy->axis);
}

static void
show_strategy (HrOpCard *self, int mesh_axis)
{
  g_autoptr (GArray) strategies =
      hr_sharding_list_strategies (get_sharding (self), self->node, mesh_axis);
  g_autoptr (GtkStringList) names =
      gtk_string_list_new ((const char *const[]){ _ ("Not split"), NULL });
  guint chosen = 0;

  for (guint i = 0; i < strategies->len; i++)
    {
      gtk_string_list_take (
          names, describe_strategy (get_node (self), &g_array_index (strategies, HrStrategy, i)));
      chosen = g_array_index (strategies, HrStrategy, i).chosen ? i + 1 : chosen;
    }
  g_object_set (self->strategies[mesh_axis], "model", names, "selected", chosen, NULL);
}

/* The plan's range that recomputes the op, or NULL. */
static HrRecompute *
find_range (HrOpCard *self, const HrPlan *plan)
{
  for (guint i = 0; i < plan->recomputed->len; i++)
    if (hr_recompute_holds_any (hr_plan_get_recompute (plan, i), get_whole (self), &self->node, 1))
      return hr_plan_get_recompute (plan, i);
  return NULL;
}

static void
show_recompute (HrOpCard *self)
{
  const HrRecompute *range = find_range (self, hr_document_get_plan (self->pane.document));
  gboolean trains = hr_graph_get_training (get_whole (self)) != NULL;

  gtk_widget_set_sensitive (self->recompute,
                            trains && !hr_node_is_backward (get_node (self), get_whole (self)));
  gtk_check_button_set_active (GTK_CHECK_BUTTON (self->recompute), range != NULL);
  gtk_widget_set_sensitive (self->recompute_pin, range != NULL);
  hr_pin_button_set (self->recompute_pin, range != NULL && range->pinned, range != NULL);
}

static void
show_choices (HrOpCard *self)
{
  const HrPlacing *operands = hr_sharding_get_operands (get_sharding (self), self->node);
  int rank = operands->spread.site->mesh.rank;
  gboolean pinned = FALSE;

  for (int m = 0; m < HR_MAX_RANK; m++)
    {
      hr_text_label_take (self->titles[m], m < rank && rank > 1
                                               ? g_strdup_printf (_ ("Along mesh axis %d"), m)
                                               : NULL);
      gtk_widget_set_visible (self->strategies[m], m < rank);
      if (m < rank)
        show_strategy (self, m);
    }
  for (guint i = 0; i < get_node (self)->n_inputs + get_node (self)->n_outputs; i++)
    pinned |= hr_field_is_pinned (HR_FIELD_MAPPING, &operands[i]);
  hr_pin_button_set (self->strategy_pin, pinned, TRUE);
  show_recompute (self);
}

static void
add_operand_row (HrOpCard *self, guint operand)
{
  const HrNode *node = get_node (self);
  const HrTensor *tensor =
      hr_graph_get_tensor (get_whole (self), hr_node_get_operand (node, operand));
  const HrSpread *spread =
      &hr_sharding_get_operands (get_sharding (self), self->node)[operand].spread;
  g_autofree char *name = hr_tensor_dup_short_name (tensor),
                  *mapping = hr_field_dup_text (HR_FIELD_MAPPING, spread, &tensor->shape);
  g_autofree char *title =
      operand < node->n_inputs
          ? g_strdup_printf (_ ("Input %u: %s"), operand, name)
          : g_strdup_printf (_ ("Output %u: %s"), operand - node->n_inputs, name);
  GtkWidget *row = hr_row_new (title,
                               spread->partial != 0 ? _ ("A partial sum on each device") : NULL),
            *label = gtk_label_new (mapping);

  hr_add_classes (label, "numeric dim-label");
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), label);
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), TRUE);
  hr_set_index (row, operand);
  gtk_list_box_append (GTK_LIST_BOX (self->operands), row);
}

static void
show_operand (HrOpCard *self)
{
  GtkListBoxRow *row;

  for (int i = 0; (row = gtk_list_box_get_row_at_index (GTK_LIST_BOX (self->operands), i)) != NULL;
       i++)
    hr_set_class (GTK_WIDGET (row), "lit", hr_get_index (row) == self->operand);
  hr_placing_card_show (self->placing, hr_node_get_operand (get_node (self), self->operand),
                        self->node, self->operand);
}

/* @tensor is the operand to start from, or HR_NONE for the one shown before or else the first
 * output. */
static void
show_op (HrOpCard *self, guint id, guint tensor)
{
  const HrNode *node = hr_graph_get_node (get_whole (self), id);
  guint count = node->n_inputs + node->n_outputs;

  if (id != self->node || self->operand >= count ||
      hr_node_get_operand (node, self->operand) == HR_NONE)
    for (self->operand = node->n_inputs; hr_node_get_operand (node, self->operand) == HR_NONE;)
      self->operand++;
  self->node = id;
  hr_text_label_take (self->heading, hr_label_node (get_whole (self), id));
  show_choices (self);
  hr_list_box_clear (self->operands);
  for (guint i = 0; i < count; i++)
    {
      self->operand =
          tensor != HR_NONE && hr_node_get_operand (node, i) == tensor ? i : self->operand;
      if (hr_node_get_operand (node, i) != HR_NONE &&
          (i < node->n_inputs ? i : i - node->n_inputs) < MAX_INPUTS_LISTED)
        add_operand_row (self, i);
    }
  show_operand (self);
}

static void
show_selection (HrOpCard *self)
{
  const HrGraph *graph = self->shown->graph;
  guint count, n_inputs,
      tensor = hr_graph_get_whole_tensor (graph, hr_selection_get_tensor (self->pane.selection));
  const guint *nodes = hr_selection_get_nodes (self->pane.selection, &count),
              *inputs = hr_graph_get_inputs (get_whole (self), &n_inputs);
  guint id = count == 1 ? hr_graph_get_whole_node (graph, nodes[0]) : HR_NONE;
  gboolean runs = id != HR_NONE && hr_sharding_get_operands (get_sharding (self), id) != NULL;

  if (tensor == HR_NONE && count == 1 &&
      hr_node_get_exchange (hr_graph_get_node (graph, nodes[0])) != NULL)
    tensor = hr_graph_get_whole_tensor (graph, hr_graph_get_node (graph, nodes[0])->outputs[0]);
  gtk_widget_set_visible (self->heading, runs);
  gtk_widget_set_visible (self->card, runs);
  gtk_widget_set_visible (self->operands, runs);
  gtk_widget_set_visible (self->hint, !runs && tensor == HR_NONE);
  gtk_widget_set_visible (GTK_WIDGET (self->placing), runs || tensor != HR_NONE || n_inputs > 0);
  if (runs)
    show_op (self, id, id == self->node && tensor == self->picked ? HR_NONE : tensor);
  else if (tensor != HR_NONE || n_inputs > 0)
    hr_placing_card_show (self->placing, tensor != HR_NONE ? tensor : inputs[0], HR_NONE, 0);
  self->node = runs ? id : HR_NONE;
  self->picked = tensor;
}

static void
update (HrPane *pane)
{
  HrOpCard *self = HR_OP_CARD (pane);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  gboolean is_new = snapshot != self->shown;

  gtk_widget_set_visible (GTK_WIDGET (self), snapshot->devices != NULL);
  g_clear_pointer (&self->shown, hr_snapshot_unref);
  if (snapshot->devices == NULL)
    return;
  self->shown = hr_snapshot_ref (snapshot);
  if (is_new)
    show_selection (self);
  else if (self->node != HR_NONE)
    show_recompute (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  HrOpCard *self = HR_OP_CARD (pane);

  GtkWidget *page = gtk_widget_get_parent (GTK_WIDGET (self));
  guint node = self->node, picked = self->picked;

  if (!(parts & HR_SELECTION_NODES) || self->shown != hr_pane_get_snapshot (pane))
    return;
  show_selection (self);
  /* Not under the pointer of someone who is using the page. */
  if ((node != self->node || picked != self->picked) && !gtk_widget_get_visible (self->hint) &&
      gtk_widget_get_mapped (page) && gtk_widget_get_focus_child (page) == NULL)
    hr_scroll_to (GTK_WIDGET (self), GTK_WIDGET (self));
}

static void
on_operand_activated (HrOpCard *self, GtkListBoxRow *row)
{
  self->operand = hr_get_index (row);
  show_operand (self);
}

static void
pin_strategy (HrOpCard *self, int mesh_axis)
{
  g_autoptr (GArray) strategies =
      hr_sharding_list_strategies (get_sharding (self), self->node, mesh_axis);
  guint chosen = gtk_drop_down_get_selected (GTK_DROP_DOWN (self->strategies[mesh_axis]));
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_sharding_pin_strategy (get_sharding (self), self->node, mesh_axis,
                            chosen > 0 && chosen <= strategies->len
                                ? &g_array_index (strategies, HrStrategy, chosen - 1)
                                : NULL,
                            &plan->sharding);
  hr_mesh_notice_try (self->notice, plan);
}

static void
on_strategy_chosen (HrOpCard *self, GParamSpec *property, GtkDropDown *choice)
{
  if (!self->pane.updating)
    pin_strategy (self, (int) hr_get_index (choice));
}

static void
on_strategy_pinned (HrOpCard *self, GtkToggleButton *button)
{
  const HrNode *node;
  HrPlan *plan;

  if (self->pane.updating)
    return;
  node = get_node (self);
  plan = hr_pane_dup_plan (&self->pane);
  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    if (hr_node_get_operand (node, i) != HR_NONE)
      {
        const HrTensor *tensor =
            hr_graph_get_tensor (get_whole (self), hr_node_get_operand (node, i));
        const HrSpread *spread =
            &hr_sharding_get_operands (get_sharding (self), self->node)[i].spread;
        HrField field = gtk_toggle_button_get_active (button) && !hr_spread_is_even (spread)
                            ? HR_FIELD_SIZES
                            : HR_FIELD_MAPPING;
        g_autofree char *text = gtk_toggle_button_get_active (button)
                                    ? hr_field_dup_text (field, spread, &tensor->shape)
                                    : NULL;

        hr_field_pin (field, text, tensor, hr_node_get_plan_name (node, get_whole (self)), spread,
                      &plan->sharding, NULL);
      }
  hr_mesh_notice_try (self->notice, plan);
}

static void
on_recompute_toggled (HrOpCard *self, GtkWidget *button)
{
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  if (button == self->recompute)
    hr_plan_set_recomputed (plan, get_whole (self), &self->node, 1,
                            gtk_check_button_get_active (GTK_CHECK_BUTTON (button)));
  else if (find_range (self, plan) != NULL)
    find_range (self, plan)->pinned = gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (button));
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
on_refused (HrOpCard *self)
{
  self->pane.updating = TRUE;
  if (self->shown != NULL && self->node != HR_NONE)
    show_choices (self);
  self->pane.updating = FALSE;
}

static void
build (HrPane *pane)
{
  HrOpCard *self = HR_OP_CARD (pane);
  GtkWidget *line;

  self->node = HR_NONE;
  self->hint = hr_append (
      self, hr_text_label_new (_ ("Select an op or a tensor to see and pin how it is split."),
                               "dim-label"));
  self->heading = hr_append (self, hr_line_label_new ("", "heading"));
  self->card = hr_append (self, hr_card_new ());
  line = hr_append (self->card, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  hr_append (line, hr_line_label_new (_ ("Strategy"), NULL));
  self->strategy_pin =
      hr_append (line, hr_pin_button_new (_ ("Strategy"), G_CALLBACK (on_strategy_pinned), self));
  for (int m = 0; m < HR_MAX_RANK; m++)
    {
      g_autofree char *name = g_strdup_printf (_ ("Strategy along mesh axis %d"), m);

      self->titles[m] = hr_append (self->card, hr_text_label_new ("", "caption dim-label"));
      self->strategies[m] =
          hr_append (self->card, gtk_drop_down_new_from_strings ((const char *const[]){ NULL }));
      hr_set_name (self->strategies[m], name);
      hr_set_index (self->strategies[m], (guint) m);
      g_signal_connect_swapped (self->strategies[m], "notify::selected",
                                G_CALLBACK (on_strategy_chosen), self);
    }
  line = hr_append (self->card, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  self->recompute = hr_append (
      line,
      g_object_new (
          GTK_TYPE_CHECK_BUTTON, "label", _ ("Recompute"), "hexpand", TRUE, "tooltip-text",
          _ ("In training, run it again in the backward pass, instead of keeping what it makes"),
          NULL));
  g_signal_connect_swapped (self->recompute, "toggled", G_CALLBACK (on_recompute_toggled), self);
  self->recompute_pin = hr_append (
      line, hr_pin_button_new (_ ("Recompute"), G_CALLBACK (on_recompute_toggled), self));
  self->notice =
      HR_MESH_NOTICE (hr_append (self->card, hr_pane_new (HR_TYPE_MESH_NOTICE, pane->document)));
  g_signal_connect_swapped (self->notice, "refused", G_CALLBACK (on_refused), self);
  self->operands = hr_append (self, hr_boxed_list_new ());
  g_signal_connect_swapped (self->operands, "row-activated", G_CALLBACK (on_operand_activated),
                            self);
  self->placing =
      HR_PLACING_CARD (hr_append (self, hr_pane_new (HR_TYPE_PLACING_CARD, pane->document)));
}

static void
hr_op_card_finalize (GObject *object)
{
  g_clear_pointer (&HR_OP_CARD (object)->shown, hr_snapshot_unref);
  G_OBJECT_CLASS (hr_op_card_parent_class)->finalize (object);
}

static void
hr_op_card_class_init (HrOpCardClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_op_card_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_op_card_init (HrOpCard *self)
{
}
