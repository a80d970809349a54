#include "ui/mesh/hr-mesh-notice.h"

#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"
#include "ui/plan/hr-plan-change.h"

struct _HrMeshNotice
{
  HrPane pane;
  GtkWidget *label;
  HrWorker *worker;
  HrPlan *subject; /* the document's plan when the text was said */
  char *remarks;   /* to say once the change in hand is made */
};

G_DEFINE_FINAL_TYPE (HrMeshNotice, hr_mesh_notice, HR_TYPE_PANE)

static guint refused_signal;

typedef struct
{
  HrSnapshot *snapshot;
  HrPlan *plan;
  HrShape mesh; /* rank 0 unless it is a starting point */
  HrParallel kinds[HR_MAX_RANK];
  /* What else the change takes. */
  char *batch_name;
  gint64 batch;
  GString *remarks;
} Attempt;

static void
attempt_free (gpointer data)
{
  Attempt *self = data;

  hr_snapshot_unref (self->snapshot);
  hr_plan_free (self->plan);
  g_free (self->batch_name);
  g_string_free (self->remarks, TRUE);
  g_free (self);
}

static GString *
begin_remark (Attempt *self)
{
  return g_string_append (self->remarks, self->remarks->len > 0 ? " " : "");
}

/* Models open at a batch of 1, which no two devices can share. */
static void
raise_batch (Attempt *self, const HrGraph *graph)
{
  guint count;
  const guint *inputs = hr_graph_get_inputs (graph, &count);
  const HrTensor *first = count > 0 ? hr_graph_get_tensor (graph, inputs[0]) : NULL;
  const char *name =
      first != NULL && first->shape.rank > 0 ? hr_input_find_dim_name (graph, first, 0) : NULL;

  for (int axis = 0; name != NULL && axis < self->mesh.rank; axis++)
    if (self->kinds[axis] == HR_PARALLEL_DATA && self->mesh.dims[axis] > first->shape.dims[0])
      {
        self->batch_name = g_strdup (name);
        self->batch = self->mesh.dims[axis];
        hr_plan_set_dim (self->plan, name, self->batch);
        g_string_append_printf (begin_remark (self),
                                _ ("“%s” is now %d, so that each device has a part of the batch."),
                                name, (int) self->batch);
        return;
      }
}

static gpointer
attempt_work (gpointer data, const HrProgress *progress, GError **error)
{
  Attempt *self = data;
  HrProgramCache *cache = self->snapshot->cache;
  HrShardPlan *sharding = &self->plan->sharding;
  g_autoptr (HrGraph) whole = NULL, graph = NULL;

  raise_batch (self, hr_graph_get_whole (self->snapshot->graph));
  whole =
      hr_program_cache_bind (cache, hr_graph_get_model (self->snapshot->graph), self->plan, error);
  if (whole == NULL ||
      (self->mesh.rank > 0 &&
       !hr_shard_plan_set_parallel (sharding, whole, &self->mesh, self->kinds, error)) ||
      (graph = hr_program_cache_shard (cache, whole, sharding, error)) == NULL)
    return NULL;
  return self;
}

static void
say (HrMeshNotice *self, const char *text, gboolean is_error)
{
  g_clear_pointer (&self->subject, hr_plan_free);
  self->subject = text != NULL ? hr_pane_dup_plan (&self->pane) : NULL;
  hr_text_label_set (self->label, text);
  hr_set_class (self->label, "error", is_error);
  gtk_widget_set_visible (GTK_WIDGET (self), text != NULL);
  if (text != NULL)
    hr_scroll_to (GTK_WIDGET (self), GTK_WIDGET (self));
}

void
hr_mesh_notice_refuse (HrMeshNotice *self, const char *text)
{
  say (self, text, TRUE);
  g_signal_emit (self, refused_signal, 0);
}

void
hr_mesh_notice_hide (HrMeshNotice *self)
{
  say (self, NULL, FALSE);
}

static void
change_done (HrPane *pane, gboolean was_made)
{
  HrMeshNotice *self = HR_MESH_NOTICE (pane);

  if (was_made)
    say (self, *self->remarks != '\0' ? self->remarks : NULL, FALSE);
  else
    hr_mesh_notice_refuse (self, _ ("The sharding stays as it was."));
}

/* Those of a starting point can be had again with a click. */
static guint
count_pins_by_hand (const HrSnapshot *snapshot)
{
  for (int axis = 0; axis < snapshot->mesh.rank; axis++)
    if (snapshot->kinds[axis] != HR_PARALLEL_NONE)
      return 0;
  return snapshot->plan->sharding.pins->len;
}

static void
attempt_done (gpointer owner, gpointer data, gpointer result, const GError *error)
{
  HrMeshNotice *self = owner;
  Attempt *attempt = data;
  HrPlan *plan;

  if (result == NULL)
    {
      hr_mesh_notice_refuse (self, error->message);
      return;
    }
  plan = hr_pane_dup_plan (&self->pane);
  hr_shard_plan_copy (&plan->sharding, &attempt->plan->sharding);
  if (attempt->batch_name != NULL)
    hr_plan_set_dim (plan, attempt->batch_name, attempt->batch);
  g_free (self->remarks);
  self->remarks = g_strdup (attempt->remarks->str);
  hr_pane_change_plan (&self->pane, plan,
                       attempt->mesh.rank > 0 ? count_pins_by_hand (attempt->snapshot) : 0,
                       change_done);
}

/* The result is the input, which is freed once. */
static void
keep (gpointer result)
{
}

static void
start (HrMeshNotice *self, Attempt attempt, const char *remark)
{
  static const HrWorkFuncs work = { attempt_work, attempt_done, attempt_free, keep };

  attempt.snapshot = hr_snapshot_ref (hr_pane_get_snapshot (&self->pane));
  attempt.remarks = g_string_new (remark);
  attempt.plan->sharding.device = attempt.snapshot->plan->sharding.device;
  hr_worker_abandon (self->worker);
  hr_worker_submit (self->worker, &work, g_memdup2 (&attempt, sizeof attempt));
}

void
hr_mesh_notice_try (HrMeshNotice *self, HrPlan *plan)
{
  start (self, (Attempt){ .plan = plan }, NULL);
}

void
hr_mesh_notice_try_parallel (HrMeshNotice *self, const HrShape *mesh, const HrParallel *kinds,
                             const char *remark)
{
  Attempt attempt = { .plan = hr_pane_dup_plan (&self->pane), .mesh = *mesh };

  memcpy (attempt.kinds, kinds, (gsize) mesh->rank * sizeof *kinds);
  start (self, attempt, remark);
}

static void
update (HrPane *pane)
{
  HrMeshNotice *self = HR_MESH_NOTICE (pane);

  if (self->subject == NULL ||
      !hr_plan_same_program (self->subject, hr_document_get_plan (pane->document)))
    hr_mesh_notice_hide (self);
}

static void
build (HrPane *pane)
{
  HrMeshNotice *self = HR_MESH_NOTICE (pane);

  self->label = hr_append (self, hr_text_label_new ("", "caption"));
  self->worker = hr_worker_new (self);
}

static void
hr_mesh_notice_dispose (GObject *object)
{
  g_clear_pointer (&HR_MESH_NOTICE (object)->worker, hr_worker_free);
  g_clear_pointer (&HR_MESH_NOTICE (object)->subject, hr_plan_free);
  g_clear_pointer (&HR_MESH_NOTICE (object)->remarks, g_free);
  G_OBJECT_CLASS (hr_mesh_notice_parent_class)->dispose (object);
}

static void
hr_mesh_notice_class_init (HrMeshNoticeClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_mesh_notice_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  refused_signal = g_signal_new ("refused", HR_TYPE_MESH_NOTICE, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 0);
}

static void
hr_mesh_notice_init (HrMeshNotice *self)
{
}
