#include "ui/plan/hr-region-editor.h"

#include "ui/document/hr-worker.h"
#include "ui/plan/hr-region-groups.h"
#include "ui/widgets/hr-dialogs.h"

/* The controls for one of the nested regions. */
typedef struct
{
  GtkWidget *name, *chunks, *scale, *spin;
  GArray *sizes; /* gint64: the slider's stops */
} Level;

struct _HrRegionEditor
{
  HrPane pane;
  GPtrArray *groups;
  const HrRegionGroup *group; /* NULL while no region is selected */
  guint repeat;
  Level *levels;
  guint n_levels;
  GtkWidget *carry, *together, *pin, *spread;
  HrWorker *worker;
  GArray *repeats; /* HrRegion: this one in the block's other repeats; NULL until found */
};

G_DEFINE_FINAL_TYPE (HrRegionEditor, hr_region_editor, HR_TYPE_PANE)

static void
find_group (HrRegionEditor *self)
{
  guint index;

  g_clear_pointer (&self->groups, g_ptr_array_unref);
  self->groups = hr_region_groups_new (hr_pane_get_snapshot (&self->pane));
  index = hr_region_groups_find (self->groups, hr_selection_get_region (self->pane.selection),
                                 &self->repeat);
  self->group = index != HR_NONE ? self->groups->pdata[index] : NULL;
  if (self->levels != NULL && self->group != NULL && self->group->n_levels != self->n_levels)
    self->group = NULL;
}

/* The repeat that edits apply to, or HR_NONE for all. */
static guint
get_scope (HrRegionEditor *self)
{
  return gtk_check_button_get_active (GTK_CHECK_BUTTON (self->together)) ? HR_NONE : self->repeat;
}

static gboolean
can_edit (HrRegionEditor *self)
{
  return !self->pane.updating && self->group != NULL;
}

static void
set_size (HrRegionEditor *self, guint level, gint64 size, const char *merge_key)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);
  g_autoptr (GPtrArray) regions =
      hr_region_group_list_in (self->group, plan, get_scope (self), level);

  for (guint i = 0; i < regions->len; i++)
    ((HrRegion *) regions->pdata[i])->size = size;
  hr_document_edit (self->pane.document, plan, merge_key);
}

static void
on_slid (HrRegionEditor *self, GtkRange *scale)
{
  guint level = hr_get_index (scale);

  if (can_edit (self))
    set_size (self, level,
              g_array_index (self->levels[level].sizes, gint64,
                             (guint) (gtk_range_get_value (scale) + 0.5)),
              "chunk size");
}

/* One drag, or one key held down, is one edit. */
static gboolean
on_slider_event (HrRegionEditor *self, GdkEvent *event)
{
  if (gdk_event_get_event_type (event) == GDK_BUTTON_PRESS ||
      gdk_event_get_event_type (event) == GDK_KEY_RELEASE)
    hr_document_end_merging (self->pane.document);
  return FALSE;
}

static void
on_typed (HrRegionEditor *self, GtkSpinButton *spin)
{
  if (can_edit (self))
    set_size (self, hr_get_index (spin), (gint64) gtk_spin_button_get_value (spin), NULL);
}

static void
on_pinned (HrRegionEditor *self)
{
  g_autoptr (GPtrArray) regions = NULL;
  HrPlan *plan;

  if (!can_edit (self))
    return;
  plan = hr_pane_dup_plan (&self->pane);
  regions = hr_region_group_list_in (self->group, plan, get_scope (self), HR_NONE);
  for (guint i = 0; i < regions->len; i++)
    ((HrRegion *) regions->pdata[i])->pinned =
        gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (self->pin));
  hr_document_edit (self->pane.document, plan, NULL);
}

/* Only the innermost loop can, and its chunks then run one at a time. */
static void
on_carried (HrRegionEditor *self)
{
  g_autoptr (GPtrArray) regions = NULL;
  HrPlan *plan;

  if (!can_edit (self))
    return;
  plan = hr_pane_dup_plan (&self->pane);
  regions = hr_region_group_list_in (self->group, plan, get_scope (self), self->n_levels - 1);
  for (guint i = 0; i < regions->len; i++)
    {
      HrRegion *region = regions->pdata[i];

      region->carries = gtk_check_button_get_active (GTK_CHECK_BUTTON (self->carry));
      region->lanes = 1;
    }
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
remove_level (HrRegionEditor *self, guint level)
{
  HrPlan *plan;

  if (!can_edit (self))
    return;
  plan = hr_pane_dup_plan (&self->pane);
  hr_region_group_remove_from (self->group, plan, get_scope (self), level);
  hr_show_toast (GTK_WIDGET (self), _ ("Region removed"), _ ("_Undo"), "doc.undo");
  hr_document_edit (self->pane.document, plan, NULL);
}

void
hr_region_editor_remove (HrRegionEditor *self)
{
  remove_level (self, HR_NONE);
}

static void
on_remove_level (HrRegionEditor *self, GtkWidget *button)
{
  remove_level (self, hr_get_index (button));
}

static void
on_spread (HrRegionEditor *self)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_plan_add_missing_regions (plan, self->repeats);
  hr_document_edit (self->pane.document, plan, NULL);
}

typedef struct
{
  HrGraph *graph;
  HrPlan *plan; /* holds the regions to repeat, and no others */
} RepeatQuery;

static void
repeat_query_free (gpointer data)
{
  RepeatQuery *self = data;

  hr_graph_unref (self->graph);
  hr_plan_free (self->plan);
  g_free (self);
}

static gpointer
find_repeats (gpointer input, const HrProgress *progress, GError **error)
{
  RepeatQuery *query = input;
  g_autoptr (HrPlan) found = hr_plan_new ();

  for (guint i = 0; i < query->plan->regions->len; i++)
    {
      g_autoptr (GArray) repeats =
          hr_region_find_repeats (query->graph, hr_plan_get_region (query->plan, i));

      hr_plan_add_missing_regions (found, repeats);
    }
  /* Freeing the plan leaves an array that has another reference as it is. */
  return g_array_ref (found->regions);
}

static void
show_repeats (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrRegionEditor *self = owner;
  g_autoptr (HrPlan) plan = hr_pane_dup_plan (&self->pane);
  guint count = (hr_plan_add_missing_regions (plan, result) + self->n_levels - 1) / self->n_levels;
  g_autofree char *label = g_strdup_printf (
      ngettext ("Apply to %u More Repeat", "Apply to %u More Repeats", count), count);

  g_clear_pointer (&self->repeats, g_array_unref);
  self->repeats = result;
  gtk_button_set_label (GTK_BUTTON (self->spread), label);
  gtk_widget_set_visible (self->spread, count > 0);
}

static void
look_for_repeats (HrRegionEditor *self)
{
  static const HrWorkFuncs work = { find_repeats, show_repeats, repeat_query_free,
                                    (GDestroyNotify) g_array_unref };
  const HrSnapshot *snapshot = self->group->snapshot;
  RepeatQuery *query = g_new (RepeatQuery, 1);

  *query = (RepeatQuery){ hr_graph_ref (snapshot->graph), hr_plan_new () };
  for (guint level = 0; level < self->n_levels; level++)
    {
      guint index = hr_region_group_get_region (self->group, self->repeat, level);

      if (snapshot->regions[index].first != HR_NONE)
        hr_plan_add_region (query->plan, hr_plan_get_region (snapshot->plan, index));
    }
  hr_worker_submit (self->worker, &work, query);
}

/* Powers of two and the sizes half-way between, up to the whole axis. Returns the stop for @size.
 */
static guint
list_sizes (GArray *sizes, gint64 extent, gint64 size)
{
  guint stop = 0;

  g_array_set_size (sizes, 0);
  for (gint64 next = 1; next < extent; next += next < 4 ? 1 : next % 3 == 0 ? next / 3 : next / 2)
    g_array_append_val (sizes, next);
  g_array_append_val (sizes, extent);
  while (stop + 1 < sizes->len && g_array_index (sizes, gint64, stop) < size)
    stop++;
  return stop;
}

/* All zeroes if the region makes none. */
static HrProgramLoop
find_loop (const HrRegionEditor *self, guint level)
{
  guint region = hr_region_group_get_region (self->group, self->repeat, level), count;
  const HrProgramLoop *loops =
      hr_program_get_loops (hr_snapshot_get_program (self->group->snapshot), &count);

  for (guint i = 0; i < count; i++)
    if (loops[i].region == region)
      return loops[i];
  return (HrProgramLoop){ 0 };
}

static void
update_level (Level *level, const HrRegionInfo *info, const HrRegion *region, HrProgramLoop loop)
{
  gint64 extent = MAX (info->extent, 1), size = CLAMP (region->size, 1, extent),
         n_chunks = loop.carries && loop.size == size ? loop.n_chunks : (extent + size - 1) / size;
  guint stop = list_sizes (level->sizes, extent, size);
  g_autoptr (GString) chunks = g_string_new (NULL);
  g_autofree char *name = g_strdup_printf (_ ("Chunk size along %s"), info->axis_name);

  g_string_printf (chunks, ngettext ("%lld chunk", "%lld chunks", n_chunks), (long long) n_chunks);
  if (region->lanes > 1)
    g_string_append_printf (chunks, _ (", %u at once"), region->lanes);
  gtk_label_set_label (GTK_LABEL (level->name), info->axis_name);
  gtk_label_set_label (GTK_LABEL (level->chunks), chunks->str);
  hr_set_name (level->scale, name);
  hr_set_name (level->spin, name);
  gtk_range_set_range (GTK_RANGE (level->scale), 0, MAX (level->sizes->len - 1, 0.1));
  gtk_range_set_value (GTK_RANGE (level->scale), stop);
  gtk_spin_button_set_range (GTK_SPIN_BUTTON (level->spin), 1, (double) extent);
  gtk_spin_button_set_value (GTK_SPIN_BUTTON (level->spin), (double) size);
}

static void
update (HrPane *pane)
{
  HrRegionEditor *self = HR_REGION_EDITOR (pane);
  g_autofree char *label = NULL;
  guint n_repeats;

  find_group (self);
  if (self->group == NULL)
    return;
  for (guint level = 0; level < self->n_levels; level++)
    {
      /* The document's plan, not the snapshot's, or the slider would jump back while it moves. */
      g_autoptr (GPtrArray) regions = hr_region_group_list_in (
          self->group, hr_document_get_plan (pane->document), self->repeat, level);
      const HrRegion *region = regions->len > 0 ? regions->pdata[0] : NULL;

      if (region == NULL)
        continue;
      update_level (&self->levels[level],
                    &self->group->snapshot
                         ->regions[hr_region_group_get_region (self->group, self->repeat, level)],
                    region, find_loop (self, level));
      if (level == 0)
        gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->pin), region->pinned);
      gtk_check_button_set_active (GTK_CHECK_BUTTON (self->carry), region->carries);
      gtk_widget_set_visible (self->carry, region->carries || (!region->accumulate &&
                                                               find_loop (self, level).has_halo));
    }
  n_repeats = hr_region_group_get_n_repeats (self->group);
  label = g_strdup_printf (
      ngettext ("Change its %u repeat too", "Change its %u repeats too", n_repeats - 1),
      n_repeats - 1);
  gtk_check_button_set_label (GTK_CHECK_BUTTON (self->together), label);
  gtk_widget_set_visible (self->together, n_repeats > 1);
  if (hr_document_is_current (pane->document))
    look_for_repeats (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & HR_SELECTION_REGION)
    update (pane);
}

static void
on_level_entered (HrRegionEditor *self, double x, double y, GtkEventController *motion)
{
  g_autoptr (GArray) axes = NULL;
  guint index;

  if (self->group == NULL)
    return;
  index = hr_region_group_get_region (self->group, self->repeat, hr_get_index (motion));
  if (self->group->snapshot->regions[index].first != HR_NONE)
    axes = hr_region_trace (self->group->snapshot->graph,
                            hr_plan_get_region (self->group->snapshot->plan, index));
  hr_selection_set_trace (self->pane.selection, axes, HR_NONE);
}

static void
end_trace (HrRegionEditor *self)
{
  hr_selection_set_trace (self->pane.selection, NULL, HR_NONE);
}

static void
build_level (HrRegionEditor *self, guint index)
{
  Level *level = &self->levels[index];
  GtkWidget *box = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 0));
  GtkWidget *line = hr_append (box, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 4));
  GtkWidget *names = hr_append (line, gtk_box_new (GTK_ORIENTATION_VERTICAL, 0));
  GtkEventController *events = gtk_event_controller_legacy_new (),
                     *motion = gtk_event_controller_motion_new ();

  level->sizes = g_array_new (FALSE, FALSE, sizeof (gint64));
  level->name = hr_append (names, hr_line_label_new ("", NULL));
  level->chunks = hr_append (names, hr_line_label_new ("", "caption dim-label numeric"));
  level->spin = hr_append (line, hr_count_spin_new (1, 2));
  level->scale = hr_append (box, gtk_scale_new_with_range (GTK_ORIENTATION_HORIZONTAL, 0, 1, 1));
  g_object_set (level->spin, "valign", GTK_ALIGN_CENTER, "width-chars", 5, "max-width-chars", 5,
                NULL);
  gtk_range_set_round_digits (GTK_RANGE (level->scale), 0);
  gtk_range_set_increments (GTK_RANGE (level->scale), 1, 2);
  if (self->n_levels > 1)
    {
      GtkWidget *button = hr_append (
          line, hr_icon_button_new ("window-close-symbolic", _ ("Remove This Axis"), NULL));

      hr_set_index (button, index);
      g_signal_connect_swapped (button, "clicked", G_CALLBACK (on_remove_level), self);
    }
  hr_set_index (level->scale, index);
  hr_set_index (level->spin, index);
  hr_set_index (motion, index);
  g_signal_connect_swapped (level->scale, "value-changed", G_CALLBACK (on_slid), self);
  g_signal_connect_swapped (level->spin, "value-changed", G_CALLBACK (on_typed), self);
  g_signal_connect_swapped (events, "event", G_CALLBACK (on_slider_event), self);
  g_signal_connect_swapped (motion, "enter", G_CALLBACK (on_level_entered), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (end_trace), self);
  gtk_event_controller_set_propagation_phase (events, GTK_PHASE_CAPTURE);
  gtk_widget_add_controller (level->scale, events);
  gtk_widget_add_controller (box, motion);
}

static void
build (HrPane *pane)
{
  HrRegionEditor *self = HR_REGION_EDITOR (pane);
  GtkWidget *buttons, *remove;

  find_group (self);
  self->worker = hr_worker_new (self);
  self->n_levels = self->group->n_levels;
  self->levels = g_new0 (Level, self->n_levels);
  for (guint i = 0; i < self->n_levels; i++)
    build_level (self, i);
  self->carry = hr_append (self, g_object_new (GTK_TYPE_CHECK_BUTTON, "label",
                                               _ ("Carry the last rows"), "tooltip-text",
                                               _ ("Each layer keeps its last rows for the next "
                                                  "chunk, so that no halo is computed twice"),
                                               NULL));
  g_signal_connect_swapped (self->carry, "toggled", G_CALLBACK (on_carried), self);
  self->together = hr_append (self, g_object_new (GTK_TYPE_CHECK_BUTTON, "active", TRUE, NULL));
  self->spread = hr_append (self, g_object_new (GTK_TYPE_BUTTON, "visible", FALSE, NULL));
  buttons = hr_append (self, g_object_new (GTK_TYPE_BOX, "spacing", 6, NULL));
  self->pin = hr_append (
      buttons, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", _ ("Pin"), "tooltip-text",
                             _ ("Find Plan keeps a pinned region, and works around it"), NULL));
  gtk_widget_set_hexpand (
      hr_append (buttons, hr_text_button_new (_ ("Add Axis"), "doc.new-region", NULL)), TRUE);
  remove =
      hr_append (buttons, hr_icon_button_new ("user-trash-symbolic", _ ("Remove Region"), NULL));
  g_signal_connect_swapped (self->spread, "clicked", G_CALLBACK (on_spread), self);
  g_signal_connect_swapped (self->pin, "toggled", G_CALLBACK (on_pinned), self);
  g_signal_connect_swapped (remove, "clicked", G_CALLBACK (hr_region_editor_remove), self);
  g_signal_connect (self, "unmap", G_CALLBACK (end_trace), NULL);
  hr_add_classes (GTK_WIDGET (self), "padded");
}

static void
hr_region_editor_dispose (GObject *object)
{
  HrRegionEditor *self = HR_REGION_EDITOR (object);

  for (guint i = 0; i < self->n_levels; i++)
    g_array_unref (self->levels[i].sizes);
  self->n_levels = 0;
  self->group = NULL;
  g_clear_pointer (&self->levels, g_free);
  g_clear_pointer (&self->groups, g_ptr_array_unref);
  g_clear_pointer (&self->repeats, g_array_unref);
  g_clear_pointer (&self->worker, hr_worker_free);
  G_OBJECT_CLASS (hr_region_editor_parent_class)->dispose (object);
}

static void
hr_region_editor_class_init (HrRegionEditorClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_region_editor_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_region_editor_init (HrRegionEditor *self)
{
}
