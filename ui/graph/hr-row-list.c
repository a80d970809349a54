#include "ui/graph/hr-row-list.h"

#include "ui/widgets/hr-widgets.h"

struct _HrRowList
{
  GtkWidget parent_instance;
  const HrRowListSource *source;
  gpointer owner;
  GtkAdjustment *adjustment;
  GPtrArray *rows; /* position p is in row p modulo their number; each has its position as index */
  guint count, selected, lit, hovered;
  int row_height;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (HrRowList, hr_row_list, GTK_TYPE_WIDGET,
                               G_IMPLEMENT_INTERFACE (GTK_TYPE_SCROLLABLE, NULL))

enum
{
  PROP_HADJUSTMENT = 1,
  PROP_VADJUSTMENT,
  PROP_HSCROLL_POLICY,
  PROP_VSCROLL_POLICY,
};

static double
get_scroll (HrRowList *self)
{
  return self->adjustment != NULL ? gtk_adjustment_get_value (self->adjustment) : 0;
}

static void
add_row (HrRowList *self)
{
  GtkWidget *row = g_object_new (GTK_TYPE_BOX, "css-name", "row", "accessible-role",
                                 GTK_ACCESSIBLE_ROLE_LIST_ITEM, NULL);

  gtk_widget_set_hexpand (hr_append (row, self->source->create (self->owner)), TRUE);
  hr_set_index (row, HR_NONE);
  gtk_widget_set_parent (row, GTK_WIDGET (self));
  g_ptr_array_add (self->rows, row);
}

static void
mark_row (HrRowList *self, GtkWidget *row)
{
  guint position = hr_get_index (row);
  gboolean selected = position == self->selected && position != HR_NONE;

  hr_set_class (row, "chosen", selected);
  hr_set_class (row, "lit",
                position != HR_NONE && (position == self->lit || position == self->hovered));
  gtk_accessible_update_state (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_STATE_SELECTED, selected, -1);
}

/* Brings the rows in line with the scroll position. With @all, also those that have not moved. */
static void
fill_rows (HrRowList *self, gboolean all)
{
  guint first = (guint) (get_scroll (self) / MAX (self->row_height, 1));

  for (guint position = first; position < first + self->rows->len; position++)
    {
      GtkWidget *row = self->rows->pdata[position % self->rows->len];
      guint wanted = position < self->count ? position : HR_NONE;

      gtk_widget_set_child_visible (row, wanted != HR_NONE);
      if (!all && hr_get_index (row) == wanted)
        continue;
      hr_set_index (row, wanted);
      if (wanted != HR_NONE)
        self->source->fill (self->owner, gtk_widget_get_first_child (row), position);
      mark_row (self, row);
    }
}

static void
configure (HrRowList *self)
{
  int height = gtk_widget_get_height (GTK_WIDGET (self));

  if (self->adjustment != NULL)
    gtk_adjustment_configure (self->adjustment, get_scroll (self), 0,
                              MAX ((double) self->count * self->row_height, height),
                              self->row_height, height * 0.9, height);
}

static void
scrolled (HrRowList *self)
{
  fill_rows (self, FALSE);
  gtk_widget_queue_allocate (GTK_WIDGET (self));
}

static void
scroll_to (HrRowList *self, guint position)
{
  if (self->adjustment != NULL && position != HR_NONE &&
      gtk_widget_get_height (GTK_WIDGET (self)) > 0)
    gtk_adjustment_clamp_page (self->adjustment, (double) position * self->row_height,
                               (position + 1.0) * self->row_height);
}

static gboolean
add_missing_rows (gpointer data)
{
  HrRowList *self = data;
  guint wanted = self->rows == NULL
                     ? 0
                     : MIN (self->count,
                            (guint) (gtk_widget_get_height (data) / MAX (self->row_height, 1)) + 2);

  if (self->rows == NULL || self->rows->len >= wanted)
    return G_SOURCE_REMOVE;
  while (self->rows->len < wanted)
    add_row (self);
  fill_rows (self, TRUE);
  return G_SOURCE_REMOVE;
}

static void
hr_row_list_measure (GtkWidget *widget, GtkOrientation orientation, int for_size, int *minimum,
                     int *natural, int *minimum_baseline, int *natural_baseline)
{
  HrRowList *self = HR_ROW_LIST (widget);

  gtk_widget_measure (self->rows->pdata[0], orientation, -1, minimum, NULL, NULL, NULL);
  *natural = *minimum;
}

static void
hr_row_list_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  HrRowList *self = HR_ROW_LIST (widget);
  gboolean is_first = self->row_height == 0;

  gtk_widget_measure (self->rows->pdata[0], GTK_ORIENTATION_VERTICAL, -1, &self->row_height, NULL,
                      NULL, NULL);
  configure (self);
  if (is_first)
    scroll_to (self, self->selected);
  for (guint i = 0; i < self->rows->len; i++)
    {
      GtkWidget *row = self->rows->pdata[i];
      GtkRequisition least;

      if (!gtk_widget_get_child_visible (row))
        continue;
      gtk_widget_get_preferred_size (row, &least, NULL);
      gtk_widget_size_allocate (
          row,
          &(GtkAllocation){
              0, (int) ((double) hr_get_index (row) * self->row_height - get_scroll (self)),
              MAX (width, least.width), MAX (self->row_height, least.height) },
          -1);
    }
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, add_missing_rows, g_object_ref (self), g_object_unref);
}

static guint
find_row_at (HrRowList *self, double y)
{
  double position = (y + get_scroll (self)) / MAX (self->row_height, 1);

  return position >= 0 && position < self->count ? (guint) position : HR_NONE;
}

static void
set_hovered (HrRowList *self, guint position)
{
  if (position == self->hovered || self->rows == NULL)
    return;
  self->hovered = position;
  self->source->hover (self->owner, position);
  hr_row_list_set_marks (self, self->selected, self->lit);
}

static void
moved (HrRowList *self, double x, double y)
{
  set_hovered (self, find_row_at (self, y));
}

static void
left (HrRowList *self)
{
  set_hovered (self, HR_NONE);
}

static void
clicked (HrRowList *self, int n_presses, double x, double y)
{
  guint position = find_row_at (self, y);

  gtk_widget_grab_focus (GTK_WIDGET (self));
  if (position != HR_NONE && n_presses == 2 && self->source->expand != NULL)
    self->source->expand (self->owner, position, 0);
  else if (position != HR_NONE)
    self->source->choose (self->owner, position);
}

static gboolean
step (GtkWidget *widget, GVariant *arguments, gpointer data)
{
  HrRowList *self = HR_ROW_LIST (widget);
  gint64 from = self->selected != HR_NONE ? (gint64) self->selected : -1;

  if (self->count > 0)
    self->source->choose (
        self->owner, CLAMP (from + g_variant_get_int32 (arguments), 0, (gint64) self->count - 1));
  return TRUE;
}

static gboolean
expand (GtkWidget *widget, GVariant *arguments, gpointer data)
{
  HrRowList *self = HR_ROW_LIST (widget);

  if (self->selected >= self->count || self->source->expand == NULL)
    return FALSE;
  self->source->expand (self->owner, self->selected, g_variant_get_int32 (arguments));
  return TRUE;
}

static void
hr_row_list_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  if (id == PROP_VADJUSTMENT)
    g_value_set_object (value, HR_ROW_LIST (object)->adjustment);
}

static void
hr_row_list_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  HrRowList *self = HR_ROW_LIST (object);

  if (id != PROP_VADJUSTMENT)
    return;
  if (self->adjustment != NULL)
    g_signal_handlers_disconnect_by_data (self->adjustment, self);
  g_set_object (&self->adjustment, g_value_get_object (value));
  if (self->adjustment != NULL)
    g_signal_connect_object (self->adjustment, "value-changed", G_CALLBACK (scrolled), self,
                             G_CONNECT_SWAPPED);
}

static void
hr_row_list_dispose (GObject *object)
{
  HrRowList *self = HR_ROW_LIST (object);

  g_clear_pointer (&self->rows, g_ptr_array_unref);
  g_clear_object (&self->adjustment);
  G_OBJECT_CLASS (hr_row_list_parent_class)->dispose (object);
}

static void
hr_row_list_class_init (HrRowListClass *klass)
{
  static const struct
  {
    guint key;
    GtkShortcutFunc callback;
    int amount;
  } keys[] = {
    { GDK_KEY_Up, step, -1 },         { GDK_KEY_Down, step, 1 },
    { GDK_KEY_Page_Up, step, -10 },   { GDK_KEY_Page_Down, step, 10 },
    { GDK_KEY_Home, step, G_MININT }, { GDK_KEY_End, step, G_MAXINT },
    { GDK_KEY_Left, expand, -1 },     { GDK_KEY_Right, expand, 1 },
    { GDK_KEY_Return, expand, 0 },
  };
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->get_property = hr_row_list_get_property;
  object_class->set_property = hr_row_list_set_property;
  object_class->dispose = hr_row_list_dispose;
  widget_class->measure = hr_row_list_measure;
  widget_class->size_allocate = hr_row_list_size_allocate;
  g_object_class_override_property (object_class, PROP_HADJUSTMENT, "hadjustment");
  g_object_class_override_property (object_class, PROP_VADJUSTMENT, "vadjustment");
  g_object_class_override_property (object_class, PROP_HSCROLL_POLICY, "hscroll-policy");
  g_object_class_override_property (object_class, PROP_VSCROLL_POLICY, "vscroll-policy");
  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    gtk_widget_class_add_binding (widget_class, keys[i].key, 0, keys[i].callback, "i",
                                  keys[i].amount);
  gtk_widget_class_set_css_name (widget_class, "rows");
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_LIST);
}

static void
hr_row_list_init (HrRowList *self)
{
  GtkEventController *motion = gtk_event_controller_motion_new ();
  GtkGesture *click = gtk_gesture_click_new ();

  self->rows = g_ptr_array_new_with_free_func ((GDestroyNotify) gtk_widget_unparent);
  self->selected = self->lit = self->hovered = HR_NONE;
  g_signal_connect_swapped (motion, "motion", G_CALLBACK (moved), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (left), self);
  g_signal_connect_swapped (click, "released", G_CALLBACK (clicked), self);
  gtk_widget_add_controller (GTK_WIDGET (self), motion);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_widget_set_focusable (GTK_WIDGET (self), TRUE);
  gtk_widget_set_overflow (GTK_WIDGET (self), GTK_OVERFLOW_HIDDEN);
}

GtkWidget *
hr_row_list_new (const HrRowListSource *source, gpointer owner)
{
  HrRowList *self = g_object_new (HR_TYPE_ROW_LIST, NULL);

  self->source = source;
  self->owner = owner;
  add_row (self);
  fill_rows (self, TRUE);
  return GTK_WIDGET (self);
}

GtkWidget *
hr_row_list_wrap (HrRowList *self)
{
  return g_object_new (GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy", GTK_POLICY_NEVER, "vexpand",
                       TRUE, "child", self, NULL);
}

void
hr_row_list_set_count (HrRowList *self, guint count)
{
  self->count = count;
  configure (self);
  fill_rows (self, TRUE);
  add_missing_rows (self);
  gtk_widget_queue_allocate (GTK_WIDGET (self));
}

void
hr_row_list_set_marks (HrRowList *self, guint selected, guint lit)
{
  gboolean is_new = selected != self->selected;

  self->selected = selected;
  self->lit = lit;
  if (is_new)
    scroll_to (self, selected);
  for (guint i = 0; i < self->rows->len; i++)
    mark_row (self, self->rows->pdata[i]);
}

guint
hr_row_list_get_selected (HrRowList *self)
{
  return self->selected;
}

guint
hr_row_list_find_position (HrRowList *self, GtkWidget *widget)
{
  while (gtk_widget_get_parent (widget) != GTK_WIDGET (self))
    widget = gtk_widget_get_parent (widget);
  return hr_get_index (widget);
}

void
hr_row_list_scroll_to_top (HrRowList *self)
{
  scroll_to (self, 0);
}
