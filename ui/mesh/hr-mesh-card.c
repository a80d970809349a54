#include "ui/mesh/hr-mesh-card.h"

#include "engine/base/hr-units.h"
#include "ui/mesh/hr-mesh-notice.h"
#include "ui/widgets/hr-job-bar.h"

#define N_KINDS HR_PARALLEL_STAGES

struct _HrMeshCard
{
  HrPane pane;
  GtkWidget *entry, *clear, *budget, *refusal, *resets, *infer, *unpin;
  GtkWidget *rows[HR_MAX_RANK], *titles[HR_MAX_RANK], *kinds[HR_MAX_RANK][N_KINDS];
  HrMeshNotice *notice;
  HrJobBar *jobs;
  HrShape shown; /* in the entry */
};

G_DEFINE_FINAL_TYPE (HrMeshCard, hr_mesh_card, HR_TYPE_PANE)

static void
show_mesh (HrMeshCard *self, const HrShape *mesh)
{
  g_autofree char *text = hr_mesh_dup_text (mesh);

  self->shown = *mesh;
  gtk_editable_set_text (GTK_EDITABLE (self->entry), text);
  gtk_editable_set_position (GTK_EDITABLE (self->entry), -1);
}

static void
update (HrPane *pane)
{
  HrMeshCard *self = HR_MESH_CARD (pane);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrShardPlan *sharding = &snapshot->plan->sharding;
  gboolean enabled = hr_shard_plan_is_enabled (sharding);

  if (!hr_shape_equal (&self->shown, &snapshot->mesh))
    show_mesh (self, &snapshot->mesh);
  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    {
      gtk_widget_set_visible (self->rows[axis], axis < MAX (snapshot->mesh.rank, 1));
      hr_text_label_take (
          self->titles[axis],
          snapshot->mesh.rank > 1 && axis < snapshot->mesh.rank
              ? g_strdup_printf (ngettext ("Axis %d, of %d device", "Axis %d, of %d devices",
                                           snapshot->mesh.dims[axis]),
                                 axis, (int) snapshot->mesh.dims[axis])
              : NULL);
      for (guint i = 0; i < N_KINDS; i++)
        gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->kinds[axis][i]),
                                      snapshot->kinds[axis] == i + 1);
    }
  hr_text_label_set (self->refusal, enabled ? snapshot->refusal : NULL);
  gtk_widget_set_sensitive (self->clear, enabled);
  gtk_widget_set_visible (self->resets, enabled && sharding->pins->len > 0);
  gtk_button_set_label (GTK_BUTTON (self->infer),
                        sharding->only_pinned ? _ ("Infer Again") : _ ("Clear Inferred"));
}

/* Of rank 0 if the entry is empty. */
static gboolean
read_mesh (HrMeshCard *self, HrShape *mesh)
{
  g_autofree char *text =
      g_strstrip (g_strdup (gtk_editable_get_text (GTK_EDITABLE (self->entry))));
  g_autofree char *message = NULL;

  mesh->rank = 0;
  if (*text == '\0' || hr_mesh_parse (text, mesh))
    return TRUE;
  message = g_strdup_printf (_ ("Give a mesh such as 4 or 2x2, with at most %d devices."),
                             HR_MAX_DEVICES);
  hr_mesh_notice_refuse (self->notice, message);
  return FALSE;
}

static void
on_cleared (HrMeshCard *self)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_shard_plan_clear (&plan->sharding);
  hr_shard_plan_init (&plan->sharding);
  hr_mesh_notice_try (self->notice, plan);
}

/* A starting point is made anew for the mesh, and pins made by hand stay. */
static void
on_mesh_typed (HrMeshCard *self)
{
  const HrSnapshot *snapshot = hr_pane_get_snapshot (&self->pane);
  gboolean is_starting_point = FALSE;
  HrShape mesh;
  HrPlan *plan;

  if (self->pane.updating || !read_mesh (self, &mesh) || hr_shape_equal (&mesh, &self->shown))
    return;
  for (int axis = 0; axis < snapshot->mesh.rank; axis++)
    is_starting_point |= snapshot->kinds[axis] != HR_PARALLEL_NONE;
  if (mesh.rank == 0)
    on_cleared (self);
  else if (is_starting_point)
    hr_mesh_notice_try_parallel (self->notice, &mesh, snapshot->kinds, NULL);
  else
    {
      plan = hr_pane_dup_plan (&self->pane);
      plan->sharding.mesh = mesh;
      hr_mesh_notice_try (self->notice, plan);
    }
}

static void
on_kind_toggled (HrMeshCard *self, GtkToggleButton *button)
{
  guint axis = hr_get_index (button) / N_KINDS;
  HrParallel kinds[HR_MAX_RANK], kind = hr_get_index (button) % N_KINDS + 1;
  HrShape mesh;

  if (self->pane.updating)
    return;
  memcpy (kinds, hr_pane_get_snapshot (&self->pane)->kinds, sizeof kinds);
  for (int other = 0; other < HR_MAX_RANK; other++)
    kinds[other] = kinds[other] == kind ? HR_PARALLEL_NONE : kinds[other];
  kinds[axis] = gtk_toggle_button_get_active (button) ? kind : HR_PARALLEL_NONE;
  if (read_mesh (self, &mesh))
    hr_mesh_notice_try_parallel (
        self->notice, hr_shape_get_count (&mesh) > 1 ? &mesh : &(HrShape){ 1, { 2 } }, kinds, NULL);
  hr_pane_update (&self->pane);
}

static void
on_reset (HrMeshCard *self, GtkWidget *button)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  plan->sharding.only_pinned = button == self->infer && !plan->sharding.only_pinned;
  if (button == self->unpin)
    {
      g_array_set_size (plan->sharding.pins, 0);
      plan->sharding.mesh = self->shown;
    }
  hr_mesh_notice_try (self->notice, plan);
}

typedef struct
{
  HrSnapshot *snapshot;
  guint64 budget;
} Request;

static void
request_free (gpointer data)
{
  hr_snapshot_unref (((Request *) data)->snapshot);
  g_free (data);
}

static gpointer
suggest_work (gpointer data, const HrProgress *progress, GError **error)
{
  Request *request = data;
  const HrSnapshot *snapshot = request->snapshot;
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (snapshot->plan);
  HrMeshSuggestion found;

  return hr_devices_suggest (snapshot->graph, sizes, &snapshot->options, request->budget, &found,
                             progress, error)
             ? g_memdup2 (&found, sizeof found)
             : NULL;
}

static void
suggest_done (gpointer owner, gpointer data, gpointer result, const GError *error)
{
  HrMeshCard *self = owner;
  g_autofree HrMeshSuggestion *found = result;
  g_autofree char *budget = hr_format_bytes (((Request *) data)->budget), *bytes = NULL,
                  *remark = NULL;

  if (found == NULL)
    {
      if (!g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        hr_mesh_notice_refuse (self->notice, error->message);
      return;
    }
  bytes = hr_format_bytes (found->bytes);
  remark = g_strdup_printf (found->fits ? _ ("This is the smallest mesh that fits %s without "
                                             "chunking. The fullest device needs %s.")
                                        : _ ("No mesh fits %s without chunking. This one comes "
                                             "nearest, with %s. Find Plan may save the rest."),
                            budget, bytes);
  hr_document_set_budget (self->pane.document,
                          (HrBudgetSetting){ ((Request *) data)->budget, TRUE }, NULL);
  hr_mesh_notice_try_parallel (self->notice, &found->mesh, found->kinds, remark);
}

static void
on_suggest (HrMeshCard *self)
{
  static const HrWorkFuncs work = { suggest_work, suggest_done, request_free, g_free };
  const char *text = gtk_editable_get_text (GTK_EDITABLE (self->budget));
  Request request = { hr_pane_get_snapshot (&self->pane) };

  if (!hr_parse_bytes (text, &request.budget, NULL) || request.budget == 0)
    {
      hr_mesh_notice_refuse (self->notice, _ ("Give each device’s memory, such as 2 GiB."));
      gtk_widget_grab_focus (self->budget);
      return;
    }
  if (request.snapshot->unknown_sizes != NULL)
    {
      hr_mesh_notice_refuse (self->notice, request.snapshot->unknown_sizes);
      return;
    }
  hr_mesh_notice_hide (self->notice);
  hr_snapshot_ref (request.snapshot);
  hr_job_bar_start (self->jobs, _ ("Suggesting a Mesh"), &work,
                    g_memdup2 (&request, sizeof request));
}

static GtkWidget *
add_entry (HrMeshCard *self, GtkWidget *line, const char *name, const char *placeholder,
           GCallback activate)
{
  GtkWidget *entry =
      hr_append (line, g_object_new (GTK_TYPE_ENTRY, "placeholder-text", placeholder, "width-chars",
                                     6, "max-width-chars", 6, "hexpand", TRUE, NULL));

  hr_describe (entry, name);
  g_signal_connect_swapped (entry, "activate", activate, self);
  return entry;
}

static void
add_kinds (HrMeshCard *self, int axis)
{
  const char *const texts[N_KINDS][2] = {
    { _ ("Data"), _ ("Data parallel: each device takes a part of the batch") },
    { _ ("Tensor"), _ ("Tensor parallel: each device holds a part of the weight matrices") },
    { _ ("Sequence"), _ ("Sequence parallel: each device takes a part of the positions") },
    { _ ("Stages"), _ ("Each device runs some of the layers, and sends the result on") },
  };
  GtkWidget *row;

  self->rows[axis] = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 2));
  self->titles[axis] = hr_append (self->rows[axis], hr_text_label_new ("", "caption dim-label"));
  row = hr_append (self->rows[axis], hr_button_row_new ());
  for (guint i = 0; i < N_KINDS; i++)
    {
      GtkWidget *button =
          hr_append (row, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", texts[i][0],
                                        "tooltip-text", texts[i][1], "hexpand", TRUE, NULL));

      hr_add_classes (button, "small");
      hr_button_let_shrink (button);
      hr_set_index (button, (guint) axis * N_KINDS + i);
      g_signal_connect_swapped (button, "toggled", G_CALLBACK (on_kind_toggled), self);
      self->kinds[axis][i] = button;
    }
}

static void
build (HrPane *pane)
{
  HrMeshCard *self = HR_MESH_CARD (pane);
  GtkWidget *line = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  hr_add_classes (GTK_WIDGET (self), "card padded");
  hr_append (line, hr_text_label_new (_ ("Devices"), "heading"));
  self->entry = add_entry (self, line, _ ("Mesh of devices"), _ ("such as 4 or 2x2"),
                           G_CALLBACK (on_mesh_typed));
  self->clear =
      hr_append (line, hr_icon_button_new ("edit-clear-symbolic", _ ("Use One Device"), NULL));
  hr_add_classes (self->clear, "small");
  g_signal_connect_swapped (self->clear, "clicked", G_CALLBACK (on_cleared), self);
  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    add_kinds (self, axis);

  line = hr_append (self, hr_button_row_new ());
  self->budget = add_entry (self, line, _ ("Each device’s memory, weights included"),
                            _ ("Memory per device"), G_CALLBACK (on_suggest));
  g_object_set (hr_button_row_add (line, _ ("Suggest"),
                                   _ ("Find the smallest mesh that fits, and a sharding for it"),
                                   G_CALLBACK (on_suggest), self),
                "hexpand", FALSE, "valign", GTK_ALIGN_FILL, NULL);
  self->resets = hr_append (self, hr_button_row_new ());
  self->infer = hr_button_row_add (
      self->resets, "", _ ("Without inference, what is not pinned is whole on every device"),
      G_CALLBACK (on_reset), self);
  self->unpin =
      hr_button_row_add (self->resets, _ ("Clear All"), _ ("Clear everything but the mesh"),
                         G_CALLBACK (on_reset), self);
  hr_button_let_shrink (self->infer);
  hr_button_let_shrink (self->unpin);

  self->jobs = HR_JOB_BAR (hr_append (self, GTK_WIDGET (hr_job_bar_new (self))));
  self->notice =
      HR_MESH_NOTICE (hr_append (self, hr_pane_new (HR_TYPE_MESH_NOTICE, pane->document)));
  self->refusal = hr_append (self, hr_text_label_new ("", "caption error"));
}

static void
hr_mesh_card_class_init (HrMeshCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_mesh_card_init (HrMeshCard *self)
{
}
