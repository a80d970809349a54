#include "ui/mesh/hr-placing-card.h"

#include "engine/search/hr-marks.h"
#include "ui/graph/hr-figures.h"
#include "ui/mesh/hr-mesh-notice.h"
#include "ui/mesh/hr-placing-text.h"
#include "ui/mesh/hr-shard-picture.h"

struct _HrPlacingCard
{
  HrPane pane;
  GtkWidget *name, *shape, *scopes, *at_op, *holds;
  GtkWidget *entries[HR_N_FIELDS], *pins[HR_N_FIELDS];
  HrShardPicture *picture;
  HrMeshNotice *notice;
  guint tensor, node, operand;
};

G_DEFINE_FINAL_TYPE (HrPlacingCard, hr_placing_card, HR_TYPE_PANE)

GtkWidget *
hr_pin_button_new (const char *field, GCallback toggled, gpointer data)
{
  GtkWidget *button =
      g_object_new (GTK_TYPE_TOGGLE_BUTTON, "valign", GTK_ALIGN_CENTER, "tooltip-text",
                    _ ("A pinned value stays as it is. The others follow from the pins."), NULL);
  /* Translators: %s is the name of a field, such as “Mapping”. */
  g_autofree char *name = g_strdup_printf (_ ("Pin: %s"), field);

  hr_set_name (button, name);
  hr_add_classes (button, "small pin flat");
  g_signal_connect_swapped (button, "toggled", toggled, data);
  return button;
}

void
hr_pin_button_set (GtkWidget *button, gboolean pinned, gboolean infers)
{
  g_object_set (button, "active", pinned, "label",
                pinned   ? C_ ("sharding set by hand", "pinned")
                : infers ? _ ("inferred")
                         : _ ("unset"),
                NULL);
}

static const HrDeviceShare *
get_share (HrPlacingCard *self)
{
  return hr_snapshot_get_share (hr_pane_get_snapshot (&self->pane));
}

static const HrGraph *
get_whole (HrPlacingCard *self)
{
  return hr_sharding_get_graph (get_share (self)->sharding);
}

static gboolean
is_at_op (HrPlacingCard *self)
{
  return self->node != HR_NONE && gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (self->at_op));
}

static const HrPlacing *
get_placing (HrPlacingCard *self)
{
  return is_at_op (self)
             ? &hr_sharding_get_operands (get_share (self)->sharding, self->node)[self->operand]
             : hr_sharding_get_tensor (get_share (self)->sharding, self->tensor);
}

static void
show_pins (HrPlacingCard *self)
{
  gboolean was_updating = self->pane.updating;

  self->pane.updating = TRUE;
  for (HrField field = 0; field < HR_N_FIELDS; field++)
    hr_pin_button_set (self->pins[field], hr_field_is_pinned (field, get_placing (self)),
                       !hr_pane_get_snapshot (&self->pane)->plan->sharding.only_pinned);
  self->pane.updating = was_updating;
}

static void
show_placing (HrPlacingCard *self)
{
  const HrTensor *tensor = hr_graph_get_tensor (get_whole (self), self->tensor);
  const HrPlacing *placing = get_placing (self);
  gboolean is_split = FALSE;

  hr_text_label_take (self->name, hr_tensor_dup_short_name (tensor));
  gtk_widget_set_tooltip_text (self->name, tensor->name);
  hr_text_label_take (self->shape, hr_tensor_dup_shape_text (tensor));
  gtk_widget_set_visible (self->scopes, self->node != HR_NONE);
  hr_shard_picture_set (self->picture, get_share (self)->sharding, &placing->spread, &tensor->shape,
                        get_share (self)->device);
  hr_text_label_take (self->holds,
                      hr_shard_picture_describe (self->picture, get_share (self)->device));
  for (HrField field = 0; field < HR_N_FIELDS; field++)
    {
      g_autofree char *text = hr_field_dup_text (field, &placing->spread, &tensor->shape);
      gboolean is_plain = field == HR_FIELD_SIZES && !hr_field_is_pinned (field, placing) &&
                          hr_spread_is_even (&placing->spread);

      is_split |= field == HR_FIELD_SIZES && *text != '\0';
      gtk_editable_set_text (GTK_EDITABLE (self->entries[field]), is_plain ? "" : text);
      gtk_editable_set_position (GTK_EDITABLE (self->entries[field]), -1);
      gtk_widget_remove_css_class (self->entries[field], "error");
    }
  gtk_entry_set_placeholder_text (GTK_ENTRY (self->entries[HR_FIELD_SIZES]),
                                  is_split ? _ ("even") : _ ("not split"));
  gtk_widget_set_sensitive (self->entries[HR_FIELD_SIZES], is_split);
  gtk_widget_set_sensitive (self->pins[HR_FIELD_SIZES], is_split);
  show_pins (self);
}

void
hr_placing_card_show (HrPlacingCard *self, guint tensor, guint node, guint operand)
{
  if (tensor != self->tensor || node != self->node)
    hr_mesh_notice_hide (self->notice);
  self->tensor = tensor;
  self->node = node;
  self->operand = operand;
  show_placing (self);
}

/* A NULL @text unpins. */
static void
pin (HrPlacingCard *self, HrField field, const char *text)
{
  g_autoptr (HrPlan) plan = hr_pane_dup_plan (&self->pane);
  g_autoptr (GError) error = NULL;
  const HrGraph *whole = get_whole (self);
  const char *op =
      is_at_op (self) ? hr_node_get_plan_name (hr_graph_get_node (whole, self->node), whole) : NULL;

  if (hr_field_pin (field, text, hr_graph_get_tensor (whole, self->tensor), op,
                    &get_placing (self)->spread, &plan->sharding, &error))
    hr_mesh_notice_try (self->notice, g_steal_pointer (&plan));
  else
    hr_mesh_notice_refuse (self->notice, error->message);
}

static void
on_typed (HrPlacingCard *self, GtkEditable *entry)
{
  g_autofree char *text = g_strstrip (g_strdup (gtk_editable_get_text (entry)));

  if (get_share (self) != NULL)
    pin (self, hr_get_index (entry), *text != '\0' ? text : NULL);
}

static void
on_pin_toggled (HrPlacingCard *self, GtkToggleButton *button)
{
  g_autofree char *text = NULL;

  if (self->pane.updating || get_share (self) == NULL)
    return;
  if (gtk_toggle_button_get_active (button))
    text = hr_field_dup_text (hr_get_index (button), &get_placing (self)->spread,
                              &hr_graph_get_tensor (get_whole (self), self->tensor)->shape);
  pin (self, hr_get_index (button), text);
}

static void
on_refused (HrPlacingCard *self)
{
  if (get_share (self) == NULL)
    return;
  show_pins (self);
  for (HrField field = 0; field < HR_N_FIELDS; field++)
    hr_set_class (self->entries[field], "error",
                  gtk_widget_get_focus_child (self->entries[field]) != NULL);
}

static void
add_field (HrPlacingCard *self, GtkGrid *grid, HrField field, const char *name, const char *help)
{
  GtkWidget *label = g_object_new (GTK_TYPE_LABEL, "label", name, "xalign", 0.0, "ellipsize",
                                   PANGO_ELLIPSIZE_END, NULL);

  self->entries[field] = g_object_new (GTK_TYPE_ENTRY, "width-chars", 9, "max-width-chars", 9,
                                       "hexpand", TRUE, "tooltip-text", help, NULL);
  self->pins[field] = hr_pin_button_new (name, G_CALLBACK (on_pin_toggled), self);
  hr_add_classes (label, "dim-label");
  hr_set_name (self->entries[field], name);
  hr_set_index (self->entries[field], field);
  hr_set_index (self->pins[field], field);
  g_signal_connect_swapped (self->entries[field], "activate", G_CALLBACK (on_typed), self);
  gtk_grid_attach (grid, label, 0, field, 1, 1);
  gtk_grid_attach (grid, self->entries[field], 1, field, 1, 1);
  gtk_grid_attach (grid, self->pins[field], 2, field, 1, 1);
}

static GtkWidget *
add_scope (HrPlacingCard *self, const char *label, const char *tooltip, GtkWidget *group)
{
  GtkWidget *button = hr_append (
      self->scopes, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", label, "tooltip-text", tooltip,
                                  "group", group, "active", group == NULL, "hexpand", TRUE, NULL));

  hr_add_classes (button, "small");
  hr_button_let_shrink (button);
  return button;
}

static void
build (HrPane *pane)
{
  HrPlacingCard *self = HR_PLACING_CARD (pane);
  GtkWidget *line = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  GtkGrid *grid;

  hr_add_classes (GTK_WIDGET (self), "card padded");
  self->name = hr_append (line, hr_line_label_new ("", "heading"));
  self->shape = hr_append (line, hr_line_label_new ("", "numeric dim-label"));
  gtk_label_set_xalign (GTK_LABEL (self->shape), 1);
  self->scopes = hr_append (self, hr_button_row_new ());
  self->at_op =
      add_scope (self, _ ("At This Op"), _ ("How the op takes or makes the tensor"),
                 add_scope (self, _ ("Between Ops"), _ ("How the tensor itself lies"), NULL));
  self->picture = HR_SHARD_PICTURE (hr_append (self, g_object_new (HR_TYPE_SHARD_PICTURE, NULL)));
  self->holds = hr_append (self, hr_text_label_new ("", "caption dim-label"));
  grid = GTK_GRID (
      hr_append (self, g_object_new (GTK_TYPE_GRID, "row-spacing", 4, "column-spacing", 6, NULL)));
  add_field (self, grid, HR_FIELD_MAPPING, _ ("Mapping"),
             _ ("For each axis, the mesh axis that splits it, or -1"));
  add_field (self, grid, HR_FIELD_SIZES, _ ("Shard sizes"),
             _ ("For each split axis, a sum such as 5+3"));
  add_field (self, grid, HR_FIELD_MESH, _ ("Its mesh"), _ ("The tensors of one op share a mesh"));
  add_field (self, grid, HR_FIELD_PLACEMENT, _ ("First device"),
             _ ("Its mesh lies on this device and the following ones"));
  self->notice =
      HR_MESH_NOTICE (hr_append (self, hr_pane_new (HR_TYPE_MESH_NOTICE, pane->document)));
  g_signal_connect_swapped (self->at_op, "toggled", G_CALLBACK (show_placing), self);
  g_signal_connect_swapped (self->notice, "refused", G_CALLBACK (on_refused), self);
  g_signal_connect_swapped (self->picture, "picked", G_CALLBACK (hr_document_show_device),
                            pane->document);
}

static void
hr_placing_card_class_init (HrPlacingCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
}

static void
hr_placing_card_init (HrPlacingCard *self)
{
}
